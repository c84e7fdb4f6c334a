//! Makes examples by predicting past steps from the rest of history.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use toolcue_bm25::internal::{Compiled, Query, Scored};
use toolcue_cooccur::internal::{Episode, NameId};
use toolcue_cooccur::{Call, Link, Outcome, Transcript, Turn};

use super::memory::{EpisodeKey, Memory, Recall};
use super::moment::Moment;
use super::scene::{Scene, Sources};
use super::searches::Searches;
use super::sheet::Sheet;
use super::tallies::Context;
use super::train::Example;
use crate::binding::Binding;

/// The scores of the user's own signals for a session so far.
pub(crate) type CustomScores<'a> = &'a dyn Fn(&Transcript) -> Vec<Vec<Scored>>;

/// A task that is done more often than this, or takes only two tools, is routine and will come again.
const MOST_TWINS: usize = 24;

/// Bounds the cost of a fit, however long the history.
const MOST_STEPS: usize = 1_350;
/// A task that was done a thousand times says little more than one that was done this often.
const MOST_RUNS: usize = 4;
const FEWEST_STEPS: usize = 120;
const FEWEST_SEARCHES: usize = 40;

pub(crate) struct Replay<'a> {
    index: &'a Compiled,
    names: &'a [String],
    history: &'a [Arc<Episode>],
    ids: HashMap<&'a str, NameId>,
    binding: Binding,
    memory: Memory,
    /// The episodes that used each set of tools.
    twins: HashMap<Vec<NameId>, Vec<EpisodeKey>>,
}

impl<'a> Replay<'a> {
    pub(crate) fn new(index: &'a Compiled, names: &'a [String], history: &'a [Arc<Episode>]) -> Self {
        let binding = Binding::new(index.catalog(), names.iter().map(String::as_str));
        let memory = Memory::new(history, index, &binding);
        let mut twins: HashMap<_, Vec<_>> = HashMap::new();
        for episode in history {
            twins.entry(tool_set(episode)).or_default().push((episode.session, episode.part));
        }
        twins.retain(|tools, episodes| tools.len() > 2 && episodes.len() <= MOST_TWINS);
        Self {
            index,
            names,
            history,
            ids: names.iter().map(String::as_str).zip(0..).collect(),
            binding,
            memory,
            twins,
        }
    }

    /// Weights fitted only on tasks that history holds a copy of would fail on new ones, so most episodes
    /// are predicted without the others that used the same tools.
    fn left_out(&self, episode: &Episode) -> Vec<EpisodeKey> {
        let key = (episode.session, episode.part);
        let as_new = xxhash_rust::xxh3::xxh3_64(&episode.session.to_le_bytes()) % 4 < 3;
        let twins = self.twins.get(&tool_set(episode)).filter(|twins| as_new && twins.contains(&key));
        twins.cloned().unwrap_or_else(|| vec![key])
    }

    /// What to fit to this history.
    pub(crate) fn lessons(&self, custom: CustomScores) -> Vec<Example> {
        let turns = self.history.iter().flat_map(|episode| &episode.turns);
        let distinct: HashSet<_> =
            turns.flat_map(|turn| turn.calls.iter().map(|call| (&turn.request, call.tool))).collect();
        let mut examples =
            self.sample(self.history, (MOST_RUNS * distinct.len()).clamp(FEWEST_STEPS, MOST_STEPS), custom);
        let searches = (examples.len() / 9).max(FEWEST_SEARCHES.min(examples.len() / 2));
        examples.extend(self.searches(searches, 0, custom));
        examples
    }

    pub(crate) fn searches(&self, count: usize, seed: u64, custom: CustomScores) -> Vec<Example> {
        let Self { index, binding, names, history, .. } = self;
        let mut searches =
            Searches { index, binding, names, history, random: fastrand::Rng::with_seed(seed) };
        let recall = self.memory.without(&[]);
        let example = |_| {
            let (so_far, wanted) = searches.make()?;
            let sheet = self.sheet(&so_far, &recall, custom)?;
            Some(Example { called: vec![sheet.tools.iter().position(|&tool| tool == wanted)?], sheet })
        };
        (0..count).filter_map(example).collect()
    }

    /// About `most` examples, drawn evenly from the steps of these episodes.
    pub(crate) fn sample(
        &self,
        episodes: &[Arc<Episode>],
        most: usize,
        custom: CustomScores,
    ) -> Vec<Example> {
        let calls = episodes.iter().flat_map(|episode| &episode.turns).flat_map(|turn| &turn.calls);
        let steps = calls.filter(|call| call.link == Link::Next && !call.failed).count();
        let mut random = fastrand::Rng::with_seed(0);
        episodes
            .iter()
            .flat_map(|episode| self.examples(episode, custom, || random.usize(..steps.max(1)) < most))
            .collect()
    }

    /// An example for each step that called a tool of the catalog successfully and that `wanted` accepts.
    fn examples(
        &self,
        episode: &Episode,
        custom: CustomScores,
        mut wanted: impl FnMut() -> bool,
    ) -> Vec<Example> {
        let recall = std::cell::LazyCell::new(|| self.memory.without(&self.left_out(episode)));
        let (mut so_far, mut examples) = (Transcript::default(), Vec::new());
        for (at, turn) in episode.turns.iter().enumerate() {
            so_far.turns.push(Turn::new(&*turn.request));
            for step in turn.calls.chunk_by(|_, next| next.link == Link::Together) {
                let worked = step.iter().filter(|call| !call.failed);
                let called: Vec<_> = worked.filter_map(|call| self.binding.tool(call.tool)).collect();
                if !called.is_empty() && step[0].link != Link::AfterGap && wanted() {
                    examples.extend(self.sheet(&so_far, &recall, custom).map(|sheet| {
                        let row = |tool| {
                            sheet.tools.iter().position(|other| other == tool).unwrap_or(sheet.tools.len())
                        };
                        Example { called: called.iter().map(row).collect(), sheet }
                    }));
                }
                so_far.turns[at].calls.extend(step.iter().map(|past| {
                    let outcome = if past.failed { Outcome::Failed } else { Outcome::Ok };
                    let mut call = Call::new(&self.names[past.tool as usize], outcome);
                    call.link = past.link;
                    call
                }));
            }
        }
        examples
    }

    fn sheet(&self, so_far: &Transcript, recall: &Recall, custom: CustomScores) -> Option<Sheet> {
        let (index, binding) = (self.index, &self.binding);
        let query = Query::new(&so_far.turns.last()?.request, index);
        let moment = Moment::new(so_far, &query, index, binding, |name| self.ids.get(name).copied());
        let row = moment
            .back(0)
            .and_then(|call| call.name)
            .map(|last| recall.row(Context::After(last)))
            .unwrap_or_default();
        let share =
            |&(name, count): &(NameId, u32)| Some((binding.tool(name)?, count as f32 / row.total as f32));
        let sources = Sources {
            index,
            query: &query,
            text: &index.scores(&query),
            moment: &moment,
            binding,
            recall,
            neighbours: &recall.neighbours(&moment),
            follows: &row.counts.iter().filter_map(share).collect::<Vec<_>>(),
            follows_seen: row.total as f32,
            custom: &custom(so_far),
            admits: &|_| true,
        };
        Scene::new(sources).map(|scene| Sheet::new(&scene))
    }
}

pub(crate) fn tool_set(episode: &Episode) -> Vec<NameId> {
    let mut tools: Vec<_> = episode.turns.iter().flat_map(|turn| &turn.calls).map(|call| call.tool).collect();
    tools.sort_unstable();
    tools.dedup();
    tools
}
