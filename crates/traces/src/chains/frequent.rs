//! Frequent sequences, found by sorting the places of a sequence by the step that comes next.
//!
//! One array of places is sorted in place, a slice at a time, so memory does not grow with the number of
//! distinct sequences.

use std::cmp::Reverse;

use super::steps::{Steps, Symbol, WALL, repeats};
use super::{Chain, MAX_TOOLS};

/// A sequence is a fragment if one that is a step longer holds this share of its occurrences.
const FRAGMENT_SHARE: f64 = 0.8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    /// The step after the sequence that starts here.
    next: Symbol,
    start: u32,
}

struct Search<'a> {
    steps: &'a Steps,
    min_count: u64,
    top: usize,
    best: Vec<Chain>,
    /// What a chain must save to be among the best.
    least_saving: u64,
}

pub(super) fn chains(steps: &Steps, min_count: u64, top: usize) -> Vec<Chain> {
    let starts = (0..=u32::MAX)
        .zip(&steps.symbols)
        .filter(|&(_, &symbol)| symbol != WALL);
    let mut places: Vec<Place> = starts.map(|(start, &next)| Place { next, start }).collect();
    places.sort_unstable();
    let mut search = Search {
        steps,
        min_count,
        top,
        best: Vec::new(),
        least_saving: 0,
    };
    for same_first in places.chunk_by_mut(|a, b| a.next == b.next) {
        search.visit(same_first, 1, same_first.len());
    }
    search.trim();
    search.best
}

impl Search<'_> {
    /// `places` are, in rising order, all the occurrences of one sequence of `length` steps.
    fn visit(&mut self, places: &mut [Place], length: usize, first_step_count: usize) {
        let count = places.len() as u64;
        if count < self.min_count || count * (MAX_TOOLS as u64 - 1) < self.least_saving {
            return;
        }
        let steps = self.steps;
        let sequence = &steps.symbols[places[0].start as usize..][..length];
        let width = |symbol| steps.tools(symbol).count();
        let tools: usize = sequence.iter().copied().map(width).sum();
        if tools > MAX_TOOLS {
            return;
        }
        places
            .iter_mut()
            .for_each(|place| place.next = steps.symbols[place.start as usize + length]);
        if length > 1 && !repeats(sequence) && count * (length as u64 - 1) >= self.least_saving {
            let before = self.dominant(places.iter().map(|place| steps.symbols[place.start as usize - 1]));
            let after = self.dominant(places.iter().map(|place| place.next));
            // A flow that is too long to list is shown by its start alone, so only `after` must fit.
            let is_fragment = before.is_some_and(|before| !repeats(&[&[before], sequence].concat()))
                || after.is_some_and(|after| {
                    tools + width(after) <= MAX_TOOLS && !repeats(&[sequence, &[after]].concat())
                });
            if !is_fragment {
                self.offer(sequence, places, first_step_count);
            }
        }
        if tools < MAX_TOOLS {
            places.sort_unstable();
            for longer in places
                .chunk_by_mut(|a, b| a.next == b.next)
                .filter(|longer| longer[0].next != WALL)
            {
                self.visit(longer, length + 1, first_step_count);
            }
        }
    }

    /// The step that nearly all of these neighbours share, if there is one. It is found by Boyer and Moore's
    /// majority vote.
    fn dominant(&self, neighbours: impl ExactSizeIterator<Item = Symbol> + Clone) -> Option<Symbol> {
        let (leader, _) = neighbours
            .clone()
            .fold((WALL, 0usize), |(leader, lead), symbol| match lead {
                0 => (symbol, 1),
                _ if symbol == leader => (leader, lead + 1),
                _ => (leader, lead - 1),
            });
        let (all, votes) = (
            neighbours.len(),
            neighbours.filter(|&symbol| symbol == leader).count(),
        );
        let dominates = votes as u64 >= self.min_count && votes as f64 >= FRAGMENT_SHARE * all as f64;
        (dominates && leader != WALL).then_some(leader)
    }

    fn offer(&mut self, sequence: &[Symbol], places: &[Place], first_step_count: usize) {
        let (mut sessions, mut successes, mut apart) = (0, 0, 0);
        let (mut last_session, mut free_from) = (None, 0);
        for start in places.iter().map(|place| place.start as usize) {
            let (session, end) = (Some(self.steps.session(start)), start + sequence.len());
            sessions += u64::from(std::mem::replace(&mut last_session, session) != session);
            successes += u64::from(!(start..end).any(|at| self.steps.failed(at)));
            if start >= free_from {
                (apart, free_from) = (apart + 1, end);
            }
        }
        let (tools, steps) = self.steps.spelt(sequence);
        self.best.push(Chain {
            tools,
            steps,
            count: places.len() as u64,
            sessions,
            determinism: places.len() as f64 / first_step_count as f64,
            success_rate: successes as f64 / places.len() as f64,
            round_trips_saved: apart * (sequence.len() as u64 - 1),
        });
        if self.best.len() / 2 > self.top {
            self.trim();
            self.least_saving = self.best.last().map_or(u64::MAX, |chain| chain.round_trips_saved);
        }
    }

    fn trim(&mut self) {
        let rank = |chain: &Chain| Reverse((chain.round_trips_saved, chain.sessions));
        self.best
            .sort_by(|a, b| (rank(a), &a.tools, &a.steps).cmp(&(rank(b), &b.tools, &b.steps)));
        self.best.truncate(self.top);
    }
}
