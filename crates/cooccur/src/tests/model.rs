//! Plain answers to hold a tracker against.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use crate::internal::{self, Episode, History, Tally};
use crate::replay::bounds::Bounds;
use crate::tracker::options::Options;
use crate::{CoOccurrenceTracker, Entry, Link, TrackerBuilder, Turn};

pub(super) type Counts = BTreeMap<String, BTreeMap<String, u64>>;

pub(super) fn bounded(bounds: Bounds) -> TrackerBuilder {
    TrackerBuilder {
        options: Options {
            bounds,
            ..Options::default()
        },
    }
}

pub(super) fn entries(tracker: &CoOccurrenceTracker) -> Vec<Entry> {
    let mut entries = Vec::new();
    let collect = |entry| {
        entries.push(entry);
        ControlFlow::Continue(())
    };
    tracker.for_each_entry(collect).unwrap();
    entries
}

pub(super) fn count(counts: &mut Counts, before: &str, after: &str) {
    *counts
        .entry(before.into())
        .or_default()
        .entry(after.into())
        .or_default() += 1;
}

/// The counts by their definition.
pub(super) fn counts_of(entries: &[Entry]) -> Counts {
    let mut counts = Counts::new();
    for entry in entries {
        match entry {
            Entry::Pair(pair) => count(&mut counts, &pair.before, &pair.after),
            Entry::Session(session) => {
                let mut earlier: Vec<&str> = Vec::new();
                for step in session.turns.iter().flat_map(Turn::steps) {
                    if step[0].link == Link::AfterGap {
                        earlier.clear();
                    }
                    let tools: Vec<&str> = step
                        .iter()
                        .filter(|call| call.succeeded())
                        .map(|call| &*call.tool)
                        .collect();
                    for before in &earlier {
                        tools.iter().for_each(|after| count(&mut counts, before, after));
                    }
                    if !tools.is_empty() {
                        earlier = tools;
                    }
                }
            }
        }
    }
    counts
}

/// All that a router can see of a tracker, with names in place of ids.
#[derive(Debug, PartialEq)]
pub(super) struct Seen {
    pub(super) counts: Counts,
    pub(super) tallies: BTreeMap<String, Tally>,
    pub(super) episodes: Vec<NamedEpisode>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct NamedEpisode {
    pub(super) id: (u64, u32),
    pub(super) turns: Vec<(String, Vec<String>)>,
}

impl Seen {
    pub(super) fn by(tracker: &CoOccurrenceTracker) -> Self {
        let counts = tracker.export();
        let history = internal::history(tracker);
        let tallies =
            (0..history.name_count() as u32).map(|tool| (history.name(tool).into(), history.tally(tool)));
        let episodes = history
            .episodes()
            .map(|episode| NamedEpisode::new(&episode, &history))
            .collect();
        Self {
            counts,
            tallies: tallies.collect(),
            episodes,
        }
    }
}

impl NamedEpisode {
    fn new(episode: &Episode, history: &History) -> Self {
        let turns = episode.turns.iter().map(|turn| {
            let calls = turn
                .calls
                .iter()
                .map(|call| format!("{} {} {:?}", history.name(call.tool), call.failed, call.link));
            (turn.request.to_string(), calls.collect())
        });
        Self {
            id: (episode.session, episode.part),
            turns: turns.collect(),
        }
    }
}
