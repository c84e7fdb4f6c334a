//! The indexed catalog that all runs and stores share. A run's own tools are a filter over it.
//!
//! The catalog grows by the tools that runs offer. A list that defines a name differently cannot be such a
//! filter, since its user would be told of another's tool. So it gets a second index.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use toolcue_catalog::Catalog;

use crate::engine::Engine;
use crate::snapshot::CatalogSnapshot;

/// Lists seldom disagree on a name, unless a description is written anew for each run.
const MAX_INDEXES: usize = 8;
/// A route takes time for every indexed tool, so unrelated lists stop sharing an index at this size.
const MAX_SHARED_TOOLS: usize = 5_000;

pub(crate) struct Indexes {
    /// That of the user's router, whose catalog follows the latest index.
    engine: Arc<Engine>,
    /// The latest first. Never empty.
    snapshots: RwLock<Vec<Arc<CatalogSnapshot>>>,
    /// Held while tools are indexed. Only runs with new tools wait for it.
    building: Mutex<()>,
}

/// An index that has all of a list's tools, and where each of them is in it.
pub(crate) struct Placed {
    pub(crate) snapshot: Arc<CatalogSnapshot>,
    pub(crate) positions: Vec<usize>,
}

impl Indexes {
    pub(crate) fn new(engine: Arc<Engine>) -> Self {
        Self {
            snapshots: RwLock::new(vec![engine.snapshot()]),
            engine,
            building: Mutex::default(),
        }
    }

    pub(crate) fn latest(&self) -> Arc<CatalogSnapshot> {
        Arc::clone(&self.snapshots.read()[0])
    }

    pub(crate) fn is_in_use(&self, snapshot: &Arc<CatalogSnapshot>) -> bool {
        self.snapshots.read().iter().any(|own| Arc::ptr_eq(own, snapshot))
    }

    /// Indexes the tools that no index has yet.
    pub(crate) fn place(&self, tools: &Catalog) -> Placed {
        if let Some(placed) = self.find(tools) {
            return placed;
        }
        let _building = self.building.lock();
        if let Some(placed) = self.find(tools) {
            return placed;
        }
        let mut snapshots = self.snapshots.read().clone();
        let grown = (0..snapshots.len()).find_map(|at| Some((at, union(snapshots[at].catalog(), tools)?)));
        let snapshot = Arc::new(match grown {
            Some((at, catalog)) => snapshots.remove(at).for_catalog(catalog),
            None => snapshots[0].for_catalog(tools.clone()),
        });
        snapshots.truncate(MAX_INDEXES - 1);
        snapshots.insert(0, Arc::clone(&snapshot));
        let _old = std::mem::replace(&mut *self.snapshots.write(), snapshots);
        self.engine.adopt(Arc::clone(&snapshot));
        let positions = positions(snapshot.catalog(), tools).unwrap_or_default();
        Placed { snapshot, positions }
    }

    fn find(&self, tools: &Catalog) -> Option<Placed> {
        self.snapshots.read().iter().find_map(|snapshot| {
            Some(Placed {
                positions: positions(snapshot.catalog(), tools)?,
                snapshot: Arc::clone(snapshot),
            })
        })
    }
}

/// Where each of `tools` is in `all`, or `None` if one is missing or differs. Both are sorted by name.
fn positions(all: &Catalog, tools: &Catalog) -> Option<Vec<usize>> {
    let mut rest = all.tools().iter().enumerate();
    let mut positions = Vec::with_capacity(tools.len());
    for tool in tools.tools() {
        let (at, found) = rest.find(|(_, known)| known.name() >= tool.name())?;
        if found != tool {
            return None;
        }
        positions.push(at);
    }
    Some(positions)
}

/// `None` if the two define a name differently, or are too many together.
fn union(all: &Catalog, tools: &Catalog) -> Option<Catalog> {
    let mut union = all.tools().to_vec();
    for tool in tools.tools() {
        match all.get(tool.name()) {
            None => union.push(tool.clone()),
            Some(known) if known != tool => return None,
            Some(_) => {}
        }
    }
    // Subsets of one large catalog belong together whatever its size.
    let max_tools = MAX_SHARED_TOOLS.max(2 * tools.len());
    (union.len() <= max_tools).then(|| Catalog::new(union))
}
