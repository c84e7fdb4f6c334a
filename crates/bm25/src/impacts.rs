//! BM25F, worked out ahead of time for every pair of a term and a tool that has it.

use std::sync::{Arc, OnceLock};

use crate::lexicon::Term;
use crate::simd::{add_four_scaled, add_scaled};

/// Name, description and parameters.
pub(crate) const FIELDS: usize = 3;

/// How often one tool has one term, field by field.
#[derive(Debug, Clone, Copy)]
pub struct Occurrence {
    pub term: Term,
    pub counts: [u8; FIELDS],
    /// Whether it is a word of the name apart from the server.
    pub(crate) own_name: bool,
}

impl Occurrence {
    pub fn in_name(&self) -> bool {
        self.counts[0] > 0
    }

    pub fn in_description(&self) -> bool {
        self.counts[1] > 0
    }

    pub fn in_parameters(&self) -> bool {
        self.counts[2] > 0
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Bm25Params {
    pub(crate) k1: f32,
    pub(crate) b: f32,
    pub(crate) field_weights: [f32; FIELDS],
    /// The most that the parameters add to a word's frequency. A large request body repeats its subject many times,
    /// but that does not make the tool more relevant.
    pub(crate) max_from_parameters: f32,
    /// A bonus shared among the words of a name, so that a word counts for more in a short one.
    pub(crate) name_share: f32,
    /// A word of a name counts for at least this share of its idf among names. A word that most tools take as a
    /// parameter has no idf to speak of, and would not find the one tool that is named for it.
    pub(crate) name_idf_floor: f32,
}

impl Bm25Params {
    pub(crate) const TUNED: Self = Self {
        k1: 1.5,
        b: 0.6,
        field_weights: [2.0, 1.0, 0.6],
        max_from_parameters: 1.5,
        name_share: 1.0,
        name_idf_floor: 0.5,
    };
}

/// A term that occurs in at least 1/N of the tools also gets a dense row of scores, which is faster to add.
const DENSE_FROM_ONE_IN: usize = 12;

#[derive(Debug)]
pub(crate) struct Impacts {
    /// Where each term's postings begin in `tools` and `values`.
    starts: Vec<u32>,
    tools: Vec<u32>,
    values: Vec<f32>,
    /// The dense rows of the common terms. Each is filled on first use.
    dense: hashbrown::HashMap<Term, OnceLock<Box<[f32]>>>,
    idfs: Vec<f32>,
    tool_count: usize,
}

impl Impacts {
    pub(crate) fn compile(rows: &[Arc<[Occurrence]>], term_count: usize, formula: Bm25Params) -> Self {
        let mut starts = vec![0; term_count + 1];
        let mut lengths = vec![[0_u32; FIELDS]; rows.len()];
        let mut names_with = vec![0; term_count];
        let mut total_lengths = [0_u64; FIELDS];
        for (row, length) in rows.iter().zip(&mut lengths) {
            for occurrence in row.iter() {
                starts[occurrence.term as usize + 1] += 1;
                names_with[occurrence.term as usize] += usize::from(occurrence.in_name());
                (0..FIELDS).for_each(|field| length[field] += u32::from(occurrence.counts[field]));
            }
            (0..FIELDS).for_each(|field| total_lengths[field] += u64::from(length[field]));
        }
        let unseen = idf(0, rows.len());
        let rare = idf(1, rows.len());
        let idfs = starts[1..].iter().map(|&tools| match tools {
            0 => unseen,
            1 => rare,
            _ => idf(tools as usize, rows.len()),
        });
        let idfs: Vec<f32> = idfs.collect();
        (0..term_count).for_each(|term| starts[term + 1] += starts[term]);

        let postings = starts[term_count] as usize;
        let (mut tools, mut values) = (vec![0; postings], vec![0.0; postings]);
        let mut next = starts.clone();
        let mean_lengths = total_lengths.map(|total| total.max(1) as f32 / rows.len().max(1) as f32);
        for (tool, (row, length)) in rows.iter().zip(&lengths).enumerate() {
            let weights: [f32; FIELDS] = std::array::from_fn(|field| {
                let relative_length = length[field] as f32 / mean_lengths[field];
                formula.field_weights[field] / (1.0 - formula.b + formula.b * relative_length)
            });
            let name_bonus = formula.name_share / length[0].max(1) as f32;
            for occurrence in row.iter() {
                let [name, description, parameters] =
                    std::array::from_fn(|at| weights[at] * f32::from(occurrence.counts[at]));
                let count = name + description + parameters.min(formula.max_from_parameters);
                let saturated = count * (formula.k1 + 1.0) / (count + formula.k1);
                let (mut rarity, mut bonus) = (idfs[occurrence.term as usize], 0.0);
                if occurrence.in_name() {
                    let among_names = idf(names_with[occurrence.term as usize], rows.len());
                    (rarity, bonus) = (rarity.max(formula.name_idf_floor * among_names), name_bonus);
                }
                let slot = &mut next[occurrence.term as usize];
                tools[*slot as usize] = tool as u32;
                values[*slot as usize] = rarity * (saturated + bonus);
                *slot += 1;
            }
        }
        Self::new(starts, (tools, values), idfs, rows.len())
    }

    /// The impacts of term 0 alone, given its score in every tool.
    pub(crate) fn of_one_term(scores: &[f32]) -> Self {
        let postings = (0..)
            .zip(scores.iter().copied())
            .filter(|&(_, score)| score > 0.0);
        let (tools, values): (Vec<u32>, Vec<f32>) = postings.unzip();
        let (starts, idfs) = (vec![0, tools.len() as u32], vec![idf(tools.len(), scores.len())]);
        Self::new(starts, (tools, values), idfs, scores.len())
    }

    fn new(
        starts: Vec<u32>,
        (tools, values): (Vec<u32>, Vec<f32>),
        idfs: Vec<f32>,
        tool_count: usize,
    ) -> Self {
        let term_count = idfs.len();
        let mut impacts = Self {
            starts,
            tools,
            values,
            dense: Default::default(),
            idfs,
            tool_count,
        };
        let common = (0..term_count as Term).filter(|&term| impacts.is_common(term));
        impacts.dense = common.map(|term| (term, OnceLock::new())).collect();
        impacts
    }

    /// The tools that have the term, in order, and what it scores in each.
    pub(crate) fn postings(&self, term: Term) -> (&[u32], &[f32]) {
        let range = self.starts[term as usize] as usize..self.starts[term as usize + 1] as usize;
        (&self.tools[range.clone()], &self.values[range])
    }

    pub(crate) fn score_of(&self, term: Term, tool: u32) -> Option<f32> {
        let (tools, values) = self.postings(term);
        Some(values[tools.binary_search(&tool).ok()?])
    }

    fn is_common(&self, term: Term) -> bool {
        self.postings(term).0.len() > (self.tool_count / DENSE_FROM_ONE_IN).max(64)
    }

    pub(crate) fn add(&self, term: Term, weight: f32, scores: &mut [f32]) {
        if self.is_common(term) {
            add_scaled(scores, self.dense_row(term), weight);
        } else {
            self.add_sparse(term, weight, scores);
        }
    }

    /// Adds the weighted scores of the terms. Dense rows are added four at a time, so that their memory loads
    /// overlap.
    pub(crate) fn add_all<'a>(terms: impl Iterator<Item = ((&'a Self, Term), f32)>, scores: &mut [f32]) {
        let mut rows = Vec::with_capacity(16);
        for ((impacts, term), weight) in terms {
            if impacts.is_common(term) {
                rows.push((impacts.dense_row(term), weight))
            } else {
                impacts.add_sparse(term, weight, scores)
            }
        }
        let (fours, rest) = rows.as_chunks();
        fours.iter().for_each(|&four| add_four_scaled(scores, four));
        rest.iter()
            .for_each(|&(row, weight)| add_scaled(scores, row, weight));
    }

    #[inline]
    pub(crate) fn idf(&self, term: Term) -> f32 {
        self.idfs[term as usize]
    }

    pub(crate) fn gather(&self, term: Term, tools: &[u32], slots: &[u16], row: &mut [f32]) {
        if self.is_common(term) {
            let dense = self.dense_row(term);
            return row
                .iter_mut()
                .zip(tools)
                .for_each(|(value, &tool)| *value = dense[tool as usize]);
        }
        let (holders, values) = self.postings(term);
        for (&tool, &value) in holders.iter().zip(values) {
            if let Some(place) = row.get_mut(usize::from(slots[tool as usize])) {
                *place = value;
            }
        }
    }

    fn dense_row(&self, term: Term) -> &[f32] {
        self.dense[&term].get_or_init(|| {
            let mut row = vec![0.0; self.tool_count];
            self.add_sparse(term, 1.0, &mut row);
            row.into()
        })
    }

    fn add_sparse(&self, term: Term, weight: f32, scores: &mut [f32]) {
        let (tools, values) = self.postings(term);
        tools
            .iter()
            .zip(values)
            .for_each(|(&tool, value)| scores[tool as usize] += weight * value);
    }
}

/// Lucene's form, which stays above zero for a word that every tool has.
pub(crate) fn idf(with_term: usize, tools: usize) -> f32 {
    (1.0 + (tools.saturating_sub(with_term) as f32 + 0.5) / (with_term as f32 + 0.5)).ln()
}
