//! What one stretch of a past session adds to the statistics: its successful calls, and the words that led to them.

use std::sync::Arc;

use toolcue_bm25::internal::{IndexSnapshot, Query};
use toolcue_cooccur::Link;
use toolcue_cooccur::internal::{Episode, NameId, PastCall, PastTurn};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::counts::Condition;
use crate::snapshot::name_map::NameMap;
use crate::stats::context::OPEN_TURNS;

/// Bounds the counts that one turn adds, which are stems times tools.
const MAX_STEMS: usize = 80;
/// How many calls apart two tools can be and still count as used together.
const LATER_WINDOW: usize = 6;
/// A wider step is a batch, whose every pair would swamp the counts.
const MAX_STEP_WIDTH: usize = 16;

/// A turn's calls, grouped into those that were made together.
pub(crate) fn steps_of(turn: &PastTurn) -> impl Iterator<Item = &[PastCall]> {
    turn.calls.chunk_by(|_, next| next.link == Link::Together)
}

/// A turn that led to successful calls.
#[derive(Debug, PartialEq)]
pub(crate) struct PastRequest {
    /// Tells requests apart in a way that does not depend on the order of learning.
    pub(crate) key: u64,
    /// The stems of the request, and of the requests just before it that no call answered.
    pub(crate) stems: Vec<u64>,
    /// There is at least one step, and each has at least one call.
    pub(crate) steps: Vec<Vec<NameId>>,
    /// The last successful call before the turn.
    pub(crate) after: Option<NameId>,
    /// For each step, whether the chain is broken before it.
    gaps: Vec<bool>,
}

#[derive(Debug)]
pub(crate) struct EpisodeStats {
    pub(crate) requests: Vec<Arc<PastRequest>>,
    opens_session: bool,
}

impl EpisodeStats {
    pub(crate) fn new(episode: &Episode, index: &IndexSnapshot, name_map: &NameMap) -> Self {
        let mut requests = Vec::new();
        let (mut first_open_turn, mut last_call, mut gap) = (0, None, false);
        for (at, turn) in episode.turns.iter().enumerate() {
            let (mut steps, mut gaps) = (Vec::<Vec<NameId>>::new(), Vec::new());
            for step in steps_of(turn) {
                gap |= step[0].link == Link::AfterGap;
                let worked = step.iter().filter(|call| !call.failed).take(MAX_STEP_WIDTH);
                let worked: Vec<_> = worked.map(|call| name_map.pooled(call.tool)).collect();
                if !worked.is_empty() {
                    steps.push(worked);
                    gaps.push(std::mem::take(&mut gap));
                }
            }
            let Some(final_step) = steps.last() else { continue };
            let after = if gaps[0] { None } else { last_call };
            last_call = final_step.last().copied();
            let stems = open_stems(&episode.turns[first_open_turn..=at], index);
            first_open_turn = at + 1;
            let key = xxh3_64_with_seed(
                &episode.session.to_le_bytes(),
                u64::from(episode.part) << 32 | at as u64,
            );
            requests.push(Arc::new(PastRequest {
                key,
                stems,
                steps,
                after,
                gaps,
            }));
        }
        Self {
            requests,
            opens_session: episode.part == 0,
        }
    }

    /// Calls `count` once for every count that this episode adds.
    pub(crate) fn for_each_count(&self, mut count: impl FnMut(Condition, NameId)) {
        let mut chain = Chain::default();
        for request in &self.requests {
            let mut in_turn = Vec::new();
            for (at, step) in request.steps.iter().enumerate() {
                let opens_turn = at == 0;
                if request.gaps[at] {
                    chain.break_off();
                }
                let recent = chain.recent();
                for &tool in step {
                    count(Condition::Call, tool);
                    chain.count_transitions(tool, opens_turn, &mut count);
                    for &other in &recent {
                        count(Condition::Later(other), tool);
                    }
                    if opens_turn {
                        count(Condition::Opening, tool);
                    }
                    if chain.calls.is_empty() && self.opens_session {
                        count(Condition::SessionOpening, tool);
                    }
                    if !in_turn.contains(&tool) {
                        in_turn.push(tool);
                        count(Condition::Turn, tool);
                        for &stem in &request.stems {
                            count(Condition::Word(stem), tool);
                        }
                    }
                }
                chain.push(step);
            }
        }
    }
}

/// The distinct stems of these turns' requests, the latest turn first.
fn open_stems(turns: &[PastTurn], index: &IndexSnapshot) -> Vec<u64> {
    let mut stems = Vec::new();
    for turn in turns.iter().rev().take(1 + OPEN_TURNS) {
        for word in Query::of_request(&turn.request, index).words {
            if stems.len() < MAX_STEMS && !stems.contains(&word.stem) {
                stems.push(word.stem);
            }
        }
    }
    stems
}

/// The calls that came before a step.
#[derive(Default)]
struct Chain<'a> {
    calls: Vec<NameId>,
    last_step: &'a [NameId],
    /// The last call of the step before that.
    second_last: Option<NameId>,
}

impl<'a> Chain<'a> {
    fn push(&mut self, step: &'a [NameId]) {
        self.calls.extend(step);
        self.second_last = self.last_step.last().copied();
        self.last_step = step;
    }

    fn break_off(&mut self) {
        self.last_step = &[];
        self.second_last = None;
    }

    /// The distinct tools of the last few calls.
    fn recent(&self) -> Vec<NameId> {
        let mut recent = self.calls[self.calls.len().saturating_sub(LATER_WINDOW)..].to_vec();
        recent.sort_unstable();
        recent.dedup();
        recent
    }

    fn count_transitions(&self, tool: NameId, new_turn: bool, count: &mut impl FnMut(Condition, NameId)) {
        for &last in self.last_step {
            count(Condition::After(last), tool);
            count(Condition::AfterIn { last, new_turn }, tool);
            if !self.calls.contains(&tool) {
                count(Condition::Before(tool), last);
            }
        }
        if let (Some(second_last), Some(&last)) = (self.second_last, self.last_step.last()) {
            count(Condition::AfterTwo(second_last, last), tool);
        }
    }
}
