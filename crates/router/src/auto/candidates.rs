//! The tools that are worth weighing for one step.

use toolcue_bm25::internal::top;

use super::scene::Sources;
use super::tallies::{Context, Row};
use crate::binding::ToolId;

pub(crate) const NO_SLOT: u16 = u16::MAX;
const MOST: usize = 1_000;
/// A word that went with more tools than this says too little about any of them.
const WIDEST_WORD: usize = 150;

#[derive(Debug)]
pub(crate) struct Candidates {
    pub(crate) tools: Vec<ToolId>,
    /// Each tool's place in `tools`, or [`NO_SLOT`].
    pub(crate) slots: Vec<u16>,
}

impl Candidates {
    pub(crate) fn gather(sources: &Sources) -> Self {
        let Sources { index, moment, recall, binding, admits, .. } = *sources;
        let mut found = Self { tools: Vec::with_capacity(128), slots: vec![NO_SLOT; index.catalog().len()] };
        // What was called is measured even if it is not allowed, since it shows what has been done.
        found.extend(moment.calls.iter().rev().filter_map(|call| call.tool), 16);
        found.extend(sources.query.named.iter().flatten().copied().filter(|&tool| admits(tool)), 100);
        found.extend_best(sources.text, 28, sources);
        let mut scores = vec![0.0; index.catalog().len()];
        if score_waiting_words(sources, &mut scores) {
            found.extend_best(&scores, 14, sources);
        }
        found.extend_by(sources.follows.iter().copied(), 12, sources);
        for custom in sources.custom {
            found.extend_by(custom.iter().copied(), 20, sources);
        }
        if recall.cases() > 0 {
            let liked = sources.neighbours.iter().flat_map(|(case, _)| case.steps.iter().flatten());
            found.extend(liked.filter_map(|&name| binding.tool(name)).filter(|&tool| admits(tool)), 16);
            scores.fill(0.0);
            score_usual_words(sources, &mut scores);
            found.extend_best(&scores, 12, sources);
            let last = moment.back(0).and_then(|call| call.name);
            found.extend_from(&recall.row(last.map_or(Context::SessionOpening, Context::Later)), 6, sources);
            for tool in
                top(sources.text, 3, admits).into_iter().filter_map(|(tool, _)| binding.first_name(tool))
            {
                found.extend_from(&recall.row(Context::Before(tool)), 2, sources);
            }
            found.extend_from(&recall.row(Context::Call), 6, sources);
        }
        if let Some(last) = moment.back(0).and_then(|call| call.tool) {
            // Names are sorted, so a tool's kin stand next to it.
            let near = (1..=5).flat_map(|by| [last.checked_sub(by), Some(last + by)]).flatten();
            let near = near.filter(|&tool| (tool as usize) < index.catalog().len());
            let is_kin = |&tool: &ToolId| index.outline(tool).kinship(index.outline(last)) > 0.0;
            found.extend(near.filter(is_kin).filter(|&tool| admits(tool)), 10);
        }
        found
    }

    pub(crate) fn slot(&self, tool: ToolId) -> Option<usize> {
        Some(self.slots[tool as usize]).filter(|&slot| slot != NO_SLOT).map(usize::from)
    }

    fn extend(&mut self, tools: impl Iterator<Item = ToolId>, most_new: usize) {
        let end = (self.tools.len() + most_new).min(MOST);
        for tool in tools {
            if self.tools.len() == end {
                break;
            }
            if self.slots[tool as usize] == NO_SLOT {
                self.slots[tool as usize] = self.tools.len() as u16;
                self.tools.push(tool);
            }
        }
    }

    fn extend_best(&mut self, scores: &[f32], most: usize, sources: &Sources) {
        self.extend(top(scores, most, sources.admits).into_iter().map(|(tool, _)| tool), most);
    }

    fn extend_by(&mut self, scored: impl Iterator<Item = (ToolId, f32)>, most: usize, sources: &Sources) {
        let mut best: Vec<(ToolId, f32)> = Vec::with_capacity(most + 1);
        for entry in scored.filter(|&(_, score)| score > 0.0) {
            let beats =
                |other: &(ToolId, f32)| entry.1 > other.1 || (entry.1 == other.1 && entry.0 < other.0);
            if (best.len() < most || beats(&best[most - 1])) && (sources.admits)(entry.0) {
                best.insert(best.partition_point(|other| !beats(other)), entry);
                best.truncate(most);
            }
        }
        self.extend(best.into_iter().map(|(tool, _)| tool), most);
    }

    fn extend_from(&mut self, row: &Row, most: usize, sources: &Sources) {
        let counts =
            row.counts.iter().filter_map(|&(name, count)| Some((sources.binding.tool(name)?, count as f32)));
        self.extend_by(counts, most, sources);
    }
}

/// Scores the words that no call of this turn has, the earliest most, and those of earlier requests.
fn score_waiting_words(sources: &Sources, scores: &mut [f32]) -> bool {
    let Sources { index, moment, .. } = *sources;
    let called = || moment.in_turn().iter().rev().take(8).filter_map(|call| call.tool);
    let (mut weight, mut any) = (1.0, false);
    for (at, word) in moment.words.iter().enumerate() {
        let Some(term) = word.term else { continue };
        let served =
            called().any(|tool| index.terms(tool).binary_search_by_key(&term, |own| own.term).is_ok());
        let share = match at < moment.current_words {
            _ if served => continue,
            true => weight,
            false if moment.is_open(word) => 0.8,
            false => continue,
        };
        if share > 0.2 {
            index.add_term(term, share * word.weight, scores);
            weight *= 0.88;
            any = true;
        }
    }
    any
}

/// Scores tools by how surely the open words led to them before.
fn score_usual_words(sources: &Sources, scores: &mut [f32]) {
    let Sources { moment, recall, binding, .. } = *sources;
    for word in moment.words.iter().filter(|word| moment.is_open(word)) {
        let row = recall.row(Context::Word(word.stem));
        if row.counts.len() > WIDEST_WORD {
            continue;
        }
        let each = 1.0 / (recall.cases_with(word.stem) + 1) as f32;
        for &(name, count) in &row.counts {
            if let Some(tool) = binding.tool(name) {
                scores[tool as usize] += (count as f32 * each).powi(2);
            }
        }
    }
}
