//! One unchanging version of the index. An edit makes a new one, so readers never wait.

use std::sync::{Arc, OnceLock};

use toolcue_catalog::internal::resolve;
use toolcue_catalog::{Catalog, Tool};

use crate::covered::Covers;
use crate::doc_stats::DocStats;
use crate::expansions::{Expansion, Expansions};
use crate::impacts::{Bm25Params, Impacts, Occurrence, idf};
use crate::lexicon::{Lexicon, Term};
use crate::named::Names;
use crate::segment;
use crate::servers::Servers;
use crate::thesaurus::Headword;

#[derive(Debug)]
pub struct IndexSnapshot {
    catalog: Catalog,
    pub(crate) lexicon: Lexicon,
    /// Each tool's terms, in the catalog's order.
    rows: Vec<Arc<[Occurrence]>>,
    impacts: Impacts,
    pub(crate) covers: Covers,
    names: OnceLock<Names>,
    doc_stats: OnceLock<Vec<DocStats>>,
    pub(crate) servers: OnceLock<Servers>,
    expansions: Expansions,
}

impl IndexSnapshot {
    pub fn new(catalog: Catalog) -> Self {
        Self::with_formula(catalog, Bm25Params::TUNED)
    }

    pub(crate) fn with_formula(catalog: Catalog, formula: Bm25Params) -> Self {
        let mut lexicon = Lexicon::new();
        let rows = segment::occurrences(catalog.tools(), &mut lexicon);
        Self::compile(catalog, lexicon, rows, formula)
    }

    fn compile(
        catalog: Catalog,
        lexicon: Lexicon,
        rows: Vec<Arc<[Occurrence]>>,
        formula: Bm25Params,
    ) -> Self {
        let impacts = Impacts::compile(&rows, lexicon.term_count(), formula);
        let covers = Covers::new(&rows, lexicon.term_count(), |term| impacts.postings(term).0.len());
        let (names, doc_stats, servers, expansions) = Default::default();
        Self {
            catalog,
            lexicon,
            rows,
            impacts,
            covers,
            names,
            doc_stats,
            servers,
            expansions,
        }
    }

