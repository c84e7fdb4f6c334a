//! Makes examples by predicting past steps from the rest of history.

use std::cell::LazyCell;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use toolcue_bm25::internal::{Query, Scored};
use toolcue_cooccur::internal::{Episode, NameId, PastCall};
use toolcue_cooccur::{Call, Link, Outcome, Transcript, Turn};
use xxhash_rust::xxh3::xxh3_64;

use super::loss::Choice;
use crate::auto::features;
use crate::auto::model::matrix::FeatureMatrix;
use crate::auto::stats::counts::Condition;
use crate::auto::stats::episode::steps_of;
use crate::auto::stats::tasks::TaskIndex;
use crate::auto::stats::{EpisodeKey, HistoryStats, LeaveOutView, key_of};
use crate::embeddings::past::PastRequests;
use crate::rank::inputs::{RankInputs, Step};
use crate::rank::transitions::{FollowCounts, Transitions};
use crate::snapshot::CatalogSnapshot;
use crate::snapshot::name_map::{NameMap, ToolId};

/// The scores of the user's own signals for a session so far. `None` if one of them failed.
pub(crate) type CustomScores<'a> = &'a dyn Fn(&Transcript) -> Option<Vec<Vec<Scored>>>;

/// Sessions as they were before they were stored, by their keys. Only datasets have the text around the calls.
pub(crate) type Originals = HashMap<u64, Transcript>;

/// A task with more runs than this is routine and will come again, so its other runs are never left out.
const MAX_RUNS_LEFT_OUT: usize = 24;
/// So is a task that makes up more than one episode in this many, however short the history.
const ROUTINE_ONE_IN: usize = 10;
/// One episode in this many is predicted with its task's other runs in the history, and the rest as new tasks.
pub(crate) const AS_REPEAT_ONE_IN: u64 = 4;

/// Bounds the cost of a fit, however long the history.
const MAX_STEPS: usize = 1_350;
const MIN_STEPS: usize = 120;
/// A step that was taken a thousand times says little more than one that was taken this often.
const MAX_COPIES: usize = 4;
/// A tenth of the examples are synthetic searches, or up to a third where there are few.
const STEPS_PER_SEARCH: usize = 9;
const MIN_SEARCHES: usize = 40;

pub(crate) struct Replay<'a> {
    pub(super) snapshot: &'a CatalogSnapshot,
    pub(super) names: &'a [String],
    pub(super) history: &'a [Arc<Episode>],
    custom: CustomScores<'a>,
    past: Option<PastRequests>,
    originals: Option<&'a Originals>,
    ids: HashMap<&'a str, NameId>,
    pub(super) name_map: NameMap,
    pub(super) stats: HistoryStats,
    tasks: TaskIndex,
    /// The episodes of each task.
    runs: HashMap<u64, Vec<EpisodeKey>>,
}

impl<'a> Replay<'a> {
    pub(crate) fn new(
        snapshot: &'a CatalogSnapshot,
        names: &'a [String],
        history: &'a [Arc<Episode>],
    ) -> Self {
        let index = &snapshot.index;
        let name_map = NameMap::new(index.catalog(), names.iter().map(String::as_str));
        let stats = HistoryStats::new(history, index, &name_map);
        let tasks = TaskIndex::new(history, index, &name_map);
        let mut runs: HashMap<_, Vec<_>> = HashMap::new();
        for key in history.iter().map(|episode| key_of(episode)) {
            if let Some(task) = tasks.task_of(key) {
                runs.entry(task).or_default().push(key);
            }
        }
        let ids = names.iter().map(String::as_str).zip(0..).collect();
        Self {
            snapshot,
            names,
            history,
            custom: &|_| Some(Vec::new()),
            past: None,
            originals: None,
            ids,
            name_map,
            stats,
            tasks,
            runs,
        }
    }

    pub(crate) fn with_signals(self, custom: CustomScores<'a>) -> Self {
        Self { custom, ..self }
    }

    pub(crate) fn with_past_requests(self, past: Option<PastRequests>) -> Self {
        Self { past, ..self }
    }

    #[cfg(feature = "pretrain")]
    pub(crate) fn with_originals(self, originals: &'a Originals) -> Self {
        Self {
            originals: Some(originals),
            ..self
        }
    }

    /// What to fit to this history, drawn from these of its episodes.
    pub(crate) fn training_set(&self, episodes: &[Arc<Episode>]) -> Vec<Choice> {
        let turns = episodes.iter().flat_map(|episode| &episode.turns);
        let distinct: HashSet<_> = turns
            .flat_map(|turn| turn.calls.iter().map(|call| (&turn.request, call.tool)))
            .collect();
        let mut examples = self.sample(
            episodes,
            (MAX_COPIES * distinct.len()).clamp(MIN_STEPS, MAX_STEPS),
        );
        let searches = (examples.len() / STEPS_PER_SEARCH).max(MIN_SEARCHES.min(examples.len() / 2));
        examples.extend(self.searches(searches, 0));
        if self.snapshot.embeddings().is_some() {
            examples.extend(self.paraphrases(searches));
        }
        examples
    }

    /// About `wanted` examples, drawn evenly from those steps of these episodes that called a tool of the
    /// catalog successfully.
    pub(crate) fn sample(&self, episodes: &[Arc<Episode>], wanted: usize) -> Vec<Choice> {
        let turns = episodes.iter().flat_map(|episode| &episode.turns);
        let steps = turns.flat_map(steps_of).filter(|step| is_predictable(step));
        let rate = wanted as f32 / steps.count() as f32;
        let (mut random, mut examples) = (fastrand::Rng::with_seed(0), Vec::new());
        for episode in episodes {
            let stats = LazyCell::new(|| self.stats.without(&self.left_out(episode)));
            for_each_step(episode, self.names, self.originals, |so_far, step| {
                let worked = step.iter().filter(|call| !call.failed);
                let called: Vec<_> = worked.filter_map(|call| self.name_map.tool(call.tool)).collect();
                if !called.is_empty() && random.f32() < rate && is_predictable(step) {
                    examples.extend(self.example(so_far, &stats, &called));
                }
            });
        }
        examples
    }

