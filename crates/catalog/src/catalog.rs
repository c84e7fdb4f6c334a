use std::collections::HashMap;
use std::path::Path;
use std::str::FromStr;
use std::sync::OnceLock;

use serde_json::Value;

use crate::names::{MCP_PREFIX, split_server, without_mcp};
use crate::{CatalogError, Notice, Provider, Source, Tool, read};

/// A set of tools with distinct names, kept in the order of those names.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    tools: Vec<Tool>,
    notices: Vec<Notice>,
    other_names: OnceLock<OtherNames>,
}

#[derive(Debug, Clone)]
struct OtherNames {
    for_providers: HashMap<String, usize>,
    /// Positions, in the order of the names without their servers.
    by_bare_name: Vec<usize>,
}

impl Catalog {
    /// A catalog of these tools. Of two with one name the first is kept, with a [`Notice`].
    pub fn new(tools: impl IntoIterator<Item = Tool>) -> Self {
        Self::assemble(tools.into_iter().collect(), Vec::new(), "catalog")
    }

    /// Reads a file in any supported format and encoding.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, CatalogError> {
        read::from_path(path.as_ref())
    }

    /// Reads several files as one catalog.
    ///
    /// Where files without a server name define one name differently, each tool takes its file's stem
    /// as its server, or its folder's name if the stems are alike.
    pub fn from_sources(sources: impl IntoIterator<Item = Source>) -> Result<Self, CatalogError> {
        read::from_sources(sources.into_iter().collect())
    }

    /// Reads a parsed document in any supported format.
    pub fn from_value(document: &Value) -> Result<Self, CatalogError> {
        read::from_documents(std::slice::from_ref(document), "catalog")
    }

    pub(crate) fn assemble(mut tools: Vec<Tool>, mut notices: Vec<Notice>, origin: &str) -> Self {
        tools.sort_by(|a, b| a.name().cmp(b.name()));
        tools.dedup_by(|later, first| {
            let clashes = later.name() == first.name();
            if clashes {
                let name = first.name();
                notices.push(Notice::new(origin, format!("{name:?} is defined twice; the first is kept")));
            }
            clashes
        });
        Self { tools, notices, other_names: OnceLock::new() }
    }

    /// The tools, sorted by name.
    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// The number of tools.
    pub fn len(&self) -> usize {
        self.tools.len()
    }

    /// Whether there are no tools.
    pub fn is_empty(&self) -> bool {
        self.tools.is_empty()
    }

    /// What was skipped or renamed in reading.
    pub fn notices(&self) -> &[Notice] {
        &self.notices
    }

    /// The tool of exactly this name.
    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.position(name).ok().map(|at| &self.tools[at])
    }

    /// The tool that a logged or provider-safe name stands for.
    ///
    /// A name is matched exactly, then without a leading `mcp__`, then by the part after the server
    /// where only one tool has it.
    pub fn resolve(&self, name: &str) -> Option<&Tool> {
        self.resolve_position(name).map(|at| &self.tools[at])
    }

    /// Adds a tool, and returns the one of the same name that it replaces.
    pub fn insert(&mut self, tool: Tool) -> Option<Tool> {
        self.other_names.take();
        match self.position(tool.name()) {
            Ok(at) => Some(std::mem::replace(&mut self.tools[at], tool)),
            Err(at) => {
                self.tools.insert(at, tool);
                None
            }
        }
    }

    /// Removes the tool of exactly this name.
    pub fn remove(&mut self, name: &str) -> Option<Tool> {
        let at = self.position(name).ok()?;
        self.other_names.take();
        Some(self.tools.remove(at))
    }

    pub(crate) fn position(&self, name: &str) -> Result<usize, usize> {
        self.tools.binary_search_by(|tool| tool.name().cmp(name))
    }

    pub(crate) fn resolve_position(&self, name: &str) -> Option<usize> {
        let exact = |name: &str| self.position(name).ok();
        let plain = without_mcp(name);
        exact(name).or_else(|| exact(plain)).or_else(|| exact(&format!("{MCP_PREFIX}{plain}"))).or_else(
            || {
                let others = self.other_names.get_or_init(|| self.other_names());
                let bare_name = |at: &usize| split_server(self.tools[*at].name()).1;
                let only = |wanted: &str| {
                    let start = others.by_bare_name.partition_point(|at| bare_name(at) < wanted);
                    let mut same =
                        others.by_bare_name[start..].iter().take_while(|at| bare_name(at) == wanted);
                    same.next().filter(|_| same.next().is_none()).copied()
                };
                others.for_providers.get(name).copied().or_else(|| only(split_server(name).1))
            },
        )
    }

    fn other_names(&self) -> OtherNames {
        let mut for_providers = HashMap::new();
        for (at, tool) in self.tools.iter().enumerate() {
            let names = Provider::ALL.into_iter().map(|provider| tool.name_for(provider));
            for_providers
                .extend(names.filter(|name| name != tool.name()).map(|name| (name.into_owned(), at)));
        }
        let mut by_bare_name: Vec<usize> = (0..self.len()).collect();
        by_bare_name.sort_by_cached_key(|&at| split_server(self.tools[at].name()).1);
        OtherNames { for_providers, by_bare_name }
    }
}

impl FromStr for Catalog {
    type Err = CatalogError;

    fn from_str(text: &str) -> Result<Self, CatalogError> {
        read::from_reader(text.as_bytes(), "catalog")
    }
}

impl FromIterator<Tool> for Catalog {
    fn from_iter<I: IntoIterator<Item = Tool>>(tools: I) -> Self {
        Self::new(tools)
    }
}