    /// An index of `catalog` that scores exactly as a new one would, and analyses only the tools that
    /// this one lacks.
    pub fn for_catalog(&self, catalog: Catalog) -> Self {
        let mut old = self.catalog.tools().iter().enumerate().peekable();
        let mut old_place = |tool: &Tool| {
            while old
                .next_if(|(_, other)| *other != tool && other.name() <= tool.name())
                .is_some()
            {}
            old.next_if(|(_, other)| *other == tool).map(|(at, _)| at)
        };
        let old_places: Vec<_> = catalog.tools().iter().map(&mut old_place).collect();
        let changed = catalog
            .tools()
            .iter()
            .zip(&old_places)
            .filter(|(_, place)| place.is_none());
        let changed: Vec<Tool> = changed.map(|(tool, _)| tool.clone()).collect();
        let mut lexicon = self.lexicon.clone();
        let mut fresh = segment::occurrences(&changed, &mut lexicon).into_iter();
        let kept_rows = old_places
            .iter()
            .map(|place| place.map(|at| Arc::clone(&self.rows[at])));
        let rows = kept_rows.filter_map(|row| row.or_else(|| fresh.next())).collect();
        let mut index = Self::compile(catalog, lexicon, rows, Bm25Params::TUNED);
        index.names = self
            .names()
            .moved(self.catalog.len(), &index.catalog, &old_places)
            .into();
        index
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub fn position(&self, name: &str) -> Option<u32> {
        self.names().position(name)
    }

    /// The tool that a logged name stands for.
    pub fn resolve(&self, name: &str) -> Option<u32> {
        self.position(name)
            .or_else(|| resolve(&self.catalog, name).map(|at| at as u32))
    }

    /// The term that stands for a word and its synonyms, if a tool has any of those. Such terms are numbered
    /// after the catalog's own.
    pub(crate) fn term_with_synonyms(&self, headword: Headword) -> Option<Term> {
        let has_synonyms = self.expansion(headword).impacts.is_some();
        has_synonyms.then(|| self.term_count() as Term + Term::from(headword))
    }

    /// The [`Impacts`] that hold a term's postings, and the term's number in them.
    #[inline]
    pub(crate) fn impacts_of(&self, term: Term) -> (&Impacts, Term) {
        let headword = term.checked_sub(self.term_count() as Term);
        match headword.and_then(|word| self.expansion(word as Headword).impacts.as_ref()) {
            Some(with_synonyms) => (with_synonyms, 0),
            None => (&self.impacts, term),
        }
    }

    /// The tools that have a term, in order, and what it scores in each.
    pub fn postings(&self, term: Term) -> (&[u32], &[f32]) {
        let (impacts, term) = self.impacts_of(term);
        impacts.postings(term)
    }

    /// Adds what one term scores, times `weight`, to every tool's score.
    pub fn add_term(&self, term: Term, weight: f32, scores: &mut [f32]) {
        let (impacts, term) = self.impacts_of(term);
        impacts.add(term, weight, scores);
    }

    /// Writes what the term scores in each of `tools` into `row`. `slots` maps each tool of the catalog
    /// to its place in `tools`, or past the end.
    pub fn gather(&self, term: Term, tools: &[u32], slots: &[u16], row: &mut [f32]) {
        let (impacts, term) = self.impacts_of(term);
        impacts.gather(term, tools, slots, row);
    }

    /// What a term scores in a tool, if the tool has it.
    pub fn score_of(&self, term: Term, tool: u32) -> Option<f32> {
        let (impacts, term) = self.impacts_of(term);
        impacts.score_of(term, tool)
    }

    /// The tools whose names stand in a text, as in "use track_parcel for this".
    pub fn mentioned_in(&self, text: &str) -> Vec<u32> {
        self.names().mentioned(text)
    }

    pub fn occurrence(&self, term: Term, tool: u32) -> Option<&Occurrence> {
        let terms = self.terms(tool);
        Some(&terms[terms.binary_search_by_key(&term, |own| own.term).ok()?])
    }

    /// The tool's terms, sorted by term.
    #[inline]
    pub fn terms(&self, tool: u32) -> &[Occurrence] {
        &self.rows[tool as usize]
    }

    #[inline]
    pub fn doc_stats(&self, tool: u32) -> &DocStats {
        let doc_stats =
            |(tool, row): (&Tool, &Arc<[Occurrence]>)| DocStats::new(tool, row, |term| self.rarity(term));
        let all = || {
            self.catalog
                .tools()
                .iter()
                .zip(&self.rows)
                .map(doc_stats)
                .collect()
        };
        &self.doc_stats.get_or_init(all)[tool as usize]
    }

    /// The idf as an integer, so that sums do not depend on how terms are numbered.
    #[inline]
    pub fn rarity(&self, term: Term) -> u32 {
        (16.0 * self.impacts.idf(term)) as u32 + 1
    }

    pub fn term_count(&self) -> usize {
        self.lexicon.term_count()
    }

    pub(crate) fn tools_with(&self, term: Term) -> usize {
        self.postings(term).0.len()
    }

    #[inline]
    pub fn idf(&self, term: Option<Term>) -> f32 {
        term.map_or_else(|| idf(0, self.catalog.len()), |term| self.impacts.idf(term))
    }

    pub(crate) fn names(&self) -> &Names {
        self.names.get_or_init(|| Names::new(&self.catalog))
    }

    pub(crate) fn expansion(&self, headword: Headword) -> &Expansion {
        self.expansions.get(headword, || {
            Expansion::new(headword, &self.lexicon, &self.impacts, self.catalog.len())
        })
    }
}
