//! What recent history says, kept up to date one episode at a time.

pub(crate) mod context;
pub(crate) mod counts;
pub(crate) mod episode;
pub(crate) mod health;
pub(crate) mod knn;
pub(crate) mod past_requests;
pub(crate) mod postings;
pub(crate) mod row;
pub(crate) mod tasks;
pub(crate) mod transitions;

use std::collections::BTreeMap;
use std::sync::Arc;

use toolcue_bm25::internal::IndexSnapshot;
use toolcue_cooccur::internal::{Episode, NameId};

use self::context::{CURRENT_TURN, OPEN_WORD, SessionContext};
use self::counts::{Condition, CountTable};
use self::episode::{EpisodeStats, PastRequest};
use self::knn::{Neighbour, RequestIndex};
use self::row::Row;
use crate::snapshot::name_map::NameMap;

/// A session, and which stretch of it.
pub(crate) type EpisodeKey = (u64, u32);

pub(crate) fn key_of(episode: &Episode) -> EpisodeKey {
    (episode.session, episode.part)
}

/// A word's idf is capped at this share of the highest possible. One new word, such as a person's name,
/// would otherwise make a request unlike all others.
const MAX_IDF_SHARE: f32 = 0.8;

/// Similar requests are searched by the rarest words, until this many past requests have been counted. The
/// common words that are left cost most and tell least.
const MAX_POSTINGS: usize = 5_000;

#[derive(Debug, Default)]
pub(crate) struct HistoryStats {
    episodes: BTreeMap<EpisodeKey, EpisodeStats>,
    counts: CountTable,
    requests: RequestIndex,
}

impl HistoryStats {
    pub(crate) fn new(episodes: &[Arc<Episode>], index: &IndexSnapshot, name_map: &NameMap) -> Self {
        let mut stats = Self::default();
        for episode in episodes {
            stats.set(key_of(episode), Some(EpisodeStats::new(episode, index, name_map)));
        }
        stats
    }

    /// Replaces what is known of one episode. Mostly it has only grown, so what it begins with is left alone.
    pub(crate) fn set(&mut self, key: EpisodeKey, episode: Option<EpisodeStats>) {
        let old = self.episodes.remove(&key);
        let [old_counts, new_counts] = [&old, &episode].map(|episode| {
            let mut counts = Vec::new();
            if let Some(episode) = episode {
                episode.for_each_count(|condition, name| counts.push((condition, name)));
            }
            counts
        });
        let [gone, added] = after_common_start(&old_counts, &new_counts);
        for &(condition, name) in gone {
            self.counts.remove(condition, name);
        }
        for &(condition, name) in added {
            self.counts.add(condition, name);
        }
        let [old_requests, new_requests] =
            [&old, &episode].map(|episode| episode.as_ref().map_or(&[][..], |episode| &episode.requests));
        let [gone, added] = after_common_start(old_requests, new_requests);
        for request in gone {
            self.requests.remove(request);
        }
        for request in added {
            self.requests.add(request);
        }
        if let Some(episode) = episode {
            self.episodes.insert(key, episode);
        }
    }

    /// The stretch of a session that is still growing.
    pub(crate) fn latest_of(&self, session: u64) -> Option<EpisodeKey> {
        self.episodes
            .range((session, 0)..=(session, u32::MAX))
            .next_back()
            .map(|(&key, _)| key)
    }

    /// History apart from the episode being predicted, which would otherwise be its own best precedent.
    pub(crate) fn without(&self, episodes: &[EpisodeKey]) -> LeaveOutView<'_> {
        let mut view = LeaveOutView {
            all: self,
            left_out: CountTable::default(),
            left_out_episodes: episodes.to_vec(),
            left_out_requests: Vec::new(),
        };
        for episode in episodes.iter().filter_map(|key| self.episodes.get(key)) {
            episode.for_each_count(|condition, name| view.left_out.add(condition, name));
            view.left_out_requests
                .extend(episode.requests.iter().map(|request| &**request));
        }
        view
    }
}

