//! The one place that knows bincode. `docs/read-the-store.md` gives the same bytes without it.

use bincode::config::standard;
pub(crate) use bincode::{BorrowDecode, Decode, Encode};

pub(crate) fn encode(value: &impl Encode, out: &mut Vec<u8>) {
    bincode::encode_into_std_write(value, out, standard()).expect("plain data always encodes into memory");
}

/// The value that is exactly these bytes. A length in them cannot claim more than `LIMIT` of memory.
pub(crate) fn decode<'a, T: BorrowDecode<'a, ()>, const LIMIT: usize>(bytes: &'a [u8]) -> Option<T> {
    let (value, used) = bincode::borrow_decode_from_slice(bytes, standard().with_limit::<LIMIT>()).ok()?;
    (used == bytes.len()).then_some(value)
}
