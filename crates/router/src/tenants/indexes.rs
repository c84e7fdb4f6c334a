//! Indexes each list of tools by itself, so that no run's ranking depends on another's tools.

use std::sync::Arc;

use parking_lot::Mutex;
use toolcue_catalog::{Catalog, Tool};

use super::ToolList;
use crate::engine::Engine;
use crate::snapshot::CatalogSnapshot;

/// Enough for an agent and its subagents, whose lists have little in common.
const KEPT_INDEXES: usize = 8;

pub(crate) struct Indexes {
    /// That of the user's router, whose catalog follows the latest index.
    engine: Arc<Engine>,
    /// The latest first, and never empty. A new index takes the tools that it can from one of these.
    latest: Mutex<Vec<Arc<CatalogSnapshot>>>,
}

impl Indexes {
    pub(crate) fn new(engine: Arc<Engine>) -> Self {
        Self {
            latest: Mutex::new(vec![engine.snapshot()]),
            engine,
        }
    }

    pub(crate) fn latest(&self) -> Arc<CatalogSnapshot> {
        Arc::clone(&self.latest.lock()[0])
    }

    /// Only runs with this same list wait while it is indexed.
    pub(crate) fn of(&self, list: &ToolList) -> Arc<CatalogSnapshot> {
        let mut known = list.index.lock();
        let index = known.upgrade().unwrap_or_else(|| self.build(list.catalog()));
        *known = Arc::downgrade(&index);
        index
    }

    fn build(&self, tools: &Catalog) -> Arc<CatalogSnapshot> {
        let latest = self.latest.lock().clone();
        if let Some(same) = latest
            .iter()
            .find(|index| index.catalog().tools() == tools.tools())
        {
            return Arc::clone(same);
        }
        let shared_tools = |index: &&Arc<CatalogSnapshot>| {
            let has = |tool: &&_| index.catalog().get(Tool::name(tool)) == Some(*tool);
            tools.tools().iter().filter(has).count()
        };
        let nearest = latest.iter().max_by_key(shared_tools).unwrap_or(&latest[0]);
        let index = Arc::new(nearest.for_catalog(tools.clone()));
        self.engine.adopt(Arc::clone(&index));
        let mut kept = self.latest.lock();
        kept.truncate(KEPT_INDEXES - 1);
        kept.insert(0, Arc::clone(&index));
        index
    }
}
