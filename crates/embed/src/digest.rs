//! The hub names each file by a hash of its content, which shows whether a copy is whole.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};

const SHA1_DIGITS: usize = 40;
const SHA256_DIGITS: usize = 64;
const READ_BYTES: usize = 1 << 16;

/// The SHA-256 of a large file, or Git's hash of a small one.
pub(crate) struct Digest(String);

impl Digest {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let fits = matches!(text.len(), SHA1_DIGITS | SHA256_DIGITS);
        (fits && text.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| Self(text.to_ascii_lowercase()))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn matches(&self, mut file: &File) -> io::Result<bool> {
        let mut hash = Context::new(&SHA256);
        if self.0.len() == SHA1_DIGITS {
            hash = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
            hash.update(format!("blob {}\0", file.metadata()?.len()).as_bytes());
        }
        file.rewind()?;
        let mut reader = BufReader::with_capacity(READ_BYTES, file);
        while let bytes @ [_, ..] = reader.fill_buf()? {
            hash.update(bytes);
            let len = bytes.len();
            reader.consume(len);
        }
        let hash = hash.finish();
        let digits: String = hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(digits == self.0)
    }
}
