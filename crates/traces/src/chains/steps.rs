//! The whole history as one row of numbered steps, eight bytes each.

use hashbrown::HashMap;
use toolcue_cooccur::{Call, Link, Transcript, Turn};

use super::MAX_TOOLS;
use crate::names::Names;

/// Stands for a step's tools: the number of a lone tool, or [`GROUP`] plus the number of a group.
pub(super) type Symbol = u32;
/// Stands where no chain can pass: between sessions, at gaps, and for steps too wide for a chain.
pub(super) const WALL: Symbol = Symbol::MAX;
const GROUP: Symbol = 1 << 31;
const FAILED: u32 = 1 << 31;

/// Tools that were called together, sorted by name and padded with [`WALL`].
type Group = [u32; MAX_TOOLS - 1];

#[derive(Default)]
pub(super) struct Steps {
    /// Starts and ends with a wall, so that a step always has neighbours.
    pub(super) symbols: Vec<Symbol>,
    /// The session's number, plus [`FAILED`] if a call of the step failed.
    marks: Vec<u32>,
    sessions: u32,
    names: Names,
    numbers: HashMap<Group, Symbol>,
    groups: Vec<Group>,
}

impl Steps {
    pub(super) fn add(&mut self, session: &Transcript) {
        self.sessions = (self.sessions + 1) % FAILED;
        for (number, step) in session.turns.iter().flat_map(Turn::steps).enumerate() {
            if number == 0 || step[0].link == Link::AfterGap {
                self.push(WALL, false);
            }
            let symbol = self.symbol(step);
            self.push(symbol, !step.iter().all(Call::succeeded));
        }
    }

    pub(super) fn seal(&mut self) {
        self.push(WALL, false);
        self.numbers = HashMap::new();
    }

    fn push(&mut self, symbol: Symbol, failed: bool) {
        self.symbols.push(symbol);
        self.marks.push(self.sessions | if failed { FAILED } else { 0 });
    }

    fn symbol(&mut self, step: &[Call]) -> Symbol {
        if let [call] = step {
            return self.names.number(&call.tool);
        }
        let mut group: Group = [WALL; _];
        let Some(tools) = group.get_mut(..step.len()) else {
            return WALL;
        };
        tools
            .iter_mut()
            .zip(step)
            .for_each(|(tool, call)| *tool = self.names.number(&call.tool));
        tools.sort_unstable_by_key(|&tool| self.names.name(tool));
        *self.numbers.entry(group).or_insert_with(|| {
            self.groups.push(group);
            GROUP + (self.groups.len() - 1) as Symbol
        })
    }

    pub(super) fn session(&self, at: usize) -> u32 {
        self.marks[at] & !FAILED
    }

    pub(super) fn failed(&self, at: usize) -> bool {
        self.marks[at] & FAILED != 0
    }

    /// The names of a step's tools. A wall has none.
    pub(super) fn tools(&self, symbol: Symbol) -> impl Iterator<Item = &str> {
        let group = symbol
            .checked_sub(GROUP)
            .and_then(|number| self.groups.get(number as usize));
        let tools = group
            .into_iter()
            .flatten()
            .copied()
            .chain((symbol < GROUP).then_some(symbol));
        tools
            .filter(|&tool| tool != WALL)
            .map(|tool| self.names.name(tool))
    }

    /// The tools of a sequence, and the step of each.
    pub(super) fn spelt(&self, symbols: &[Symbol]) -> (Vec<String>, Vec<usize>) {
        let steps = symbols.iter().enumerate();
        steps
            .flat_map(|(step, &symbol)| self.tools(symbol).map(move |tool| (tool.to_owned(), step)))
            .unzip()
    }
}

/// Whether a sequence is two or more laps of a shorter one.
pub(super) fn repeats(symbols: &[Symbol]) -> bool {
    (1..=symbols.len() / 2).any(|period| symbols[period..] == symbols[..symbols.len() - period])
}
