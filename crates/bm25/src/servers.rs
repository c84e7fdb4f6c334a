//! The catalog's servers, by the words of their names.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use toolcue_catalog::Tool;
use toolcue_catalog::internal::split_server;

use crate::lexicon::Term;
use crate::query::{Query, Word};
use crate::snapshot::IndexSnapshot;

#[derive(Debug, Default)]
pub(crate) struct Servers {
    all: Vec<Server>,
    by_first_term: HashMap<Term, Vec<usize>>,
}

#[derive(Debug)]
pub(crate) struct Server {
    pub(crate) terms: Vec<Term>,
    pub(crate) tools: Vec<u32>,
}

impl Servers {
    pub(crate) fn new(index: &IndexSnapshot) -> Self {
        let mut tools_of: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
        // The names are gathered first, so that the waits for memory overlap.
        let names: Vec<&str> = index.catalog().tools().iter().map(Tool::name).collect();
        for (at, name) in (0..).zip(names) {
            if let (Some(server), _) = split_server(name) {
                tools_of.entry(server).or_default().push(at);
            }
        }
        let mut servers = Self::default();
        for (name, tools) in tools_of {
            let name = Query::words_of(name, index);
            let terms: Vec<Term> = name.words.iter().filter_map(|word| word.term).collect();
            // Whoever says "search" or "fetch" hardly means the server of that name.
            if let Some(&first) = terms.first()
                && !name.words.iter().all(|word| name.is_generic(word))
            {
                servers
                    .by_first_term
                    .entry(first)
                    .or_default()
                    .push(servers.all.len());
                servers.all.push(Server { terms, tools });
            }
        }
        servers
    }

    pub(crate) fn get(&self, number: usize) -> &Server {
        &self.all[number]
    }

    /// The server with the longest name that these words start with.
    pub(crate) fn named_at(&self, words: &[Word]) -> Option<usize> {
        let stands_here = |&number: &usize| {
            let terms = &self.all[number].terms;
            let typed = words.iter().map(|word| word.term).take(terms.len());
            typed.eq(terms.iter().map(|&term| Some(term)))
        };
        let servers = self.by_first_term.get(&words.first()?.term?)?;
        let named = servers.iter().copied().filter(stands_here);
        named.max_by_key(|&number| self.all[number].terms.len())
    }
}
