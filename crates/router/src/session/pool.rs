//! A bounded set of conversations.

use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;

/// Conversations by key. The one that was idle longest makes room for a new one.
///
/// The pool's lock is held only for a look-up. Whoever holds a conversation can go on with it after the
/// pool has let it go.
#[derive(Debug)]
pub struct SessionPool<T> {
    max_sessions: NonZeroUsize,
    max_bytes: usize,
    entries: Mutex<Entries<T>>,
}

#[derive(Debug)]
struct Entries<T> {
    by_key: LruCache<String, Entry<T>>,
    /// The sum over all entries.
    bytes: usize,
}

#[derive(Debug)]
struct Entry<T> {
    session: T,
    bytes: usize,
}

impl<T: Clone> SessionPool<T> {
    /// A pool of at most this many conversations, and at least one.
    pub fn new(max_sessions: usize) -> Self {
        Self {
            max_sessions: NonZeroUsize::new(max_sessions).unwrap_or(NonZeroUsize::MIN),
            max_bytes: usize::MAX,
            entries: Mutex::new(Entries {
                by_key: LruCache::unbounded(),
                bytes: 0,
            }),
        }
    }

    /// Also bounds the sum of the sizes given to [`set_size`](Self::set_size).
    #[must_use]
    pub fn max_bytes(mut self, max_bytes: usize) -> Self {
        self.max_bytes = max_bytes;
        self
    }

    pub(crate) fn get(&self, key: &str) -> Option<T> {
        Some(self.entries.lock().by_key.get(key)?.session.clone())
    }

    /// Removes the conversation of this key, so that the caller alone has it.
    pub(crate) fn take(&self, key: &str) -> Option<T> {
        let mut entries = self.entries.lock();
        let entry = entries.by_key.pop(key)?;
        entries.bytes -= entry.bytes;
        Some(entry.session)
    }

    /// The conversation of this key, which `start` makes if there is none. It runs under the pool's lock.
    pub fn get_or_start(&self, key: &str, start: impl FnOnce() -> T) -> T {
        let mut entries = self.entries.lock();
        let entry = entries.by_key.get_or_insert_ref(key, || Entry {
            session: start(),
            bytes: 0,
        });
        let session = entry.session.clone();
        self.evict(&mut entries);
        session
    }

    /// Notes how much memory a conversation takes now.
    pub fn set_size(&self, key: &str, bytes: usize) {
        let mut entries = self.entries.lock();
        if let Some(entry) = entries.by_key.get_mut(key) {
            let before = std::mem::replace(&mut entry.bytes, bytes);
            entries.bytes = entries.bytes - before + bytes;
            self.evict(&mut entries);
        }
    }

    /// Lets go of every conversation whose key does not pass.
    pub fn retain(&self, keeps: impl Fn(&str) -> bool) {
        let mut entries = self.entries.lock();
        let keys = entries.by_key.iter().map(|(key, _)| key);
        let unwanted: Vec<String> = keys.filter(|key| !keeps(key)).cloned().collect();
        for key in unwanted {
            if let Some(entry) = entries.by_key.pop(&key) {
                entries.bytes -= entry.bytes;
            }
        }
    }

    /// The latest conversation stays, however large it is.
    fn evict(&self, entries: &mut Entries<T>) {
        while entries.by_key.len() > self.max_sessions.get()
            || (entries.bytes > self.max_bytes && entries.by_key.len() > 1)
        {
            if let Some((_, entry)) = entries.by_key.pop_lru() {
                entries.bytes -= entry.bytes;
            }
        }
    }
}
