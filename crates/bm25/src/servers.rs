//! The catalog's servers, by the words of their names.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use toolcue_catalog::Tool;
use toolcue_catalog::internal::split_server;

use crate::lexicon::Term;

/// The terms of each server's name, filed under the first of them.
#[derive(Debug, Default)]
pub(crate) struct Servers(HashMap<Term, Vec<Vec<Term>>>);

impl Servers {
    /// `terms_of` gives the terms by which a request names a server. A server with none is left out.
    pub(crate) fn new(tools: &[Tool], terms_of: impl Fn(&str) -> Vec<Term>) -> Self {
        let names: BTreeSet<&str> = tools
            .iter()
            .filter_map(|tool| split_server(tool.name()).0)
            .collect();
        let mut servers = Self::default();
        for terms in names.into_iter().map(terms_of) {
            if let Some(&first) = terms.first() {
                servers.0.entry(first).or_default().push(terms);
            }
        }
        servers
    }

    /// The length of the longest server's name that these terms start with.
    pub(crate) fn name_length(&self, words: impl Iterator<Item = Option<Term>> + Clone) -> Option<usize> {
        let stands_here =
            |name: &&Vec<Term>| words.clone().take(name.len()).eq(name.iter().copied().map(Some));
        let names = self.0.get(&words.clone().next()??)?;
        names.iter().filter(stands_here).map(Vec::len).max()
    }
}
