//! The catalog's servers, by the words of their names.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use toolcue_catalog::Tool;
use toolcue_catalog::internal::split_server;

use crate::lexicon::Term;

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
    /// `terms_of` gives the terms by which a request names a server. A server with none is left out.
    pub(crate) fn new(tools: &[Tool], terms_of: impl Fn(&str) -> Vec<Term>) -> Self {
        let mut tools_of: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
        // The names are gathered first, so that the cache misses overlap.
        let names: Vec<&str> = tools.iter().map(Tool::name).collect();
        for (at, name) in (0..).zip(names) {
            if let (Some(server), _) = split_server(name) {
                tools_of.entry(server).or_default().push(at);
            }
        }
        let mut servers = Self::default();
        for (name, tools) in tools_of {
            let terms = terms_of(name);
            if let Some(&first) = terms.first() {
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

    /// The server with the longest name that the terms of these words start with.
    pub(crate) fn named_at(&self, words: impl Iterator<Item = Option<Term>> + Clone) -> Option<usize> {
        let stands_here = |&number: &usize| {
            let terms = &self.all[number].terms;
            let typed = words.clone().take(terms.len());
            typed.eq(terms.iter().map(|&term| Some(term)))
        };
        let servers = self.by_first_term.get(&words.clone().next()??)?;
        let named = servers.iter().copied().filter(stands_here);
        named.max_by_key(|&number| self.all[number].terms.len())
    }
}
