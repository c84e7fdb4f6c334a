//! The log's header, and the checksummed frame around each record.

pub(crate) const VERSION: u32 = 1;
pub(crate) const HEADER_LEN: u64 = 24;
pub(crate) const FRAME_HEADER_LEN: usize = 12;
pub(crate) const MAX_PAYLOAD: usize = 128 * 1024;
const MAGIC: &[u8; 8] = b"toolcue\n";

/// Tells one log file from the one that `forget` puts in its place.
pub(crate) type Generation = [u8; 8];

#[derive(Debug, Clone, Copy)]
pub(crate) struct Header {
    pub(crate) version: u32,
    pub(crate) generation: Generation,
    pub(crate) intact: bool,
}

impl Header {
    pub(crate) fn encode(generation: Generation) -> Vec<u8> {
        let mut bytes = [MAGIC.as_slice(), &VERSION.to_le_bytes(), &generation].concat();
        bytes.extend_from_slice(&crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    pub(crate) fn decode(bytes: &[u8; HEADER_LEN as usize]) -> Self {
        Self {
            version: word(bytes, 8),
            generation: std::array::from_fn(|index| bytes[12 + index]),
            intact: bytes.starts_with(MAGIC) && crc32fast::hash(&bytes[..20]) == word(bytes, 20),
        }
    }
}

/// Appends a frame around whatever `write_payload` appends.
pub(crate) fn enclose(out: &mut Vec<u8>, write_payload: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend_from_slice(&[0; FRAME_HEADER_LEN]);
    write_payload(out);
    let (header, payload) = out[start..].split_at_mut(FRAME_HEADER_LEN);
    debug_assert!((1..=MAX_PAYLOAD).contains(&payload.len()));
    header[..4].copy_from_slice(&(payload.len() as u32).to_le_bytes());
    header[4..8].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
    let checksum = crc32fast::hash(&header[..8]);
    header[8..].copy_from_slice(&checksum.to_le_bytes());
}

/// What some bytes start with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Check {
    /// A whole frame of this length.
    Whole(usize),
    /// What could be a frame if there were more of it.
    Incomplete,
    Bad,
}

pub(crate) fn check(bytes: &[u8]) -> Check {
    if bytes.len() < FRAME_HEADER_LEN {
        return Check::Incomplete;
    }
    let length = word(bytes, 0) as usize;
    if !(1..=MAX_PAYLOAD).contains(&length) || crc32fast::hash(&bytes[..8]) != word(bytes, 8) {
        return Check::Bad;
    }
    match bytes[FRAME_HEADER_LEN..].get(..length) {
        None => Check::Incomplete,
        Some(payload) if crc32fast::hash(payload) == word(bytes, 4) => {
            Check::Whole(FRAME_HEADER_LEN + length)
        }
        Some(_) => Check::Bad,
    }
}

/// The length that the frame at the start of `bytes` claims, header included.
pub(crate) fn claimed_len(bytes: &[u8]) -> Option<usize> {
    bytes
        .first_chunk()
        .map(|length| (u32::from_le_bytes(*length) as usize).saturating_add(FRAME_HEADER_LEN))
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(std::array::from_fn(|index| bytes[at + index]))
}
