//! The tools that a run has on offer, and which of them it may use.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Weak};

use hashbrown::HashSet;
use lru::LruCache;
use parking_lot::Mutex;
use toolcue_catalog::internal::position;
use toolcue_catalog::{Catalog, Tool};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::indexes::Indexes;
use super::notices::Notices;
use crate::limits::Filters;
use crate::limits::compiled::CompiledFilter;
use crate::snapshot::CatalogSnapshot;
use crate::{Error, Limits};

/// Enough for the users that one process serves at a time. A list takes some 20 bytes a tool.
const KEPT_LISTS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

/// One of a framework's tools. Cheap to clone.
#[derive(Debug, Clone)]
pub struct OfferedTool(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    tool: Tool,
    server: Option<String>,
    /// Of both, so that a list is known again without comparing definitions.
    hash: u128,
}

/// The tools that a run has on offer, allowed or not.
#[derive(Debug, Default)]
pub struct ToolList {
    pub(super) hash: u128,
    catalog: Catalog,
    /// Conversations keep their lists, and must not keep an index alive.
    pub(super) index: Mutex<Weak<CatalogSnapshot>>,
    /// The names in the framework's order, as positions in the catalog.
    order: Vec<u32>,
    /// By a tool's name, the server that the framework knows it to come from.
    servers: Arc<BTreeMap<String, String>>,
}

/// A list with the adapter's limits and a run's filters applied to it.
#[derive(Debug, Default)]
pub(crate) struct Access {
    pub(crate) list: Arc<ToolList>,
    pub(crate) filter: Arc<Filters>,
    /// For each tool of the list's catalog.
    allowed: Arc<[bool]>,
    /// The names of the allowed tools that are pinned.
    pub(crate) pins: Vec<String>,
}

/// The latest lists and accesses. Each lock is held only for a look-up.
pub(crate) struct ToolLists {
    lists: Mutex<LruCache<u128, Arc<ToolList>>>,
    accesses: Mutex<LruCache<AccessKey, Arc<Access>>>,
}

/// A list's hash, and the filters that were applied to it.
type AccessKey = (u128, Arc<Filters>);

impl OfferedTool {
    /// `server` is where the framework says that the tool comes from, which `deny` goes by.
    pub fn new(tool: Tool, server: Option<String>) -> Self {
        let all = serde_json::json!([
            tool.name(),
            tool.definition(),
            tool.aliases(),
            tool.tags(),
            server
        ]);
        let hash = xxh3_128(all.to_string().as_bytes());
        Self(Arc::new(Parts { tool, server, hash }))
    }
}

impl ToolList {
    /// `indexed` is a catalog that is likely to have these tools. Equal tools are shared with it.
    pub(crate) fn new(hash: u128, tools: &[OfferedTool], base: Option<&Self>, indexed: &Catalog) -> Self {
        let shared = |OfferedTool(parts): &OfferedTool| match indexed.get(parts.tool.name()) {
            Some(known) if *known == parts.tool => known.clone(),
            _ => parts.tool.clone(),
        };
        let mut all: Vec<Tool> = tools.iter().map(shared).collect();
        let with_server =
            |OfferedTool(parts): &OfferedTool| Some((parts.tool.name().to_owned(), parts.server.clone()?));
        let mut servers = base.map_or_else(BTreeMap::new, |base| (*base.servers).clone());
        servers.extend(tools.iter().filter_map(with_server));
        if let Some(base) = base {
            let own: HashSet<&str> = tools.iter().map(|tool| tool.0.tool.name()).collect();
            let others = base.catalog.tools().iter();
            all.extend(others.filter(|tool| !own.contains(tool.name())).cloned());
        }
        let catalog = Catalog::new(all.iter().cloned());
        let place = |tool: &Tool| position(&catalog, tool.name()).map(|at| at as u32);
        Self {
            hash,
            index: Mutex::default(),
            order: all.iter().filter_map(place).collect(),
            servers: Arc::new(servers),
            catalog,
        }
    }

    /// Whether a tool of exactly this name is on offer, allowed or not.
    pub fn contains(&self, name: &str) -> bool {
        self.catalog.get(name).is_some()
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.catalog
    }
}