fn after_common_start<'a, T: PartialEq>(a: &'a [T], b: &'a [T]) -> [&'a [T]; 2] {
    let common = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    [&a[common..], &b[common..]]
}

/// What the history says of a word of an open request.
#[derive(Clone, Copy)]
pub(crate) struct WordHistory<'a> {
    /// Its place among the session's words.
    pub(crate) at: usize,
    /// The number of past requests with it.
    pub(crate) requests: usize,
    /// How many of those called each tool.
    pub(crate) tools: Row<'a>,
}

/// The statistics as they would be without some episodes.
pub(crate) struct LeaveOutView<'a> {
    all: &'a HistoryStats,
    left_out: CountTable,
    left_out_episodes: Vec<EpisodeKey>,
    left_out_requests: Vec<&'a PastRequest>,
}

impl LeaveOutView<'_> {
    /// False for an episode that is left out, or that the history no longer has.
    pub(crate) fn has(&self, episode: EpisodeKey) -> bool {
        self.all.episodes.contains_key(&episode) && !self.left_out_episodes.contains(&episode)
    }

    pub(crate) fn row(&self, condition: Condition) -> Row<'_> {
        self.all.counts.row_without(condition, &self.left_out)
    }

    /// What the episodes that are left out counted under a condition.
    pub(crate) fn left_out_counts(&self, condition: Condition) -> &[(NameId, u32)] {
        self.left_out.counts(condition).entries()
    }

    /// One tool's count under a condition.
    pub(crate) fn count(&self, condition: Condition, name: NameId) -> u32 {
        self.row(condition).count(name)
    }

    /// All tools' count under a condition.
    pub(crate) fn total(&self, condition: Condition) -> u32 {
        self.row(condition).total()
    }

    /// The number of past turns that led to a successful call.
    pub(crate) fn requests(&self) -> usize {
        self.all.requests.len() - self.left_out_requests.len()
    }

    fn requests_with(&self, stem: u64) -> usize {
        let left_out = self
            .left_out_requests
            .iter()
            .filter(|request| request.stems.contains(&stem))
            .count();
        self.all.requests.requests_with(stem) - left_out
    }

    /// One for each open word, in order.
    pub(crate) fn open_words(&self, context: &SessionContext) -> Vec<WordHistory<'_>> {
        let open = context
            .words
            .iter()
            .enumerate()
            .filter(|(_, word)| context.is_open(word));
        let mut words = Vec::with_capacity(context.words.len());
        words.extend(open.map(|(at, word)| WordHistory {
            at,
            requests: self.requests_with(word.stem),
            tools: self.row(Condition::Word(word.stem)),
        }));
        words
    }

    /// The past turns whose words are most like those that are open now, the nearest first.
    pub(crate) fn neighbours(
        &self,
        context: &SessionContext,
        open_words: &[WordHistory],
    ) -> Vec<Neighbour<'_>> {
        if self.requests() == 0 {
            return Vec::new();
        }
        let requests = self.requests() as f32 + 1.0;
        let max_idf = MAX_IDF_SHARE * requests.ln();
        let mut words: Vec<_> = open_words
            .iter()
            .map(|word| (word.requests, &context.words[word.at]))
            .collect();
        words.sort_by_key(|&(with_word, _)| with_word);
        let (mut stems, mut postings) = (Vec::new(), 0);
        for (with_word, word) in words {
            if postings > MAX_POSTINGS {
                break;
            }
            postings += with_word;
            let idf = (requests / (with_word as f32 + 0.5)).ln().min(max_idf);
            let weight = if word.turns & CURRENT_TURN != 0 {
                1.0
            } else {
                OPEN_WORD
            };
            stems.push((word.stem, idf * weight));
        }
        self.all.requests.nearest(&stems, &self.left_out_requests)
    }
}
