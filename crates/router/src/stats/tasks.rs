//! Past tasks, each with the tools that it used. Runs with the same requests are one task, and count once.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use toolcue_bm25::internal::{IndexSnapshot, Query, top};
use toolcue_cooccur::internal::{Episode, NameId};
use xxhash_rust::xxh3::Xxh3;

use super::episode::steps_of;
use super::postings::{Postings, length_norm, tie_break};
use super::{EpisodeKey, key_of};
use crate::snapshot::name_map::NameMap;

const MAX_STEMS: usize = 128;
const NEIGHBOURS: usize = 40;
/// Keeps a task of one or two words or tools from being the nearest to everything.
const LENGTH_PRIOR: f32 = 3.0;
/// Runs that used just the same tools are of one task, whatever their words, if those are at least this many.
const MIN_SAME_TOOLS: usize = 3;
/// Ties are broken by a hash of the task, which raises its score by at most this share.
const TIE_BREAK: f32 = 0.001;
/// A tool's uses are summed in fixed point, where this value stands for one whole task. Floating point would make
/// the sum depend on the order of learning.
const ONE_TASK: u64 = 1 << 16;
/// The prior for a conversation's number of model calls, and how many runs of history that prior weighs.
const PRIOR_MODEL_CALLS: f32 = 10.0;
const PRIOR_RUNS: f32 = 3.0;

/// What a task can be found by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Stem(u64),
    Tool(NameId),
}

/// One episode, as a run of a task.
#[derive(Debug)]
pub(crate) struct Run {
    task: u64,
    stems: Vec<u64>,
    /// Distinct. A tool whose calls failed was still needed.
    tools: Vec<NameId>,
    /// One for each step, and one for each turn's reply.
    model_calls: u64,
}

