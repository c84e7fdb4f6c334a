use std::collections::HashMap;
use std::path::Path;
use std::str::FromStr;
use std::sync::OnceLock;

use serde_json::Value;
use strum::VariantArray;

use crate::built_ins::is_telltale;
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
    /// By whole and by bare name, with separators respelt. `None` where several tools share a spelling.
    respelt: HashMap<String, Option<usize>>,
    respelt_bare: HashMap<String, Option<usize>>,
}

impl Catalog {
    /// A catalog of these tools. Of two with one name the first is kept, with a [`Notice`].
    pub fn new(tools: impl IntoIterator<Item = Tool>) -> Self {
        Self::assemble(tools.into_iter().collect(), Vec::new(), "catalog")
    }

    /// Reads a file in any supported format and encoding, or a folder of Agent Skills.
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
        read::from_value(document)
    }

    pub(crate) fn assemble(mut tools: Vec<Tool>, mut notices: Vec<Notice>, origin: &str) -> Self {
        tools.sort_by(|a, b| a.name().cmp(b.name()));
        tools.dedup_by(|later, first| {
            let clashes = later.name() == first.name();
            if clashes {
                let name = first.name();
                notices.push(Notice::new(
                    origin,
                    format!("{name:?} is defined twice; the first is kept"),
                ));
            }
            clashes
        });
        Self {
            tools,
            notices,
            other_names: OnceLock::new(),
        }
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
    /// where only one tool has it. Hosts log `my-shop__notes.add` as `my_shop__notes_add`, so a name
    /// that fits only one tool apart from its separators is matched too.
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
        exact(name)
            .or_else(|| exact(plain))
            .or_else(|| exact(&format!("{MCP_PREFIX}{plain}")))
            .or_else(|| self.resolve_other_name(name))
    }

    fn resolve_other_name(&self, name: &str) -> Option<usize> {
        let others = self.other_names.get_or_init(|| self.other_names());
        if let Some(&at) = others.for_providers.get(name) {
            return Some(at);
        }
        let (server, own) = split_server(name);
        let by_bare_name = || {
            let bare_name = |at: &usize| split_server(self.tools[*at].name()).1;
            let start = others.by_bare_name.partition_point(|at| bare_name(at) < own);
            let mut same = others.by_bare_name[start..]
                .iter()
                .take_while(|at| bare_name(at) == own);
            same.next().filter(|_| same.next().is_none()).copied()
        };
        // Pins come here before they are tried as patterns, so a pattern is matched only literally.
        if name.contains(['*', '?']) || name.starts_with("server:") || name.starts_with("tag:") {
            return by_bare_name();
        }
        let whole = |name: &str| *others.respelt.get(&respelt(name))?;
        let bare = |name: &str| *others.respelt_bare.get(&respelt(name))?;
        if server.is_some() {
            // Behind a gateway, the part after the server is itself `server__tool`.
            return whole(without_mcp(name))
                .or_else(by_bare_name)
                .or_else(|| bare(own))
                .or_else(|| whole(own).filter(|_| own.contains("__")));
        }
        by_bare_name()
            .or_else(|| whole(own))
            // Claude Code's own `Read` is no respelling of `notes__read`.
            .or_else(|| bare(own).filter(|_| !is_telltale(own)))
            .or_else(|| {
                // Gemini CLI writes `mcp_server_tool`.
                let qualified = name.strip_prefix("mcp_")?;
                whole(qualified).or_else(|| bare(qualified.split_once('_')?.1))
            })
    }

    fn other_names(&self) -> OtherNames {
        let mut for_providers = HashMap::new();
        for (at, tool) in self.tools.iter().enumerate() {
            let names = Provider::VARIANTS.iter().map(|&provider| tool.name_for(provider));
            for_providers.extend(
                names
                    .filter(|name| name != tool.name())
                    .map(|name| (name.into_owned(), at)),
            );
        }
        let mut by_bare_name: Vec<usize> = (0..self.len()).collect();
        by_bare_name.sort_by_cached_key(|&at| split_server(self.tools[at].name()).1);
        let index = |part: fn(&str) -> &str| {
            let mut index = HashMap::with_capacity(self.len());
            for (at, tool) in self.tools.iter().enumerate() {
                index
                    .entry(respelt(part(tool.name())))
                    .and_modify(|only| *only = None)
                    .or_insert(Some(at));
            }
            index
        };
        let (respelt, respelt_bare) = (index(without_mcp), index(|name| split_server(name).1));
        OtherNames {
            for_providers,
            by_bare_name,
            respelt,
            respelt_bare,
        }
    }
}

/// The name with one `_` for each run of separators.
fn respelt(name: &str) -> String {
    let mut respelt = String::with_capacity(name.len());
    for character in name.chars() {
        if character.is_alphanumeric() {
            respelt.push(character);
        } else if !respelt.ends_with('_') {
            respelt.push('_');
        }
    }
    respelt
}

impl FromStr for Catalog {
    type Err = CatalogError;

    fn from_str(text: &str) -> Result<Self, CatalogError> {
        read::from_reader(text.as_bytes(), "catalog", None)
    }
}

impl FromIterator<Tool> for Catalog {
    fn from_iter<I: IntoIterator<Item = Tool>>(tools: I) -> Self {
        Self::new(tools)
    }
}
