//! Reads frames in order, telling a torn tail from damage.

use std::ops::Range;

use super::frame::{self, Check, FRAME_HEADER_LEN, MAX_PAYLOAD};
use super::record::Record;
use super::view::View;
use crate::error::{Damage, StoreError};

/// The buffer holds the largest frame, so a frame is incomplete in it only at the end of the file.
const BUFFER_LEN: usize = 2 * MAX_PAYLOAD;

pub(crate) struct Scanner<'a> {
    view: &'a View,
    position: u64,
    end: u64,
    buffer: Vec<u8>,
    /// What was passed over so far.
    pub(crate) damage: Vec<Damage>,
    torn: bool,
}

/// Whole frames that follow one another.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub(crate) offset: u64,
    pub(crate) bytes: &'a [u8],
}

#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub(crate) offset: u64,
    /// Header included.
    pub(crate) bytes: &'a [u8],
}

impl View {
    pub(crate) fn scan(&self, range: Range<u64>) -> Scanner<'_> {
        let (position, end) = (range.start, range.end);
        Scanner {
            view: self,
            position,
            end,
            buffer: Vec::new(),
            damage: Vec::new(),
            torn: false,
        }
    }

    /// Visits the records in `range`, and returns where the last whole frame ends.
    pub(crate) fn for_each(
        &self,
        range: Range<u64>,
        mut visit: impl FnMut(Frame<'_>, Record<'_>),
    ) -> Result<u64, StoreError> {
        let mut scanner = self.scan(range);
        while let Some(batch) = scanner.next_batch()? {
            for (frame, record) in batch.records() {
                visit(frame, record);
            }
        }
        Ok(scanner.position())
    }
}

impl Scanner<'_> {
    /// Where the last whole frame ends.
    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    /// Whether the scan ended in a frame that stops short of its length. Such a frame was never
    /// acknowledged, so dropping it loses nothing. One with a bad checksum may have been.
    pub(crate) fn is_torn(&self) -> bool {
        self.torn
    }

    pub(crate) fn next_batch(&mut self) -> Result<Option<Batch<'_>>, StoreError> {
        let mut read_twice = false;
        while self.position < self.end {
            self.fill(self.position)?;
            let mut whole = 0;
            while let Check::Whole(len) = frame::check(&self.buffer[whole..]) {
                whole += len;
            }
            if whole > 0 {
                let offset = self.position;
                self.position += whole as u64;
                return Ok(Some(Batch {
                    offset,
                    bytes: &self.buffer[..whole],
                }));
            }
            if frame::check(&self.buffer) == Check::Incomplete {
                self.torn = true;
                break;
            }
            // A writer may have been replacing a torn tail under the first read.
            if !std::mem::replace(&mut read_twice, true) {
                continue;
            }
            let next = self.next_whole_frame()?;
            self.damage.push(Damage {
                offset: self.position,
                length: next.unwrap_or(self.end) - self.position,
            });
            // Damage that reaches the end is not stepped over: its last bytes may be a write under way.
            let Some(next) = next else { break };
            self.position = next;
        }
        self.end = self.position;
        Ok(None)
    }

    fn fill(&mut self, offset: u64) -> Result<(), StoreError> {
        self.view.read(
            &mut self.buffer,
            offset,
            (self.end - offset).min(BUFFER_LEN as u64) as usize,
        )
    }

    fn next_whole_frame(&mut self) -> Result<Option<u64>, StoreError> {
        let mut start = self.position + 1;
        loop {
            self.fill(start)?;
            let is_last = self.buffer.len() < BUFFER_LEN;
            let starts = if is_last {
                self.buffer.len()
            } else {
                BUFFER_LEN - MAX_PAYLOAD - FRAME_HEADER_LEN
            };
            let found = (0..starts).find(|&at| matches!(frame::check(&self.buffer[at..]), Check::Whole(_)));
            if found.is_some() || is_last {
                return Ok(found.map(|at| start + at as u64));
            }
            start += starts as u64;
        }
    }
}

impl<'a> Batch<'a> {
    pub(crate) fn end(self) -> u64 {
        self.offset + self.bytes.len() as u64
    }

    pub(crate) fn frames(mut self) -> impl Iterator<Item = Frame<'a>> {
        std::iter::from_fn(move || {
            let (bytes, rest) = self.bytes.split_at_checked(frame::claimed_len(self.bytes)?)?;
            let frame = Frame {
                offset: self.offset,
                bytes,
            };
            self = Self {
                offset: frame.end(),
                bytes: rest,
            };
            Some(frame)
        })
    }

    /// Leaves out frames that hold no valid record.
    pub(crate) fn records(self) -> impl Iterator<Item = (Frame<'a>, Record<'a>)> {
        self.frames()
            .filter_map(|frame| Some((frame, frame.record().ok()?)))
    }
}

impl<'a> Frame<'a> {
    pub(crate) fn end(self) -> u64 {
        self.offset + self.bytes.len() as u64
    }

    pub(crate) fn payload(self) -> &'a [u8] {
        &self.bytes[FRAME_HEADER_LEN..]
    }

    pub(crate) fn record(self) -> Result<Record<'a>, Damage> {
        Record::decode(self.payload()).ok_or(Damage {
            offset: self.offset,
            length: self.bytes.len() as u64,
        })
    }
}
