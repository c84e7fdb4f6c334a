//! What several feature groups look at for one step, worked out once.

use toolcue_bm25::internal::{Scored, vectorized};
use toolcue_cooccur::internal::NameId;

use super::terms::TermMatrix;
use crate::ToolId;
use crate::model::layout::Column;
use crate::model::scale::quick_ln;
use crate::rank::next_call::candidates::{Candidates, NO_SLOT};
use crate::rank::next_call::inputs::RankInputs;
use crate::stats::LeaveOutView;
use crate::stats::context::{ContextCall, SessionContext};
use crate::stats::counts::Condition;
use crate::stats::row::Row;

/// The mu of Dirichlet smoothing: how many turns of a tool it takes to trust its words as much as everyone's.
const SMOOTHING: f32 = 30.0;
/// Added to both counts in the association's denominator, so that a single co-occurrence is weak evidence.
const ASSOCIATION_PRIOR: f32 = 2.0;

pub(super) struct FeatureContext<'a> {
    pub(super) inputs: &'a RankInputs<'a>,
    pub(super) context: &'a SessionContext,
    pub(super) stats: &'a LeaveOutView<'a>,
    candidates: Candidates,
    names: CandidateNames,
    /// Each candidate's BM25 score for the current request.
    pub(super) text: Column,
    /// The number of past turns that called each candidate.
    pub(super) turns: Column,
    /// What each word scores in each candidate's definition.
    pub(super) described: TermMatrix,
    /// How closely each open word and each candidate went together in past turns.
    pub(super) learned: TermMatrix,
    /// The log of how much likelier the open words are if the candidate is called than otherwise.
    pub(super) likelihood: Column,
}

impl<'a> FeatureContext<'a> {
    /// `None` if nothing speaks for any allowed tool.
    pub(super) fn new(inputs: &'a RankInputs<'a>) -> Option<Self> {
        let (context, stats) = (&inputs.context, inputs.stats);
        let candidates = Candidates::gather(inputs);
        if !candidates.tools.iter().any(|&tool| inputs.admits(tool)) {
            return None;
        }
        let names = CandidateNames::new(&candidates.tools, inputs);
        let text = candidates
            .tools
            .iter()
            .map(|&tool| inputs.step.text[tool as usize])
            .collect();
        let mut turns = vec![0.0; candidates.tools.len()];
        names.write_counts(stats.row(Condition::Turn), &mut turns);
        let described = described_words(inputs, &candidates);
        let (learned, likelihood) = learned_words(inputs, &names, &turns);
        Some(Self {
            inputs,
            context,
            stats,
            candidates,
            names,
            text,
            turns,
            described,
            learned,
            likelihood,
        })
    }

    pub(super) fn tools(&self) -> &[ToolId] {
        &self.candidates.tools
    }

    pub(super) fn zeros(&self) -> Column {
        vec![0.0; self.tools().len()]
    }

    /// The BM25 score of a word so rare that only one tool has it.
    pub(super) fn rare_word_score(&self) -> f32 {
        self.inputs.step.index.idf(None)
    }

    /// A candidate's name in the history.
    pub(super) fn name(&self, slot: usize) -> Option<NameId> {
        self.names.names[slot]
    }

    pub(super) fn slot_of_name(&self, name: NameId) -> Option<usize> {
        let slot = *self.names.slots.get(name as usize)?;
        (slot != NO_SLOT).then_some(usize::from(slot))
    }

    pub(super) fn slot_of(&self, tool: ToolId) -> Option<usize> {
        self.candidates.slot(tool)
    }

    /// The candidates' values in a list that has one for every tool.
    pub(super) fn of_candidates(&self, values: &[f32]) -> Column {
        self.tools().iter().map(|&tool| values[tool as usize]).collect()
    }

    pub(super) fn slot_of_call(&self, call: &ContextCall) -> Option<usize> {
        self.candidates.slot(call.tool?)
    }

    /// The slots of those calls that are candidates, in order.
    pub(super) fn slots_of<'c>(&'c self, calls: &'c [ContextCall]) -> impl Iterator<Item = usize> + 'c {
        calls.iter().filter_map(|call| self.slot_of_call(call))
    }

    /// Each candidate's count under a condition, and that of all tools. Zeros if there is no condition.
    pub(super) fn counts(&self, condition: Option<Condition>) -> (Column, f32) {
        let mut counts = self.zeros();
        let Some(condition) = condition else {
            return (counts, 0.0);
        };
        let row = self.stats.row(condition);
        self.names.write_counts(row, &mut counts);
        (counts, row.total() as f32)
    }

