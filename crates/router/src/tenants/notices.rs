//! What an adapter tells its user once, in place of ending a run.

use std::sync::Arc;

use hashbrown::HashSet;
use parking_lot::Mutex;
use toolcue_catalog::Catalog;
use toolcue_cooccur::Transcript;

use crate::model::signal::Signals;
use crate::{Signal, SignalResult};

/// Each tenant can bring topics of its own. Past this many, more notices would help no one.
const MAX_TOPICS: usize = 1_000;
/// Users' filters may name many tools that are not on offer. They must leave room for news of a store.
const MAX_TOPICS_FOR_FILTERS: usize = 100;

#[derive(Default)]
pub(crate) struct Notices {
    topics: Mutex<HashSet<String>>,
    waiting: Mutex<Vec<String>>,
}

impl Notices {
    pub(crate) fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.waiting.lock())
    }

    /// `message` is only called for a new topic.
    pub(crate) fn warn(&self, topic: &str, message: impl FnOnce() -> String) {
        self.notify(topic, MAX_TOPICS, message);
    }

    pub(crate) fn warn_of_filter(&self, topic: &str, message: impl FnOnce() -> String) {
        self.notify(topic, MAX_TOPICS_FOR_FILTERS, message);
    }

    fn notify(&self, topic: &str, max_topics: usize, notice: impl FnOnce() -> String) {
        let mut topics = self.topics.lock();
        if topics.len() < max_topics && topics.insert(topic.to_owned()) {
            drop(topics);
            let notice = notice();
            self.waiting.lock().push(notice);
        }
    }

    /// The same signals, but one that fails scores nothing and leaves a notice.
    pub(crate) fn forgiving(self: &Arc<Self>, signals: &Signals) -> Signals {
        let forgiving = |at| -> Box<dyn Signal> {
            Box::new(ForgivingSignal {
                signals: Arc::clone(signals),
                at,
                notices: Arc::clone(self),
            })
        };
        (0..signals.len()).map(forgiving).collect()
    }
}

struct ForgivingSignal {
    signals: Signals,
    at: usize,
    notices: Arc<Notices>,
}

impl Signal for ForgivingSignal {
    fn name(&self) -> &str {
        self.signals[self.at].name()
    }

    fn scores(&self, transcript: &Transcript, catalog: &Catalog) -> SignalResult {
        self.signals[self.at]
            .scores(transcript, catalog)
            .or_else(|error| {
                let name = self.name();
                self.notices.warn(&format!("signal {name}"), || {
                    format!("toolcue goes on without the signal {name:?} wherever it fails: {error}")
                });
                Ok(Vec::new())
            })
    }
}
