//! Makes examples by predicting past steps from the rest of history.

use std::cell::LazyCell;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use toolcue_bm25::internal::Scored;
use toolcue_cooccur::internal::{Episode, NameId, PastCall};
use toolcue_cooccur::{Link, Transcript};
use xxhash_rust::xxh3::xxh3_64;

use crate::ToolId;
use crate::model::loss::Choice;
use crate::model::matrix::FeatureMatrix;
use crate::model::replay::{AS_REPEAT_ONE_IN, Replay};
use crate::rank::next_call::features;
use crate::rank::next_call::inputs::RankInputs;
use crate::stats::counts::Condition;
use crate::stats::episode::steps_of;
use crate::stats::past_requests::PastRequests;
use crate::stats::transitions::{FollowCounts, Transitions};
use crate::stats::{EpisodeKey, HistoryStats, LeaveOutView, key_of};

/// The scores of the user's own signals for a session so far. `None` if one of them failed.
pub(crate) type CustomScores<'a> = &'a dyn Fn(&Transcript) -> Option<Vec<Vec<Scored>>>;

/// A task with more runs than this is routine and will come again, so its other runs are never left out.
const MAX_RUNS_LEFT_OUT: usize = 24;
/// A task that makes up more than one episode in this many is routine too, however short the history.
const ROUTINE_ONE_IN: usize = 10;

/// Bounds the cost of a fit, however long the history.
const MAX_STEPS: usize = 1_350;
const MIN_STEPS: usize = 120;
/// A step that was taken a thousand times says little more than one that was taken this often.
const MAX_COPIES: usize = 4;
/// A tenth of the examples are synthetic searches, or up to a third where there are few.
const STEPS_PER_SEARCH: usize = 9;
const MIN_SEARCHES: usize = 40;

pub(crate) struct NextCallExamples<'a> {
    pub(crate) replay: Replay<'a>,
    custom: CustomScores<'a>,
    past: Option<PastRequests>,
    ids: HashMap<&'a str, NameId>,
    pub(crate) stats: HistoryStats,
    /// The episodes of each task.
    runs: HashMap<u64, Vec<EpisodeKey>>,
}

impl<'a> NextCallExamples<'a> {
    pub(crate) fn new(replay: Replay<'a>) -> Self {
        let mut runs: HashMap<_, Vec<_>> = HashMap::new();
        for key in replay.history.iter().map(|episode| key_of(episode)) {
            if let Some(task) = replay.tasks.task_of(key) {
                runs.entry(task).or_default().push(key);
            }
        }
        Self {
            custom: &|_| Some(Vec::new()),
            past: None,
            ids: replay.names.iter().map(String::as_str).zip(0..).collect(),
            stats: HistoryStats::new(replay.history, &replay.snapshot.index, &replay.name_map),
            runs,
            replay,
        }
    }

    pub(crate) fn with_signals(self, custom: CustomScores<'a>) -> Self {
        Self { custom, ..self }
    }

    pub(crate) fn with_past_requests(self, past: Option<PastRequests>) -> Self {
        Self { past, ..self }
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
        if self.replay.snapshot.embeddings().is_some() {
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
            self.replay.for_each_step(episode, |so_far, step| {
                let worked = step.iter().filter(|call| !call.failed);
                let called: Vec<_> = worked
                    .filter_map(|call| self.replay.name_map.tool(call.tool))
                    .collect();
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
        if as_repeat || !self.replay.tasks.is_distinctive(key) {
            return vec![key];
        }
        let wordings = self.replay.tasks.wordings_of(key);
        let runs = wordings.iter().flat_map(|task| &self.runs[task]).copied();
        let most = MAX_RUNS_LEFT_OUT.min(self.replay.history.len() / ROUTINE_ONE_IN);
        let runs: Vec<_> = runs.take(most + 1).collect();
        if (1..=most).contains(&runs.len()) {
            runs
        } else {
            vec![key]
        }
    }

    /// A key that all runs of one task share, as do most of its rewordings.
    #[cfg(feature = "pretrain")]
    pub(crate) fn task_of(&self, episode: &Episode) -> u64 {
        let wordings = self.replay.tasks.wordings_of(key_of(episode));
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
    pub(crate) fn features(
        &self,
        so_far: &Transcript,
        stats: &LeaveOutView,
        removed: &[ToolId],
    ) -> Option<FeatureMatrix> {
        self.features_with_meaning(so_far, so_far, stats, removed)
    }

    /// Embeddings and the user's signals are given the transcript `meant`, and all other features `so_far`.
    pub(crate) fn features_with_meaning(
        &self,
        so_far: &Transcript,
        meant: &Transcript,
        stats: &LeaveOutView,
        removed: &[ToolId],
    ) -> Option<FeatureMatrix> {
        self.replay
            .measure((so_far, meant), removed, &(self.custom)(meant)?, |step| {
                let transitions = Transitions::new(so_far, step.index, step.name_map, self);
                let name_id = |name: &str| self.name_id(name);
                features::measure(&RankInputs::new(
                    step,
                    stats,
                    &transitions,
                    self.past.as_ref(),
                    name_id,
                ))
            })?
    }
}

/// The tracker's own counts move with every call, so a fit reads those of its window.
impl FollowCounts for NextCallExamples<'_> {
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

/// A step that failed is no target, and one after a gap has lost what led to it.
fn is_predictable(step: &[PastCall]) -> bool {
    step[0].link != Link::AfterGap && step.iter().any(|call| !call.failed)
}
