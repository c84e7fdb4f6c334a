//! Caches with an entry for each request. A rewrite of the log keeps the entries of the requests that stay.

use hashbrown::HashSet;

use super::writer::Lock;
use crate::model::codec;
use crate::model::ids::{Id, derived_id};

/// Starts the name of such a cache.
pub(crate) const BY_REQUEST_PREFIX: &str = "requests-";

/// What was derived from one request alone, under the hash of its stored text.
pub(crate) type RequestEntry = (Id, Vec<u8>);

pub(crate) fn request_id(request: &str) -> Id {
    derived_id(&[request.as_bytes()])
}

/// The caches of a log that is being rewritten.
#[derive(Default)]
pub(super) struct HeldCaches {
    files: Vec<(String, Vec<RequestEntry>)>,
    /// The requests that have an entry, and have not been seen in the new log.
    gone: HashSet<Id>,
}

impl HeldCaches {
    pub(super) fn hold(&mut self, lock: &Lock<'_>, name: &str) {
        if name.starts_with(BY_REQUEST_PREFIX)
            && let Some(entries) = lock.log.decode_side::<Vec<RequestEntry>>(name)
        {
            self.gone.extend(entries.iter().map(|(id, _)| id));
            self.files.push((name.to_owned(), entries));
        }
    }

    pub(super) fn keep(&mut self, request: &str) {
        if !self.gone.is_empty() {
            self.gone.remove(&request_id(request));
        }
    }

    pub(super) fn put_back(self, lock: &Lock<'_>) {
        for (name, mut entries) in self.files {
            entries.retain(|(id, _)| !self.gone.contains(id));
            let mut bytes = Vec::new();
            codec::encode(&entries, &mut bytes);
            // A failed write is harmless, because a missing cache is computed again.
            let _ = lock.write_side(&name, &bytes);
        }
    }
}
