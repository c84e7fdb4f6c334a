//! All that one fit needs, copied out so that fitting holds no lock.

use std::sync::Arc;

use toolcue_catalog::internal::parameter_text;
use toolcue_cooccur::CoOccurrenceTracker;
use toolcue_cooccur::internal::{Episode, history, read_cache, write_cache};
use xxhash_rust::xxh3::Xxh3;

use super::replay::Replay;
use super::signal::Signals;
use super::window::training_window;
use crate::Error;
use crate::embeddings::SavedVectors;
use crate::snapshot::CatalogSnapshot;
use crate::snapshot::name_map::names_from;
use crate::stats::past_requests::PastRequests;

/// The most requests that are embedded for one fit. A fit draws its examples from fewer.
const MAX_EMBEDDED_REQUESTS: usize = 1_500;

/// Routers with different catalogs can share a store, and each keeps a model in one of this many files.
const CACHE_FILES: u64 = 8;

pub(crate) struct Job {
    pub(crate) snapshot: Arc<CatalogSnapshot>,
    /// The history's tool names, by their numbers.
    pub(crate) names: Vec<String>,
    /// The training window.
    pub(crate) episodes: Vec<Arc<Episode>>,
    pub(crate) signals: Signals,
    /// Where fitted weights are saved.
    pub(crate) tracker: CoOccurrenceTracker,
    /// The epoch of the history that this was copied from, so that a `forget` since then is noticed.
    pub(crate) epoch: u64,
}

impl Job {
    pub(crate) fn new(
        snapshot: Arc<CatalogSnapshot>,
        tracker: &CoOccurrenceTracker,
        signals: Signals,
    ) -> Self {
        let history = history(tracker);
        let names = names_from(&history, 0).map(str::to_owned).collect();
        let recent: Vec<_> = history.episodes().collect();
        let epoch = history.epoch();
        drop(history);
        Self {
            snapshot,
            names,
            episodes: training_window(&recent).to_vec(),
            signals,
            tracker: tracker.clone(),
            epoch,
        }
    }

    pub(crate) fn replay(&self) -> Replay<'_> {
        Replay::new(&self.snapshot, &self.names, &self.episodes)
    }

    pub(crate) fn has_embeddings(&self) -> bool {
        self.snapshot.embeddings().is_some()
    }

    /// The window's requests with their vectors, if there is an embedding model.
    pub(crate) fn past_requests(&self) -> Option<Result<PastRequests, Error>> {
        let embeddings = self.snapshot.embeddings()?;
        Some(PastRequests::new(&self.episodes, &self.names, embeddings))
    }

    /// Does `work` with the vectors that the store has of past requests, and saves those that it adds.
    pub(crate) fn with_saved_vectors<T>(&self, work: impl FnOnce() -> T) -> T {
        let embeddings = self.snapshot.embeddings().filter(|_| !self.episodes.is_empty());
        let saved = embeddings.and_then(|embeddings| SavedVectors::load(embeddings, &self.tracker));
        let result = work();
        if let Some(saved) = saved {
            saved.update(&self.episodes, self.epoch);
        }
        result
    }

    /// The episodes to draw examples from. With embeddings those are the latest, and they are embedded here,
    /// since one call for each example would be slow with a hosted model.
    pub(crate) fn episodes_to_predict(&self) -> Result<&[Arc<Episode>], Error> {
        let Some(embeddings) = self.snapshot.embeddings() else {
            return Ok(&self.episodes);
        };
        let (mut start, mut requests) = (self.episodes.len(), Vec::new());
        while start > 0 && requests.len() < MAX_EMBEDDED_REQUESTS {
            start -= 1;
            requests.extend(self.episodes[start].turns.iter().map(|turn| &*turn.request));
        }
        embeddings.prepare(requests)?;
        Ok(&self.episodes[start..])
    }

    /// What the store has under this name, if it was saved for the same fingerprint.
    pub(crate) fn read_saved(&self, name: &str, fingerprint: Fingerprint) -> Option<Vec<u8>> {
        let bytes = read_cache(&self.tracker, &fingerprint.file(name))?;
        bytes.strip_prefix(fingerprint.header().as_bytes()).map(Vec::from)
    }

    pub(crate) fn save(&self, name: &str, fingerprint: Fingerprint, bytes: &[u8]) {
        let content = [fingerprint.header().as_bytes(), bytes].concat();
        write_cache(&self.tracker, self.epoch, &fingerprint.file(name), &content);
    }

    /// Hashes all that fitted weights depend on, given the text of the shipped ones.
    pub(crate) fn fingerprint(&self, shipped: &str) -> Fingerprint {
        if self.episodes.is_empty() {
            return Fingerprint::default();
        }
        let mut hash = Hasher(Xxh3::new());
        hash.add(env!("CARGO_PKG_VERSION"));
        hash.add(shipped);
        hash.add(
            self.snapshot
                .embeddings()
                .and_then(|model| model.cache_key())
                .unwrap_or_default(),
        );
        for tool in self.snapshot.catalog().tools() {
            hash.add(tool.name());
            hash.add(tool.description());
            hash.add(parameter_text(tool));
            for word in tool.aliases().iter().chain(tool.tags()) {
                hash.add(word);
            }
        }
        let catalog = hash.0.digest();
        for episode in &self.episodes {
            hash.add(episode.session.to_le_bytes());
            hash.add(episode.part.to_le_bytes());
            for turn in &episode.turns {
                hash.add(&*turn.request);
                for call in &turn.calls {
                    hash.add(&self.names[call.tool as usize]);
                    hash.add([call.failed.into(), call.link as u8]);
                }
            }
        }
        Fingerprint {
            catalog,
            all: hash.0.digest(),
        }
    }
}

/// The default stands for the shipped weights, which any catalog gets while there is nothing to fit to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Fingerprint {
    pub(crate) catalog: u64,
    pub(crate) all: u64,
}

impl Fingerprint {
    fn file(self, name: &str) -> String {
        format!("{name}-{}", self.catalog % CACHE_FILES)
    }

    fn header(self) -> String {
        format!("{:016x}\n", self.all)
    }
}

struct Hasher(Xxh3);

impl Hasher {
    /// With the length, so that pieces cannot run into each other.
    fn add(&mut self, piece: impl AsRef<[u8]>) {
        self.0.update(&piece.as_ref().len().to_le_bytes());
        self.0.update(piece.as_ref());
    }
}
