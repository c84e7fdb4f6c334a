//! One unchanging version of the catalog, with what has been worked out about it.

pub(crate) mod filter;
mod name_lookup;
pub(crate) mod name_map;
pub(crate) mod profile;
mod vectors;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use toolcue_bm25::internal::IndexSnapshot;
use toolcue_catalog::{Catalog, Provider, TokenCounter, Tool};

use crate::Error;
use crate::config::limits::Rules;
use crate::snapshot::filter::{CompiledFilter, Costs};
use crate::snapshot::name_map::ToolId;
use crate::snapshot::profile::CatalogProfile;
use crate::snapshot::vectors::CatalogVectors;

const MAX_FILTERS: usize = 32;
const UNCOUNTED: usize = usize::MAX;

/// A provider, and whether only the brief form is meant.
type Form = (Provider, bool);

pub(crate) struct CatalogSnapshot {
    pub(crate) index: IndexSnapshot,
    counter: Arc<dyn TokenCounter>,
    tokens: Mutex<HashMap<Form, Arc<[AtomicUsize]>>>,
    filters: RwLock<Vec<Arc<CompiledFilter>>>,
    profile: OnceLock<CatalogProfile>,
    vectors: Option<CatalogVectors>,
}

impl CatalogSnapshot {
    pub(crate) fn new(catalog: Catalog, counter: Arc<dyn TokenCounter>) -> Self {
        Self {
            index: IndexSnapshot::new(catalog),
            counter,
            tokens: Mutex::default(),
            filters: RwLock::default(),
            profile: OnceLock::new(),
            vectors: None,
        }
    }

    /// Analyses, counts and embeds only the tools that are new or changed.
    pub(crate) fn for_catalog(&self, catalog: Catalog) -> Self {
        let carry_over = |old: &[AtomicUsize]| {
            let count = |tool: &Tool| {
                let same = self
                    .index
                    .position(tool.name())
                    .filter(|&at| self.tool(at) == tool);
                AtomicUsize::new(same.map_or(UNCOUNTED, |at| old[at as usize].load(Relaxed)))
            };
            catalog.tools().iter().map(count).collect()
        };
        let tokens = Mutex::new(
            self.tokens
                .lock()
                .iter()
                .map(|(&form, old)| (form, carry_over(old)))
                .collect(),
        );
        let counter = Arc::clone(&self.counter);
        Self {
            vectors: self.vectors.as_ref().map(|old| old.for_catalog(&catalog)),
            index: self.index.for_catalog(catalog),
            counter,
            tokens,
            filters: RwLock::default(),
            profile: OnceLock::new(),
        }
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        self.index.catalog()
    }

    pub(crate) fn tool(&self, tool: ToolId) -> &Tool {
        &self.catalog().tools()[tool as usize]
    }

    pub(crate) fn profile(&self) -> &CatalogProfile {
        self.profile.get_or_init(|| CatalogProfile::new(&self.index))
    }

    pub(crate) fn filter(&self, rules: &Rules) -> Result<Arc<CompiledFilter>, Error> {
        if let Some(filter) = self.filters.read().iter().find(|filter| filter.rules == *rules) {
            return Ok(Arc::clone(filter));
        }
        let filter = Arc::new(CompiledFilter::new(rules, self.catalog())?);
        if log::log_enabled!(target: "toolcue", log::Level::Warn) {
            for warning in filter.warnings(self.catalog()) {
                log::warn!(target: "toolcue", "{warning}");
            }
        }
        let mut filters = self.filters.write();
        filters.truncate(MAX_FILTERS - 1);
        filters.insert(0, Arc::clone(&filter));
        Ok(filter)
    }

    /// Counts with no lock held, since the counter may be the user's.
    pub(crate) fn costs<'a>(&self, filter: &'a CompiledFilter) -> &'a Costs {
        if let Some(costs) = filter.costs.get() {
            return costs;
        }
        let uncounted = || {
            (0..self.catalog().len())
                .map(|_| AtomicUsize::new(UNCOUNTED))
                .collect()
        };
        let known = Arc::clone(
            self.tokens
                .lock()
                .entry((filter.rules.provider, filter.rules.brief))
                .or_insert_with(uncounted),
        );
        let (mut each, mut cheapest_first) = (vec![0; known.len()], Vec::new());
        for (at, tool) in filter.allowed(self.catalog()) {
            let tokens = &known[at as usize];
            if tokens.load(Relaxed) == UNCOUNTED {
                // The cap keeps sums from overflowing, whatever a user's counter says.
                tokens.store(
                    self.counter
                        .count(&definition(tool, &filter.rules).to_string())
                        .min(u32::MAX as usize),
                    Relaxed,
                );
            }
            each[at as usize] = tokens.load(Relaxed);
            cheapest_first.push(at);
        }
        cheapest_first.sort_by_key(|&tool| each[tool as usize]);
        filter.costs.get_or_init(|| Costs {
            total: each.iter().sum(),
            each,
            cheapest_first,
        })
    }
}

/// What the model is shown of a tool.
pub(crate) fn definition(tool: &Tool, rules: &Rules) -> Value {
    if !rules.brief {
        return tool.definition_for(rules.provider);
    }
    let mut brief = tool.brief();
    brief["name"] = tool.name_for(rules.provider).into();
    brief
}
