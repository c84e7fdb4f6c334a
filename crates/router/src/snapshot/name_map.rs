//! Which tool of the catalog does each name in the history stand for?

use hashbrown::HashMap;
use toolcue_catalog::Catalog;
use toolcue_catalog::internal::resolve;
use toolcue_cooccur::internal::{History, NameId};

use crate::ToolId;

#[derive(Debug, Clone, Default)]
pub(crate) struct NameMap {
    tools: Vec<Option<ToolId>>,
    /// Each tool's first name. History under its other names is pooled under this one.
    first_names: Vec<Option<NameId>>,
    later_names: HashMap<ToolId, Vec<NameId>>,
}

impl NameMap {
    pub(crate) fn new<'a>(catalog: &Catalog, names: impl Iterator<Item = &'a str>) -> Self {
        let mut name_map = Self {
            first_names: vec![None; catalog.len()],
            ..Self::default()
        };
        name_map.extend(catalog, names);
        name_map
    }

    /// Binds the names that come after those already bound.
    pub(crate) fn extend<'a>(&mut self, catalog: &Catalog, names: impl Iterator<Item = &'a str>) {
        for name in names {
            let (id, tool) = (self.tools.len() as NameId, resolve(catalog, name));
            self.tools.push(tool.map(|tool| tool as ToolId));
            let Some(tool) = tool else { continue };
            if *self.first_names[tool].get_or_insert(id) != id {
                self.later_names.entry(tool as ToolId).or_default().push(id);
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.tools.len()
    }

    pub(crate) fn tool(&self, name: NameId) -> Option<ToolId> {
        self.tools.get(name as usize).copied().flatten()
    }

    pub(crate) fn first_name(&self, tool: ToolId) -> Option<NameId> {
        self.first_names[tool as usize]
    }

    pub(crate) fn names(&self, tool: ToolId) -> impl Iterator<Item = NameId> {
        self.first_name(tool)
            .into_iter()
            .chain(self.later_names.get(&tool).into_iter().flatten().copied())
    }

    /// The name that this one's history is pooled under.
    pub(crate) fn pooled(&self, name: NameId) -> NameId {
        self.tool(name)
            .and_then(|tool| self.first_name(tool))
            .unwrap_or(name)
    }

    pub(crate) fn pools_like(&self, other: &Self) -> bool {
        (0..self.len().min(other.len()) as NameId).all(|name| self.pooled(name) == other.pooled(name))
    }
}

/// The history's tool names in the order of their numbers, beginning with number `first`.
pub(crate) fn names_from(history: &History, first: usize) -> impl Iterator<Item = &str> {
    (first..history.name_count()).map(|name| history.name(name as NameId))
}