impl Run {
    /// `None` if it has no call.
    pub(crate) fn new(episode: &Episode, index: &IndexSnapshot, name_map: &NameMap) -> Option<Self> {
        let (mut hash, mut stems, mut tools, mut model_calls) = (Xxh3::new(), Vec::new(), Vec::new(), 0);
        for turn in &episode.turns {
            for word in Query::of_request(&turn.request, index).words {
                if stems.len() < MAX_STEMS && !stems.contains(&word.stem) {
                    stems.push(word.stem);
                    hash.update(&word.stem.to_le_bytes());
                }
            }
            tools.extend(turn.calls.iter().map(|call| name_map.pooled(call.tool)));
            model_calls += steps_of(turn).count() as u64 + 1;
        }
        tools.sort_unstable();
        tools.dedup();
        if stems.is_empty() {
            // With no words to go by, runs that used the same tools are one task.
            let mut in_catalog: Vec<_> = tools.iter().filter_map(|&name| name_map.tool(name)).collect();
            in_catalog.sort_unstable();
            for tool in in_catalog {
                hash.update(index.catalog().tools()[tool as usize].name().as_bytes());
            }
        }
        (!tools.is_empty()).then(|| Self {
            task: hash.digest(),
            stems,
            tools,
            model_calls,
        })
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Task {
    key: u64,
    stems: Vec<u64>,
    runs: u32,
    /// How many of the runs used each tool.
    tools: BTreeMap<NameId, u32>,
    model_calls: u64,
}

impl Task {
    /// Each tool with the share of the task's runs that used it.
    pub(crate) fn tools(&self) -> impl Iterator<Item = (NameId, f32)> {
        self.tools
            .iter()
            .map(|(&name, &runs)| (name, runs as f32 / self.runs as f32))
    }

    fn add(&mut self, run: &Run) {
        self.runs += 1;
        self.model_calls += run.model_calls;
        for &name in &run.tools {
            *self.tools.entry(name).or_default() += 1;
        }
    }

    fn remove(&mut self, run: &Run) {
        self.runs -= 1;
        self.model_calls -= run.model_calls;
        for name in &run.tools {
            self.tools.entry(*name).and_modify(|runs| *runs -= 1);
        }
        self.tools.retain(|_, runs| *runs > 0);
    }

    fn has(&self, key: Key) -> bool {
        match key {
            Key::Stem(stem) => self.runs > 0 && self.stems.contains(&stem),
            Key::Tool(name) => self.tools.contains_key(&name),
        }
    }
}

/// Sums over tasks, in units of [`ONE_TASK`].
#[derive(Debug, Clone, Default)]
struct Totals {
    tasks: u64,
    model_calls: u64,
    /// How many tasks used each tool, indexed by `NameId`.
    uses: Vec<u64>,
}

impl Totals {
    /// Adds the task, or takes it out again.
    fn count(&mut self, task: &Task, change: fn(u64, u64) -> u64) {
        if task.runs == 0 {
            return;
        }
        let mean = |sum: u64| ONE_TASK * sum / u64::from(task.runs);
        self.tasks = change(self.tasks, 1);
        self.model_calls = change(self.model_calls, mean(task.model_calls));
        for (&name, &runs) in &task.tools {
            if self.uses.len() <= name as usize {
                self.uses.resize(name as usize + 1, 0);
            }
            self.uses[name as usize] = change(self.uses[name as usize], mean(runs.into()));
        }
    }
}

/// An inverted index over tasks, which runs enter and leave one at a time.
#[derive(Debug, Default)]
pub(crate) struct TaskIndex {
    runs: BTreeMap<EpisodeKey, Run>,
    /// A free slot holds a task with no runs.
    slots: Vec<Task>,
    free: Vec<usize>,
    slot_of: HashMap<u64, usize>,
    postings: Postings<Key, ()>,
    totals: Totals,
}

impl TaskIndex {
    pub(crate) fn new(episodes: &[Arc<Episode>], index: &IndexSnapshot, name_map: &NameMap) -> Self {
        let mut tasks = Self::default();
        for episode in episodes {
            tasks.set(key_of(episode), Run::new(episode, index, name_map));
        }
        tasks
    }

    /// Replaces what is known of one episode.
    pub(crate) fn set(&mut self, key: EpisodeKey, run: Option<Run>) {
        if let Some(old) = self.runs.remove(&key) {
            self.change(&old, Task::remove);
        }
        if let Some(new) = run {
            self.change(&new, Task::add);
            self.runs.insert(key, new);
        }
    }

    fn change(&mut self, run: &Run, change: fn(&mut Task, &Run)) {
        let slot = *self.slot_of.entry(run.task).or_insert_with(|| {
            let slot = self.free.pop().unwrap_or(self.slots.len());
            self.slots
                .resize_with(self.slots.len().max(slot + 1), Task::default);
            self.slots[slot] = Task {
                key: run.task,
                stems: run.stems.clone(),
                ..Task::default()
            };
            slot
        });
        let task = &mut self.slots[slot];
        let keys_of = |task: &Task| {
            // All runs of a task have the same stems.
            let stems = run
                .stems
                .iter()
                .filter(|_| task.runs > 0)
                .map(|&stem| Key::Stem(stem));
            let tools = run.tools.iter().map(|&name| Key::Tool(name));
            stems
                .chain(tools.filter(|&key| task.has(key)))
                .collect::<HashSet<Key>>()
        };
        let before = keys_of(task);
        self.totals.count(task, u64::saturating_sub);
        change(task, run);
        self.totals.count(task, u64::saturating_add);
        let after = keys_of(task);
        for &key in before.difference(&after) {
            self.postings.remove(key, slot as u32);
        }
        for &key in after.difference(&before) {
            self.postings.add(key, slot as u32, ());
        }
        if task.runs == 0 {
            self.slot_of.remove(&run.task);
            self.free.push(slot);
        }
    }

    /// The key of the episode's task, which all runs of that task share.
    pub(crate) fn task_of(&self, episode: EpisodeKey) -> Option<u64> {
        Some(self.runs.get(&episode)?.task)
    }

    /// Whether a run has words, or enough tools, to tell its task from others by.
    pub(crate) fn is_distinctive(&self, episode: EpisodeKey) -> bool {
        let run = self.runs.get(&episode);
        run.is_some_and(|run| !run.stems.is_empty() || run.tools.len() >= MIN_SAME_TOOLS)
    }

    pub(crate) fn all(&self) -> TaskView<'_> {
        TaskView {
            index: self,
            totals: self.totals.clone(),
            replaced: Vec::new(),
        }
    }

    /// The tasks apart from the growing stretch of one session, which would be its own best precedent.
    pub(crate) fn without_session(&self, session: u64) -> TaskView<'_> {
        match self.runs.range((session, 0)..=(session, u32::MAX)).next_back() {
            Some((&episode, _)) => self.without_run(episode),
            None => self.all(),
        }
    }

