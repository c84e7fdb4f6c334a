//! The log as it stood when it was opened. Reading takes no lock.

use std::ops::Range;
use std::sync::Arc;

use super::disk::{Access, Disk, DiskFile, Failure, LOG, Stat, failure, if_present};
use super::frame::{self, Check, FRAME_HEADER_LEN, Generation, HEADER_LEN, Header, MAX_PAYLOAD, VERSION};
use super::record::Record;
use crate::error::StoreError;
use crate::model::codec::{Decode, Encode};

/// A mark's checksum covers the last frame or two, whose ids tell this log from any other.
const MARK_CHECKSUM_BYTES: u64 = 256;

#[derive(Clone)]
pub(crate) struct View {
    disk: Arc<dyn Disk>,
    pub(super) file: Arc<dyn DiskFile>,
    pub(crate) stat: Stat,
    pub(crate) header: Header,
}

/// A place between two frames, with enough to tell whether a log is still the one that it was in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Encode, Decode)]
pub(crate) struct Mark {
    pub(crate) generation: Generation,
    pub(crate) offset: u64,
    /// The checksum of the bytes just before the offset. It differs if the log was cut short and has grown again.
    checksum: u32,
}

impl View {
    /// `None` where there is no log yet, or only part of its header.
    pub(crate) fn open(disk: &Arc<dyn Disk>, name: &str, access: Access) -> Result<Option<Self>, StoreError> {
        let Some(file) = if_present(disk.open(name, access)).map_err(failure(&**disk, "open", name))? else {
            return Ok(None);
        };
        let stat = file.stat().map_err(failure(&**disk, "read", name))?;
        let mut bytes = Vec::new();
        file.read_into(&mut bytes, 0, stat.len.min(HEADER_LEN) as usize)
            .map_err(failure(&**disk, "read", name))?;
        let Some(header) = bytes.first_chunk().map(Header::decode) else {
            return Ok(None);
        };
        if header.intact && header.version > VERSION {
            let path = disk.path(name);
            return Err(StoreError::NewerFormat {
                path,
                found: header.version,
                supported: VERSION,
            });
        }
        Ok(Some(Self {
            disk: disk.clone(),
            file,
            stat,
            header,
        }))
    }

    pub(super) fn failure(&self, action: &'static str) -> impl Failure {
        failure(&*self.disk, action, LOG)
    }

    pub(super) fn read(&self, buffer: &mut Vec<u8>, offset: u64, len: usize) -> Result<(), StoreError> {
        self.file
            .read_into(buffer, offset, len)
            .map_err(self.failure("read"))
    }

    /// The offsets of all frames.
    pub(crate) fn all(&self) -> Range<u64> {
        HEADER_LEN..self.stat.len
    }

    pub(crate) fn mark(&self, offset: u64) -> Result<Mark, StoreError> {
        let length = offset.min(MARK_CHECKSUM_BYTES);
        let mut bytes = Vec::new();
        self.read(&mut bytes, offset - length, length as usize)?;
        // A CRC would not do here, because the CRC of bytes that include their own CRC says little about them.
        let checksum = xxhash_rust::xxh3::xxh3_64(&bytes) as u32;
        Ok(Mark {
            generation: self.header.generation,
            offset,
            checksum,
        })
    }

    pub(crate) fn holds(&self, mark: &Mark) -> Result<bool, StoreError> {
        Ok((HEADER_LEN..=self.stat.len).contains(&mark.offset) && self.mark(mark.offset)? == *mark)
    }

    /// The request of the turn at `offset`, or nothing if its frame has been damaged since.
    pub(crate) fn request_at(&self, offset: u64, buffer: &mut Vec<u8>) -> Result<Arc<str>, StoreError> {
        const USUALLY_ENOUGH: usize = 512;
        self.read(buffer, offset, USUALLY_ENOUGH)?;
        if let Some(len @ USUALLY_ENOUGH..=MAX_PAYLOAD) = frame::claimed_len(buffer) {
            self.read(buffer, offset, len)?;
        }
        if let Check::Whole(len) = frame::check(buffer)
            && let Some(Record::Turn(turn)) = Record::decode(&buffer[FRAME_HEADER_LEN..len])
        {
            return Ok(turn.request.into());
        }
        Ok(Arc::default())
    }
}
