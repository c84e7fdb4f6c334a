//! Tools' vectors in the user's cache folder, a file for each. Losing one costs only time, so no fault is reported.

use std::path::PathBuf;
use std::{env, fs};

use xxhash_rust::xxh3::xxh3_64;

use super::{TextKey, Vector};

/// The vectors of one model.
pub(super) struct Folder(PathBuf);

impl Folder {
    /// `None` if the user has no cache folder.
    pub(super) fn of_model(cache_key: &str) -> Option<Self> {
        let own = env::var_os("TOOLCUE_CACHE").filter(|folder| !folder.is_empty());
        let cache = own
            .map(PathBuf::from)
            .or_else(|| Some(dirs::cache_dir()?.join("toolcue")))?;
        let model = format!("{:016x}", xxh3_64(cache_key.as_bytes()));
        Some(Self(cache.join("vectors").join(model)))
    }

    /// The checksum at its end shows a file that is damaged, or that another process is still writing.
    pub(super) fn read(&self, key: TextKey) -> Option<Vector> {
        let bytes = fs::read(self.path(key)).ok()?;
        let (values, checksum) = bytes.split_last_chunk()?;
        (xxh3_64(values) == u64::from_le_bytes(*checksum)).then(|| Vector::from_bytes(values))
    }

    pub(super) fn write(&self, key: TextKey, vector: &Vector) {
        let mut bytes: Vec<u8> = vector.bytes().collect();
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        _ = fs::create_dir_all(&self.0).and_then(|()| fs::write(self.path(key), bytes));
    }

    fn path(&self, key: TextKey) -> PathBuf {
        self.0.join(format!("{key:032x}"))
    }
}
