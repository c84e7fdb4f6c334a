//! One unchanging version of the catalog, with what has been worked out about it.

pub(crate) mod definitions;
pub(crate) mod name_map;
pub(crate) mod profile;
pub(crate) mod text;
mod vectors;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};
use toolcue_bm25::internal::IndexSnapshot;
use toolcue_catalog::{Catalog, TokenCounter, Tool};

use crate::Error;
use crate::ToolId;
use crate::limits::compiled::{CompiledFilter, Costs};
use crate::limits::{Form, Limits};
use crate::snapshot::profile::CatalogProfile;
use crate::snapshot::vectors::CatalogVectors;

const MAX_FILTERS: usize = 32;
const UNCOUNTED: usize = usize::MAX;

/// The form that tools are counted in, and whether the counts are estimates.
type Counting = (Form, bool);

pub(crate) struct CatalogSnapshot {
    pub(crate) index: IndexSnapshot,
    counter: Arc<dyn TokenCounter>,
    tokens: Mutex<HashMap<Counting, Arc<[AtomicUsize]>>>,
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
                .map(|(&counting, old)| (counting, carry_over(old)))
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

    pub(crate) fn filter(&self, limits: &Limits) -> Result<Arc<CompiledFilter>, Error> {
        if let Some(filter) = self.filters.read().iter().find(|filter| filter.is_for(limits)) {
            return Ok(Arc::clone(filter));
        }
        let filter = Arc::new(CompiledFilter::new(limits, self.catalog())?);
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
                .entry((filter.form(), filter.estimates_tokens()))
                .or_insert_with(uncounted),
        );
        let (mut each, mut cheapest_first) = (vec![0; known.len()], Vec::new());
        for (at, tool) in filter.allowed(self.catalog()) {
            let tokens = &known[at as usize];
            if tokens.load(Relaxed) == UNCOUNTED {
                let text = filter.form().definition(tool).to_string();
                let count = if filter.estimates_tokens() {
                    self.counter.estimate(&text)
                } else {
                    self.counter.count(&text)
                };
                // The cap keeps sums from overflowing, whatever a user's counter says.
                tokens.store(count.min(u32::MAX as usize), Relaxed);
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