    /// `count / (total + 1)`: a share that shrinks toward zero where there is little to go on.
    pub(super) fn shares(&self, condition: Option<Condition>) -> Column {
        let (mut counts, total) = self.counts(condition);
        for count in &mut counts {
            *count /= total + 1.0;
        }
        counts
    }

    /// The candidates' values in a list that may leave some out.
    pub(super) fn column_of(&self, scored: &[Scored]) -> Column {
        let mut values = self.zeros();
        for &(tool, value) in scored {
            if let Some(slot) = self.candidates.slot(tool) {
                values[slot] = value;
            }
        }
        values
    }
}

/// The candidates as the history knows them.
struct CandidateNames {
    names: Vec<Option<NameId>>,
    /// The place among the candidates of each name in the history, or [`NO_SLOT`].
    slots: Vec<u16>,
}

impl CandidateNames {
    fn new(tools: &[ToolId], inputs: &RankInputs) -> Self {
        let name_map = inputs.step.name_map;
        let names: Vec<_> = tools.iter().map(|&tool| name_map.first_name(tool)).collect();
        let mut slots = vec![NO_SLOT; name_map.len()];
        for (slot, name) in (0..).zip(&names) {
            if let Some(name) = name {
                slots[*name as usize] = slot;
            }
        }
        Self { names, slots }
    }

    /// Writes each candidate's count into a column of zeros.
    fn write_counts(&self, row: Row, counts: &mut [f32]) {
        row.gather(&self.names, &self.slots, counts);
    }
}

fn described_words(inputs: &RankInputs, candidates: &Candidates) -> TermMatrix {
    let words = &inputs.context.words;
    TermMatrix::new(words.len(), candidates.tools.len(), |at, row| {
        let Some(term) = words[at].scored_by else { return };
        inputs
            .step
            .index
            .gather(term, &candidates.tools, &candidates.slots, row);
        for value in row {
            *value *= words[at].weight;
        }
    })
}

/// Each open word's association with each candidate, and each candidate's query likelihood. Both come
/// from how often the word and the tool met in a turn, so one pass gives the two.
fn learned_words(inputs: &RankInputs, names: &CandidateNames, turns: &[f32]) -> (TermMatrix, Column) {
    let (context, stats) = (&inputs.context, inputs.stats);
    let requests = stats.requests() as f32;
    let mut likelihood = QueryLikelihood::new(turns.len());
    let mut known_words = inputs
        .open_words
        .iter()
        .filter(|word| word.requests > 0)
        .peekable();
    let learned = TermMatrix::new(context.words.len(), turns.len(), |at, row| {
        let Some(word) = known_words.next_if(|word| word.at == at) else {
            return;
        };
        let with_word = word.requests as f32;
        names.write_counts(word.tools, row);
        likelihood.add_word(row, SMOOTHING * (with_word + 1.0) / requests);
        vectorized(
            #[inline(always)]
            || {
                for (value, &with_tool) in row.iter_mut().zip(turns) {
                    *value = association(*value, with_word, with_tool, requests);
                }
            },
        );
    });
    (learned, likelihood.finish(turns))
}

/// Like the phi coefficient: the co-occurrences beyond chance, over the geometric mean of the two counts.
#[inline(always)]
fn association(together: f32, with_word: f32, with_tool: f32, requests: f32) -> f32 {
    let beyond_chance = (together - with_tool * with_word / requests).max(0.0);
    beyond_chance / ((with_word + ASSOCIATION_PRIOR) * (with_tool + ASSOCIATION_PRIOR)).sqrt()
}

/// Query likelihood with Dirichlet smoothing, where a tool's document is its past requests:
/// the sum over words of `ln(1 + count / (mu * P(word))) - ln(1 + turns / mu)`.
struct QueryLikelihood {
    sums: Column,
    words: f32,
}

impl QueryLikelihood {
    fn new(candidates: usize) -> Self {
        Self {
            sums: vec![0.0; candidates],
            words: 0.0,
        }
    }

    /// `prior_count` is `mu * P(word)`.
    fn add_word(&mut self, counts: &[f32], prior_count: f32) {
        self.words += 1.0;
        let each = prior_count.recip();
        vectorized(
            #[inline(always)]
            || {
                for (sum, &count) in self.sums.iter_mut().zip(counts) {
                    *sum += quick_ln(1.0 + count * each);
                }
            },
        );
    }

    fn finish(mut self, turns: &[f32]) -> Column {
        for (sum, turns) in self.sums.iter_mut().zip(turns) {
            *sum -= self.words * quick_ln(1.0 + turns / SMOOTHING);
        }
        self.sums
    }
}
