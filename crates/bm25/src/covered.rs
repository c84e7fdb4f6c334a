//! Tools whose whole name is in the request. BM25 alone lets `event_reminders_create` beat
//! `events_create` on "create an event", since it never asks what the request leaves out.

use std::sync::Arc;

use toolcue_catalog::Tool;
use toolcue_catalog::internal::split_server;

use crate::impacts::Occurrence;
use crate::lexicon::{Lexicon, Term};
use crate::tokenizer::{for_each_word, normalized};

/// Marks the words of the tool's own name, apart from its server's and light ones such as `get`.
pub(crate) fn mark_own_name(tool: &Tool, lexicon: &Lexicon, row: &mut [Occurrence]) {
    let mut end = 0;
    for_each_word(&normalized(split_server(tool.name()).1), |word, span| {
        // Skips the joined form of `createEvent`, which comes after its parts.
        if span.start >= std::mem::replace(&mut end, span.end)
            && let Some(term) = lexicon
                .look_up(word)
                .filter(|entry| !entry.light)
                .and_then(|entry| entry.term)
            && let Ok(at) = row.binary_search_by_key(&term, |own| own.term)
        {
            row[at].own_name = true;
        }
    });
}

/// Longer names are not indexed here, because a request seldom has every word of one.
const LONGEST_NAME: usize = 6;

/// Each name is filed under its rarest word, so a request has few to check.
#[derive(Debug)]
pub(crate) struct Covers {
    /// Where each term's names begin.
    starts: Vec<u32>,
    names: Vec<Name>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Name {
    tool: u32,
    length: u32,
    /// The name's terms, the rarest first. The rarest is repeated to fill the places past `length`.
    terms: [Term; LONGEST_NAME],
}

impl Covers {
    pub(crate) fn new(
        rows: &[Arc<[Occurrence]>],
        term_count: usize,
        tools_with: impl Fn(Term) -> usize,
    ) -> Self {
        let name = |(tool, row): (u32, &Arc<[Occurrence]>)| {
            let mut name = Name {
                tool,
                ..Name::default()
            };
            for own in row.iter().filter(|own| own.own_name) {
                *name.terms.get_mut(name.length as usize)? = own.term;
                name.length += 1;
            }
            name.terms[..name.length as usize].sort_unstable_by_key(|&term| tools_with(term));
            let rarest = name.terms[0];
            name.terms[name.length as usize..].fill(rarest);
            (name.length > 0).then_some(name)
        };
        let unsorted: Vec<Name> = (0..).zip(rows).filter_map(name).collect();
        let mut starts = vec![0; term_count + 1];
        unsorted
            .iter()
            .for_each(|name| starts[name.terms[0] as usize] += 1);
        (0..term_count).for_each(|term| starts[term + 1] += starts[term]);
        let mut names = vec![Name::default(); unsorted.len()];
        for name in unsorted {
            let place = &mut starts[name.terms[0] as usize];
            *place -= 1;
            names[*place as usize] = name;
        }
        Self { starts, names }
    }

    /// Calls `found` with each tool whose name is covered, and the number of words in that name.
    pub(crate) fn for_each(
        &self,
        terms: impl Iterator<Item = Term> + Clone,
        mut found: impl FnMut(u32, usize),
    ) {
        let asked = || terms.clone();
        let mut bits = vec![0_u64; self.starts.len().div_ceil(64)];
        asked().for_each(|term| bits[term as usize / 64] |= 1 << (term % 64));
        let is_asked = |&term: &Term| bits[term as usize / 64] >> (term % 64) & 1 == 1;
        for term in asked().map(|term| term as usize) {
            for name in &self.names[self.starts[term] as usize..self.starts[term + 1] as usize] {
                if name.terms[1..].iter().all(is_asked) {
                    found(name.tool, name.length as usize);
                }
            }
        }
    }
}
