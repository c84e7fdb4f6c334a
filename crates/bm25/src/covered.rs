//! Tools whose whole name is in the request. BM25 alone lets `event_reminders_create` beat
//! `events_create` on "create an event", since it never asks what the request leaves out.

use std::sync::Arc;

use toolcue_catalog::Tool;
use toolcue_catalog::internal::split_server;

use crate::impacts::Occurrence;
use crate::lexicon::{Lexicon, Term};
use crate::query::Word;
use crate::tokenizer::{for_each_word, normalized};

/// Marks the words of the tool's own name, apart from its server's and light ones such as `get`.
pub(crate) fn mark_own_name(tool: &Tool, lexicon: &Lexicon, row: &mut [Occurrence]) {
    let mut end = 0;
    for_each_word(&normalized(split_server(tool.name()).1), |word, span| {
        // Skips the joined form of `createEvent`, which comes after its parts.
        if span.start >= std::mem::replace(&mut end, span.end)
            && let Some(term) =
                lexicon.look_up(word).filter(|entry| !entry.light).and_then(|entry| entry.term)
            && let Ok(at) = row.binary_search_by_key(&term, |own| own.term)
        {
            row[at].own_name = true;
        }
    });
}

/// Each name is filed under its rarest word, so a request has few to check.
#[derive(Debug)]
pub(crate) struct Covers {
    /// For each term, its first name in `names`, or past the end.
    first: Vec<u32>,
    names: Vec<Name>,
    terms: Vec<Term>,
}

#[derive(Debug)]
struct Name {
    tool: u32,
    terms: std::ops::Range<u32>,
    next: u32,
}

impl Covers {
    pub(crate) fn new(
        rows: &[Arc<[Occurrence]>],
        term_count: usize,
        tools_with: impl Fn(Term) -> usize,
    ) -> Self {
        let mut covers = Self { first: vec![u32::MAX; term_count], names: Vec::new(), terms: Vec::new() };
        for (tool, row) in (0..).zip(rows) {
            let start = covers.terms.len();
            covers.terms.extend(row.iter().filter(|own| own.own_name).map(|own| own.term));
            let Some(&rarest) = covers.terms[start..].iter().min_by_key(|&&term| tools_with(term)) else {
                continue;
            };
            let next = std::mem::replace(&mut covers.first[rarest as usize], covers.names.len() as u32);
            covers.names.push(Name { tool, terms: start as u32..covers.terms.len() as u32, next });
        }
        covers
    }

    /// Calls `found` with each tool whose name is covered, and the number of words in that name.
    pub(crate) fn for_each(&self, words: &[Word], mut found: impl FnMut(u32, usize)) {
        let asked: Vec<Term> = words.iter().filter_map(|word| word.term).collect();
        for &term in &asked {
            let mut at = self.first[term as usize];
            while let Some(name) = self.names.get(at as usize) {
                let terms = &self.terms[name.terms.start as usize..name.terms.end as usize];
                if terms.iter().all(|own| *own == term || asked.contains(own)) {
                    found(name.tool, terms.len());
                }
                at = name.next;
            }
        }
    }
}