    /// Weights fitted only on tasks that history holds a copy of would fail on new ones, so most episodes
    /// are predicted without the other runs of their task.
    pub(crate) fn left_out(&self, episode: &Episode) -> Vec<EpisodeKey> {
        let key = key_of(episode);
        let as_repeat = xxh3_64(&episode.session.to_le_bytes()) % AS_REPEAT_ONE_IN == AS_REPEAT_ONE_IN - 1;
        if as_repeat || !self.tasks.is_distinctive(key) {
            return vec![key];
        }
        let wordings = self.tasks.wordings_of(key);
        let runs = wordings.iter().flat_map(|task| &self.runs[task]).copied();
        let most = MAX_RUNS_LEFT_OUT.min(self.history.len() / ROUTINE_ONE_IN);
        let runs: Vec<_> = runs.take(most + 1).collect();
        if (1..=most).contains(&runs.len()) {
            runs
        } else {
            vec![key]
        }
    }

    /// The same for the runs of one task, and for most of its rewordings.
    #[cfg(feature = "pretrain")]
    pub(super) fn task_of(&self, episode: &Episode) -> u64 {
        let wordings = self.tasks.wordings_of(key_of(episode));
        wordings.into_iter().min().unwrap_or(episode.session)
    }

    fn example(&self, so_far: &Transcript, stats: &LeaveOutView, called: &[ToolId]) -> Option<Choice> {
        let features = self.features(so_far, stats, &[])?;
        let row_of_all_others = features.tools.len();
        let called = called
            .iter()
            .map(|&tool| features.position(tool).unwrap_or(row_of_all_others))
            .collect();
        Some(Choice { features, called })
    }

    /// As if the catalog lacked the `removed` tools.
    pub(super) fn features(
        &self,
        so_far: &Transcript,
        stats: &LeaveOutView,
        removed: &[ToolId],
    ) -> Option<FeatureMatrix> {
        self.features_with_meaning(so_far, so_far, stats, removed)
    }

    /// Embeddings and the user's signals go by `meant`, and all else by `so_far`.
    pub(super) fn features_with_meaning(
        &self,
        so_far: &Transcript,
        meant: &Transcript,
        stats: &LeaveOutView,
        removed: &[ToolId],
    ) -> Option<FeatureMatrix> {
        let (index, name_map) = (&self.snapshot.index, &self.name_map);
        let query = Query::new(&so_far.turns.last()?.request, index);
        let similarity = self
            .snapshot
            .embed(meant)
            .and_then(|requests| self.snapshot.similarity(&requests, &query));
        if similarity.is_none() && self.snapshot.embeddings().is_some() {
            return None;
        }
        let mut text = index.scores(&query);
        for &tool in removed {
            text[tool as usize] = 0.0;
        }
        let step = Step {
            index,
            profile: self.snapshot.profile(),
            similarity: similarity.as_ref(),
            name_map,
            transcript: so_far,
            query: &query,
            text: &text,
            custom: &(self.custom)(meant)?,
            admits: &|tool| !removed.contains(&tool),
        };
        let transitions = Transitions::new(so_far, index, name_map, self);
        let inputs = RankInputs::new(step, stats, &transitions, self.past.as_ref(), |name| {
            self.name_id(name)
        });
        features::measure(&inputs)
    }
}

/// The tracker's own counts move with every call, so a fit reads those of its window.
impl FollowCounts for Replay<'_> {
    fn name_id(&self, name: &str) -> Option<NameId> {
        self.ids.get(name).copied()
    }

    fn followers(&self, name: NameId, mut visit: impl FnMut(NameId, f64)) -> f64 {
        let whole_window = self.stats.without(&[]);
        let row = whole_window.row(Condition::After(name));
        for (next, count) in row.counts() {
            visit(next, count.into());
        }
        row.total().into()
    }
}

/// Visits each step of an episode, with the session as it stood before that step.
pub(crate) fn for_each_step(
    episode: &Episode,
    names: &[String],
    originals: Option<&Originals>,
    mut visit: impl FnMut(&Transcript, &[PastCall]),
) {
    let mut so_far = Transcript::default();
    let original = originals
        .and_then(|all| all.get(&episode.session))
        .filter(|_| episode.part == 0);
    for (at, turn) in episode.turns.iter().enumerate() {
        let original = original.and_then(|session| session.turns.get(at));
        so_far.turns.push(Turn::new(&*turn.request));
        so_far.turns[at].before = original.map(|turn| turn.before.clone()).unwrap_or_default();
        for step in steps_of(turn) {
            visit(&so_far, step);
            for past in step {
                let outcome = if past.failed { Outcome::Failed } else { Outcome::Ok };
                let name = &names[past.tool as usize];
                let same = original.and_then(|turn| turn.calls.get(so_far.turns[at].calls.len()));
                let mut call = match same {
                    Some(same) if same.tool == *name => same.clone(),
                    _ => Call::new(name, outcome),
                };
                call.link = past.link;
                so_far.turns[at].calls.push(call);
            }
        }
    }
}

/// A step that failed is no target, and one after a gap has lost what led to it.
fn is_predictable(step: &[PastCall]) -> bool {
    step[0].link != Link::AfterGap && step.iter().any(|call| !call.failed)
}