impl ToolLists {
    pub(crate) fn new() -> Self {
        Self {
            lists: Mutex::new(LruCache::new(KEPT_LISTS)),
            accesses: Mutex::new(LruCache::new(KEPT_LISTS)),
        }
    }

    pub(crate) fn list(
        &self,
        tools: &[OfferedTool],
        base: Option<&ToolList>,
        indexes: &Indexes,
    ) -> Arc<ToolList> {
        let mut hasher = Xxh3::new();
        hasher.update(&base.map_or(0, |base| base.hash).to_le_bytes());
        for tool in tools {
            hasher.update(&tool.0.hash.to_le_bytes());
        }
        let hash = hasher.digest128();
        if let Some(known) = self.lists.lock().get(&hash) {
            return Arc::clone(known);
        }
        let list = Arc::new(ToolList::new(hash, tools, base, indexes.latest().catalog()));
        let _oldest = self.lists.lock().push(hash, Arc::clone(&list));
        list
    }

    pub(crate) fn access(
        &self,
        list: &Arc<ToolList>,
        filter: &Arc<Filters>,
        limits: &Limits,
        notices: &Notices,
    ) -> Result<Arc<Access>, Error> {
        let key = (list.hash, Arc::clone(filter));
        if let Some(known) = self.accesses.lock().get(&key) {
            return Ok(Arc::clone(known));
        }
        let access = Arc::new(Access::new(list, filter, limits, notices)?);
        let _oldest = self.accesses.lock().push(key, Arc::clone(&access));
        Ok(access)
    }
}

impl Access {
    pub(crate) fn new(
        list: &Arc<ToolList>,
        filter: &Arc<Filters>,
        limits: &Limits,
        notices: &Notices,
    ) -> Result<Self, Error> {
        let catalog = &list.catalog;
        let compile = |filters: &Filters| {
            let servers = (!list.servers.is_empty()).then(|| Arc::clone(&list.servers));
            let filters = Filters {
                servers,
                ..filters.clone()
            };
            CompiledFilter::new(
                &Limits {
                    filters,
                    ..Limits::default()
                },
                catalog,
            )
        };
        let (of_adapter, of_run) = (compile(&limits.filters)?, compile(filter)?);
        for compiled in [&of_adapter, &of_run] {
            compiled.for_each_warning(catalog, |topic, message| notices.warn_of_filter(topic, message));
        }

        let mut pinned = Vec::new();
        for pin in &limits.size.pins {
            match of_adapter.pinned_by(pin, catalog) {
                Ok(tools) => pinned.extend(tools),
                Err(error) => notices.warn(&format!("pin {pin}"), || {
                    format!("toolcue goes on without a pin: {error}")
                }),
            }
        }
        let mut seen = HashSet::new();
        pinned.retain(|&tool| of_run.admits(tool) && seen.insert(tool));
        let name = |&tool: &u32| catalog.tools()[tool as usize].name().to_owned();
        let is_allowed = |tool| of_adapter.admits(tool) && of_run.admits(tool);
        Ok(Self {
            allowed: (0..catalog.len() as u32).map(is_allowed).collect(),
            pins: pinned.iter().map(name).collect(),
            list: Arc::clone(list),
            filter: Arc::clone(filter),
        })
    }

    /// Whether a tool of exactly this name is on offer and passes the filters.
    pub(crate) fn allows(&self, name: &str) -> bool {
        position(&self.list.catalog, name).is_some_and(|at| self.allowed[at])
    }

    /// In the framework's order.
    pub(crate) fn allowed_names(&self) -> impl Iterator<Item = &str> {
        let allowed = self.list.order.iter().filter(|&&at| self.allowed[at as usize]);
        allowed.map(|&at| self.list.catalog.tools()[at as usize].name())
    }

    pub(crate) fn denied_names(&self) -> impl Iterator<Item = &str> {
        let tools = self.list.catalog.tools().iter().zip(&*self.allowed);
        tools
            .filter(|(_, allowed)| !**allowed)
            .map(|(tool, _)| tool.name())
    }

    /// `limits` for the list's index, with this access as a further filter and its pins first.
    pub(crate) fn narrow(&self, limits: &Limits) -> Limits {
        let mut limits = limits.clone();
        limits.filters.only = self.allowed.contains(&false).then(|| Arc::clone(&self.allowed));
        limits.size.pins.splice(..0, self.pins.iter().cloned());
        limits
    }
}
