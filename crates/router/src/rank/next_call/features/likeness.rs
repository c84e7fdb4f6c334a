//! How does the tool's definition stand to the request, to the last tool, and to the likeliest goal?
//!
//! The goal is the best text match that this turn has not called yet. Words count by their rarity.

use toolcue_bm25::internal::{DocStats, IndexSnapshot, Occurrence, best_first};

use super::shared::FeatureContext;
use crate::ToolId;
use crate::model::layout::{Column, Describe, feature_group};
use crate::model::scale::flag;

// What is known of a term, as bits.
const ASKED: u8 = 1;
const IN_LAST: u8 = 2;
const IN_LAST_NAME: u8 = 4;
const IN_GOAL: u8 = 8;
const IN_GOAL_PARAMETERS: u8 = 16;
const LOOKS_UP: u8 = 32;
const IDENTIFIES: u8 = 64;

/// How many calls before the last one are compared by name.
const EARLIER_CALLS: usize = 4;

feature_group! {
    Likeness as "likeness" {
        /// The cosine between its words and the last tool's.
        last,
        /// The share of its name that the last tool's name has.
        last_name,
        /// How long a prefix its name shares with the last tool's.
        last_prefix,
        /// The best such prefix match with the few calls before the last.
        called_prefix,
        /// The share of its parameters' words that the last tool has.
        feeds_on_last,
        /// The cosine between its words and the goal's.
        goal,
        /// How long a prefix its name shares with the goal's.
        goal_prefix,
        /// The share of its name that the goal's parameters have.
        feeds_goal,
        /// The share of its name that the request has.
        name_asked,
        /// The square root of the share of its description that the request has.
        description_asked,
        /// The square root of the share of its parameters' words that the request has.
        parameters_asked,
        /// Whether its name says that it looks something up.
        looks_up,
        /// Whether it takes an identifier, which an earlier call may have to fetch.
        needs_id,
        /// Higher for a name of fewer words.
        short_name,
        /// Whether it is destructive or deprecated. Such a tool is seldom meant unless it is asked for.
        discouraged,
    }
}

impl Likeness {
    pub(super) fn measure(shared: &FeatureContext) -> Self {
        let (index, context) = (shared.inputs.step.index, shared.context);
        let (last, goal) = (context.last_tool(), goal(shared));
        let marks = mark_terms(shared, last, goal);
        let overlaps = overlaps(index, shared.tools(), &marks);
        let prefixes = |other: Option<ToolId>| match other.map(|tool| index.doc_stats(tool)) {
            Some(stats) => column(&overlaps, other, |tool| tool.stats.prefix_similarity(stats)),
            None => shared.zeros(),
        };
        let mut called_prefix = shared.zeros();
        for call in context.calls.iter().rev().skip(1).take(EARLIER_CALLS) {
            for (best, prefix) in called_prefix.iter_mut().zip(prefixes(call.tool)) {
                *best = best.max(prefix);
            }
        }
        let rarity = |tool: Option<ToolId>| tool.map_or(1, |tool| index.doc_stats(tool).rarity);
        let (last_rarity, goal_rarity) = (rarity(last), rarity(goal));
        Self {
            last: column(&overlaps, last, |tool| {
                cosine(tool.in_last, tool.stats.rarity, last_rarity)
            }),
            last_name: column(&overlaps, last, |tool| tool.name.share(tool.name_in_last_name)),
            last_prefix: prefixes(last),
            called_prefix,
            feeds_on_last: column(&overlaps, last, |tool| {
                tool.parameters.share(tool.parameters_in_last)
            }),
            goal: column(&overlaps, goal, |tool| {
                cosine(tool.in_goal, tool.stats.rarity, goal_rarity)
            }),
            goal_prefix: prefixes(goal),
            feeds_goal: column(&overlaps, goal, |tool| {
                tool.name.share(tool.name_in_goal_parameters)
            }),
            name_asked: column(&overlaps, None, |tool| tool.name.share_asked()),
            description_asked: column(&overlaps, None, |tool| tool.description.share_asked().sqrt()),
            parameters_asked: column(&overlaps, None, |tool| tool.parameters.share_asked().sqrt()),
            looks_up: column(&overlaps, None, |tool| flag(tool.name.marks & LOOKS_UP != 0)),
            needs_id: column(&overlaps, None, |tool| {
                flag(tool.parameters.marks & IDENTIFIES != 0)
            }),
            short_name: column(&overlaps, None, |tool| 2.0 / (2 + tool.stats.name_terms) as f32),
            discouraged: column(&overlaps, None, |tool| {
                flag(shared.inputs.step.profile.is_discouraged[tool.id as usize])
            }),
        }
    }
}

impl Describe for Likeness<f32> {
    fn describe(&self) -> Option<String> {
        const CLEAR: f32 = 0.4;
        let reason = if self.last.max(self.last_name).max(self.last_prefix) > CLEAR {
            "resembles the last tool"
        } else if self.name_asked > 0.5 {
            "the request has most of its name"
        } else if self.feeds_goal.max(self.goal_prefix) > CLEAR {
            "goes with the best match for the request"
        } else {
            return None;
        };
        Some(reason.to_owned())
    }
}

/// Each candidate's value. The tool `apart_from` gets zero, since a tool is no evidence for itself.
fn column(overlaps: &[Overlap], apart_from: Option<ToolId>, value: impl Fn(&Overlap) -> f32) -> Column {
    let value = |tool: &Overlap| {
        if apart_from == Some(tool.id) {
            0.0
        } else {
            value(tool)
        }
    };
    overlaps.iter().map(value).collect()
}