    pub(crate) fn without_run(&self, episode: EpisodeKey) -> TaskView<'_> {
        let mut view = self.all();
        if let Some(run) = self.runs.get(&episode) {
            let slot = self.slot_of[&run.task];
            let mut rest = self.slots[slot].clone();
            rest.remove(run);
            view.replace(slot, rest);
        }
        view
    }

    /// The tasks as they would be if an episode's own had never been run, in these words or in others.
    pub(crate) fn without_task(&self, episode: EpisodeKey) -> TaskView<'_> {
        let mut view = self.all();
        for key in self.wordings_of(episode) {
            view.replace(self.slot_of[&key], Task::default());
        }
        view
    }

    /// The keys of an episode's task and of its rewordings.
    pub(crate) fn wordings_of(&self, episode: EpisodeKey) -> HashSet<u64> {
        /// Requests this similar are one task.
        const SAME_REQUEST: f32 = 0.75;
        let Some(run) = self.runs.get(&episode) else {
            return HashSet::new();
        };
        let view = self.all();
        let mut keys = HashSet::from([run.task]);
        let stems: Vec<_> = run.stems.iter().map(|&stem| (Key::Stem(stem), 1.0)).collect();
        for (task, similarity) in view.nearest(&stems) {
            if similarity >= SAME_REQUEST {
                keys.insert(task.key);
            }
        }
        let tools: Vec<_> = run.tools.iter().map(|&name| (Key::Tool(name), 1.0)).collect();
        for (task, _) in view.nearest(&tools) {
            if tools.len() >= MIN_SAME_TOOLS && task.tools.keys().eq(&run.tools) {
                keys.insert(task.key);
            }
        }
        keys
    }
}

/// The tasks, perhaps with some runs left out.
pub(crate) struct TaskView<'a> {
    index: &'a TaskIndex,
    totals: Totals,
    /// Slots, each with what is left of its task.
    replaced: Vec<(usize, Task)>,
}

impl TaskView<'_> {
    pub(crate) fn len(&self) -> f32 {
        self.totals.tasks as f32
    }

    /// How many tasks used the tool. One counts by the share of its runs that did.
    pub(crate) fn uses(&self, name: NameId) -> f32 {
        self.totals
            .uses
            .get(name as usize)
            .map_or(0.0, |&uses| uses as f32 / ONE_TASK as f32)
    }

    /// A task's mean number of model calls. Lengths are roughly geometric, so as many are expected still to come.
    pub(crate) fn mean_model_calls(&self) -> f32 {
        let calls = self.totals.model_calls as f32 / ONE_TASK as f32;
        (calls + PRIOR_RUNS * PRIOR_MODEL_CALLS) / (self.len() + PRIOR_RUNS)
    }

    /// The tasks nearest to these weighted keys, which are all stems or all tools. The similarity is
    /// about 1 for a task with just those keys, and rare keys count for more.
    pub(crate) fn nearest(&self, keys: &[(Key, f32)]) -> Vec<(&Task, f32)> {
        let mut scores = vec![0.0; self.index.slots.len()];
        let mut own_score = 0.0;
        for &(key, weight) in keys {
            let weight = weight * ((self.len() + 1.0) / (self.tasks_with(key) + 0.5)).ln();
            own_score += weight * length_norm(keys.len(), LENGTH_PRIOR);
            let before: Vec<f32> = self.replaced.iter().map(|&(slot, _)| scores[slot]).collect();
            for &(slot, ()) in self.index.postings.get(key) {
                scores[slot as usize] += weight;
            }
            for ((slot, task), before) in self.replaced.iter().zip(before) {
                scores[*slot] = if task.has(key) { before + weight } else { before };
            }
        }
        let by_tools = matches!(keys.first(), Some((Key::Tool(_), _)));
        for (slot, score) in scores.iter_mut().enumerate().filter(|(_, score)| **score > 0.0) {
            let task = self.task(slot);
            let length = if by_tools {
                task.tools.len()
            } else {
                task.stems.len()
            };
            *score *= length_norm(length, LENGTH_PRIOR) * tie_break(task.key, TIE_BREAK) / own_score;
        }
        let nearest = top(&scores, NEIGHBOURS, |_| true).into_iter();
        nearest
            .map(|(slot, similarity)| (self.task(slot as usize), similarity))
            .collect()
    }

    fn tasks_with(&self, key: Key) -> f32 {
        let lost = self
            .replaced
            .iter()
            .filter(|(slot, task)| self.index.slots[*slot].has(key) && !task.has(key));
        (self.index.postings.get(key).len() - lost.count()) as f32
    }

    fn task(&self, slot: usize) -> &Task {
        let replaced = self.replaced.iter().find(|(other, _)| *other == slot);
        replaced.map_or(&self.index.slots[slot], |(_, task)| task)
    }

    fn replace(&mut self, slot: usize, task: Task) {
        self.totals.count(&self.index.slots[slot], u64::saturating_sub);
        self.totals.count(&task, u64::saturating_add);
        self.replaced.push((slot, task));
    }
}
