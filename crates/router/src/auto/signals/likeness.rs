//! How does the tool's definition stand to the request, to the last tool, and to the likeliest goal?

use toolcue_bm25::internal::{Compiled, Query};

use super::{Unit, flag};
use crate::auto::candidates::kinship;
use crate::auto::scene::Scene;
use crate::binding::ToolId;

const ASKED: u8 = 1;
const IN_LAST: u8 = 2;
const IN_LAST_NAME: u8 = 4;
const IN_GOAL: u8 = 8;
const GOAL_NEEDS: u8 = 16;
const LOOKS_UP: u8 = 32;
const IDENTIFIES: u8 = 64;

pub(super) const LIKENESS: Unit = Unit {
    name: "likeness",
    columns: &[
        "last",
        "last_name",
        "last_kin",
        "called_kin",
        "feeds_on_last",
        "goal",
        "goal_kin",
        "feeds_goal",
        "name_asked",
        "description_asked",
        "parameters_asked",
        "looks_up",
        "needs_id",
        "short_name",
    ],
    measure,
    describe: |values| match values {
        [last, name, kin, ..] if last.max(*name).max(*kin) > 0.4 => {
            Some("resembles the last tool".to_owned())
        }
        _ if values[8] > 0.5 => Some("the request has most of its name".to_owned()),
        _ if values[7].max(values[6]) > 0.4 => Some("goes with the best match for the request".to_owned()),
        _ => None,
    },
};

fn measure(scene: &Scene) -> Vec<Vec<f32>> {
    let (index, moment) = (scene.sources.index, scene.sources.moment);
    let last = moment.back(0).and_then(|call| call.tool);
    let is_done = |tool: ToolId| moment.in_turn().iter().any(|call| call.tool == Some(tool));
    let waiting = scene.candidates.tools.iter().map(|&tool| (tool, scene.sources.text[tool as usize]));
    let goal = waiting
        .filter(|&(tool, score)| score > 0.0 && !is_done(tool))
        .min_by(toolcue_bm25::internal::best_first);
    let goal = goal.map(|(tool, _)| tool);

    let mut marks = vec![0_u8; index.term_count()];
    let asked = moment.words.iter().filter(|word| moment.is_open(word));
    asked.filter_map(|word| word.term).for_each(|term| marks[term as usize] |= ASKED);
    for own in last.iter().flat_map(|&tool| index.terms(tool)) {
        marks[own.term as usize] |= IN_LAST | if own.in_name() { IN_LAST_NAME } else { 0 };
    }
    for own in goal.iter().flat_map(|&tool| index.terms(tool)) {
        marks[own.term as usize] |= IN_GOAL | if own.counts[2] > 0 { GOAL_NEEDS } else { 0 };
    }
    for (words, mark) in [("search find list lookup query", LOOKS_UP), ("id token", IDENTIFIES)] {
        Query::words_of(words, index)
            .words
            .iter()
            .filter_map(|word| word.term)
            .for_each(|term| marks[term as usize] |= mark);
    }

    let name = |tool: ToolId| index.catalog().tools()[tool as usize].name();
    let [last_mass, goal_mass] =
        [last, goal].map(|tool| tool.map_or(1.0, |tool| Overlap::new(index, tool, &marks).all[0] as f32));
    let mut columns = vec![Vec::with_capacity(scene.len()); LIKENESS.columns.len()];
    for &tool in &scene.candidates.tools {
        let overlap = Overlap::new(index, tool, &marks);
        let share = |part: u32, whole: u32| part as f32 / whole.max(1) as f32;
        let cosine =
            |shared: u32, other: f32| shared as f32 / (overlap.all[0] as f32 * other).max(1.0).sqrt();
        let kin = |other: Option<ToolId>| {
            other.filter(|&other| other != tool).map_or(0.0, |other| kinship(name(tool), name(other)))
        };
        let (not_last, not_goal) = (flag(last != Some(tool)), flag(goal != Some(tool)));
        let values = [
            not_last * cosine(overlap.all[1], last_mass),
            not_last * share(overlap.name[2], overlap.name[0]),
            kin(last),
            moment.calls.iter().rev().skip(1).take(4).map(|call| kin(call.tool)).fold(0.0, f32::max),
            not_last * share(overlap.parameters[2], overlap.parameters[0]),
            not_goal * cosine(overlap.all[2], goal_mass),
            kin(goal),
            not_goal * share(overlap.name[3], overlap.name[0]),
            share(overlap.name[1], overlap.name[0]),
            share(overlap.description[1], overlap.description[0]).sqrt(),
            share(overlap.parameters[1], overlap.parameters[0]).sqrt(),
            flag(overlap.name_marks & LOOKS_UP != 0),
            flag(overlap.parameter_marks & IDENTIFIES != 0),
            2.0 / (2 + overlap.name_words) as f32,
        ];
        columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
    }
    columns
}

/// The rarity of a tool's words in each field: first of all of them, then of those with certain marks.
/// Integers, so that the sums do not depend on how terms are numbered.
#[derive(Default)]
struct Overlap {
    all: [u32; 3],
    name: [u32; 4],
    description: [u32; 2],
    parameters: [u32; 3],
    name_marks: u8,
    parameter_marks: u8,
    name_words: u32,
}

impl Overlap {
    fn new(index: &Compiled, tool: ToolId, marks: &[u8]) -> Self {
        let mut sums = Self::default();
        for own in index.terms(tool) {
            let (rarity, mark) = ((16.0 * index.idf(Some(own.term))) as u32 + 1, marks[own.term as usize]);
            let with = |wanted: u8| rarity * u32::from(mark & wanted != 0);
            let [name, description, parameters] = own.counts.map(|count| u8::from(count > 0));
            add(&mut sums.all, 1, [rarity, with(IN_LAST), with(IN_GOAL)]);
            add(&mut sums.name, name, [rarity, with(ASKED), with(IN_LAST_NAME), with(GOAL_NEEDS)]);
            add(&mut sums.description, description, [rarity, with(ASKED)]);
            add(&mut sums.parameters, parameters, [rarity, with(ASKED), with(IN_LAST)]);
            sums.name_marks |= name * mark;
            sums.parameter_marks |= parameters * mark;
            sums.name_words += u32::from(name);
        }
        sums
    }
}

fn add<const N: usize>(sums: &mut [u32; N], times: u8, values: [u32; N]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += u32::from(times) * value);
}