fn goal(shared: &FeatureContext) -> Option<ToolId> {
    let scored = shared.tools().iter().copied().zip(shared.text.iter().copied());
    let waiting = scored.filter(|&(tool, score)| score > 0.0 && !shared.context.called_in_turn(tool));
    waiting.min_by(best_first).map(|(tool, _)| tool)
}

/// The bits of every term of the catalog.
fn mark_terms(shared: &FeatureContext, last: Option<ToolId>, goal: Option<ToolId>) -> Vec<u8> {
    let index = shared.inputs.step.index;
    let mut marks = vec![0_u8; index.term_count()];
    for term in shared.context.open_words().filter_map(|word| word.term) {
        marks[term as usize] |= ASKED;
    }
    for own in last.map_or(&[][..], |tool| index.terms(tool)) {
        marks[own.term as usize] |= if own.in_name() {
            IN_LAST | IN_LAST_NAME
        } else {
            IN_LAST
        };
    }
    for own in goal.map_or(&[][..], |tool| index.terms(tool)) {
        marks[own.term as usize] |= if own.in_parameters() {
            IN_GOAL | IN_GOAL_PARAMETERS
        } else {
            IN_GOAL
        };
    }
    let profile = shared.inputs.step.profile;
    for (terms, mark) in [
        (&profile.look_up_terms, LOOKS_UP),
        (&profile.identifier_terms, IDENTIFIES),
    ] {
        for &term in terms {
            marks[term as usize] |= mark;
        }
    }
    marks
}

/// The cosine of two sets of terms, from the summed rarity of those that they share and of each set.
fn cosine(shared: u32, own: u32, other: u32) -> f32 {
    shared as f32 / (own as f32 * other as f32).max(1.0).sqrt()
}

/// The summed rarity of a tool's terms, and of those of them that have certain marks.
#[derive(Default)]
struct Overlap {
    id: ToolId,
    stats: DocStats,
    name: Field,
    description: Field,
    parameters: Field,
    in_last: u32,
    in_goal: u32,
    name_in_last_name: u32,
    name_in_goal_parameters: u32,
    parameters_in_last: u32,
}

#[derive(Default)]
struct Field {
    rarity: u32,
    asked: u32,
    /// The marks of all its terms together.
    marks: u8,
}

/// The tools' terms lie far apart in memory. Each stage is a loop of its own, so that the cache misses overlap.
fn overlaps(index: &IndexSnapshot, tools: &[ToolId], marks: &[u8]) -> Vec<Overlap> {
    let stats: Vec<DocStats> = tools.iter().map(|&tool| *index.doc_stats(tool)).collect();
    let rows: Vec<&[Occurrence]> = tools.iter().map(|&tool| index.terms(tool)).collect();
    rows.iter().for_each(|terms| prefetch(terms));
    let (mut overlaps, mut marked) = (Vec::with_capacity(tools.len()), Vec::new());
    for ((&tool, stats), terms) in tools.iter().zip(stats).zip(rows) {
        // Keeps the marked terms, with no branch for the processor to guess.
        terms.clone_into(&mut marked);
        let mut kept = 0;
        for &own in terms {
            marked[kept] = own;
            kept += usize::from(marks[own.term as usize] != 0);
        }
        overlaps.push(Overlap::new(index, tool, stats, &marked[..kept], marks));
    }
    overlaps
}

/// Reads one term of each cache line, so that the processor fetches many lines at once.
fn prefetch(terms: &[Occurrence]) {
    const CACHE_LINE: usize = 64;
    for line in terms.chunks(CACHE_LINE / size_of::<Occurrence>()) {
        std::hint::black_box(line[0]);
    }
}

impl Overlap {
    fn new(index: &IndexSnapshot, tool: ToolId, stats: DocStats, terms: &[Occurrence], marks: &[u8]) -> Self {
        let [name, description, parameters] = stats.field_rarity.map(|rarity| Field {
            rarity,
            asked: 0,
            marks: 0,
        });
        let mut sums = Self {
            id: tool,
            stats,
            name,
            description,
            parameters,
            ..Self::default()
        };
        for own in terms {
            let (rarity, marks) = (index.rarity(own.term), marks[own.term as usize]);
            // Masks in place of branches, which the processor could not predict here.
            let [in_name, in_description, in_parameters] =
                own.counts.map(|count| marks * u8::from(count > 0));
            let if_marked = |marks: u8, wanted: u8| rarity * u32::from(marks & wanted != 0);
            sums.name.asked += if_marked(in_name, ASKED);
            sums.description.asked += if_marked(in_description, ASKED);
            sums.parameters.asked += if_marked(in_parameters, ASKED);
            sums.in_last += if_marked(marks, IN_LAST);
            sums.in_goal += if_marked(marks, IN_GOAL);
            sums.name_in_last_name += if_marked(in_name, IN_LAST_NAME);
            sums.name_in_goal_parameters += if_marked(in_name, IN_GOAL_PARAMETERS);
            sums.parameters_in_last += if_marked(in_parameters, IN_LAST);
            sums.name.marks |= in_name;
            sums.parameters.marks |= in_parameters;
        }
        sums
    }
}

impl Field {
    fn share(&self, rarity: u32) -> f32 {
        rarity as f32 / self.rarity.max(1) as f32
    }

    fn share_asked(&self) -> f32 {
        self.share(self.asked)
    }
}
