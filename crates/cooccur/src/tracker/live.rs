//! How well the lists that were really shown have served.

use std::ops::ControlFlow;
use std::time::SystemTime;

use hashbrown::{HashMap, HashSet};

use crate::error::StoreError;
use crate::log::record::{ListRecord, Record};
use crate::model::ids::Key;
use crate::model::time::micros;
use crate::model::transcript::{Call, Entry, Placement, Turn};
use crate::tracker::CoOccurrenceTracker;
use crate::tracker::recorder::Recorder;

/// The size of the list that one model call got. It holds no names and no words.
#[derive(Debug, Clone, Copy, Default)]
pub struct ShownList {
    /// The key of the conversation's first session.
    pub task: u64,
    pub tools: u64,
    pub tokens: u64,
    /// Of all the tools that the conversation could have been shown.
    pub catalog_tokens: u64,
    /// Since the previous model call.
    pub searches: u64,
    /// The model was shown every tool instead.
    pub shadow: bool,
}

/// Notes a model call of the recorder's session.
pub fn record_list(recorder: &Recorder, list: ShownList) -> Result<(), StoreError> {
    let at = micros(recorder.tracker.now());
    recorder.tracker.append(|id| {
        Record::List(ListRecord {
            id,
            at,
            session: recorder.key,
            task: list.task.to_be_bytes(),
            tools: list.tools,
            tokens: list.tokens,
            catalog_tokens: list.catalog_tokens,
            searches: list.searches,
            shadow: list.shadow,
        })
    })
}

/// Sums over the conversations that were shown a list.
///
/// Only the adapters record their lists. For any other session, a step with a miss counts as one search, and
/// the tokens are not known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LiveFigures {
    /// Conversations. One that was resumed after a restart counts once.
    pub tasks: u64,
    /// The tasks that ran in shadow mode, whose searches are the ones that they would have needed.
    pub shadow_tasks: u64,
    pub tasks_without_search: u64,
    pub searches: u64,
    /// Calls that were made while a list was shown.
    pub calls: u64,
    /// Those among them that were no miss. See [`misses`].
    pub listed_calls: u64,
    /// The model calls whose lists were recorded. The remaining fields are sums over them.
    pub model_calls: u64,
    pub tools: u64,
    pub tokens: u64,
    pub catalog_tokens: u64,
}

#[derive(Default)]
struct Task {
    searches: u64,
    shadow: bool,
}

/// For each call of a turn, whether the list lacked its tool.
///
/// A tool is missed once a turn, since the list has it from then on. A store may have its later calls
/// marked as misses too.
pub fn misses(turn: &Turn) -> impl Iterator<Item = (&Call, bool)> {
    let mut missed = HashSet::new();
    (turn.calls.iter()).map(move |call| {
        (
            call,
            call.placement == Placement::Missed && missed.insert(&call.tool),
        )
    })
}

impl LiveFigures {
    /// Reads the whole log, and counts what happened from `since` on.
    pub fn of(tracker: &CoOccurrenceTracker, since: SystemTime) -> Result<Self, StoreError> {
        let mut figures = Self::default();
        let (mut tasks, mut with_lists) = (HashMap::<Key, Task>::new(), HashSet::<Key>::new());
        if let Some(view) = tracker.shared.log.view()? {
            view.for_each(view.all(), |_, record| {
                if let Record::List(list) = record {
                    with_lists.insert(list.session);
                    if list.at < micros(since) {
                        return;
                    }
                    let task = tasks.entry(list.task).or_default();
                    task.searches = task.searches.saturating_add(list.searches);
                    task.shadow |= list.shadow;
                    figures.add_list(&list);
                }
            })?;
        }
        for task in tasks.values() {
            figures.add_task(task);
        }
        tracker.for_each_entry(|entry| {
            if let Entry::Session(session) = entry {
                let calls_before = figures.calls;
                let searches = session
                    .turns
                    .iter()
                    .map(|turn| figures.add_calls(turn, since))
                    .sum();
                let has_lists = session
                    .key
                    .is_some_and(|key| with_lists.contains(&key.0.to_be_bytes()));
                if !has_lists && figures.calls > calls_before {
                    figures.add_task(&Task {
                        searches,
                        shadow: false,
                    });
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(figures)
    }

    fn add_list(&mut self, list: &ListRecord) {
        self.model_calls += 1;
        self.tools = self.tools.saturating_add(list.tools);
        self.tokens = self.tokens.saturating_add(list.tokens);
        self.catalog_tokens = self.catalog_tokens.saturating_add(list.catalog_tokens);
    }

    fn add_task(&mut self, task: &Task) {
        self.tasks += 1;
        self.shadow_tasks += u64::from(task.shadow);
        self.tasks_without_search += u64::from(task.searches == 0);
        self.searches = self.searches.saturating_add(task.searches);
    }

    /// Returns how many of the turn's steps had a miss.
    fn add_calls(&mut self, turn: &Turn, since: SystemTime) -> u64 {
        let (mut calls, mut steps_with_miss) = (misses(turn), 0);
        for step in turn.steps() {
            let mut has_miss = false;
            for (call, is_miss) in calls.by_ref().take(step.len()) {
                if call.placement != Placement::Unknown && call.at.is_none_or(|at| at >= since) {
                    self.calls += 1;
                    self.listed_calls += u64::from(!is_miss);
                    has_miss |= is_miss;
                }
            }
            steps_with_miss += u64::from(has_miss);
        }
        steps_with_miss
    }
}
