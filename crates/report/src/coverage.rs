//! How the catalog and the history fit together: which tools were never called, and which calls are to others.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use toolcue_catalog::Catalog;
use toolcue_catalog::internal::split_server;

use crate::Cost;
use crate::usage::Usage;

#[derive(Default)]
pub(crate) struct Coverage<'a> {
    /// For each of [`Usage::tools`], its tool in the catalog.
    pub(crate) called: Vec<Option<&'a Cost>>,
    /// The largest first.
    pub(crate) unused_tools: Vec<&'a Cost>,
    /// The servers that have such tools. Those with the most unused tokens come first.
    pub(crate) servers: Vec<Server<'a>>,
    pub(crate) calls_outside: u64,
    /// There is a catalog, and no call is to a tool of it.
    pub(crate) is_mismatch: bool,
}

#[derive(Default)]
pub(crate) struct Server<'a> {
    pub(crate) name: &'a str,
    pub(crate) tools: u64,
    pub(crate) unused_tools: u64,
    pub(crate) unused_tokens: u64,
}

impl<'a> Coverage<'a> {
    /// `catalog` holds the names of `costs`.
    pub(crate) fn of(costs: &'a [Cost], catalog: &Catalog, usage: &Usage) -> Self {
        let mut coverage = Self::default();
        let all: BTreeMap<&str, &Cost> = costs.iter().map(|cost| (&*cost.tool, cost)).collect();
        let mut unused = all.clone();
        for tool in &usage.tools {
            let name = catalog.resolve(&tool.name).map(|found| found.name());
            match name {
                Some(name) => _ = unused.remove(name),
                None => coverage.calls_outside += tool.calls,
            }
            coverage.called.push(name.and_then(|name| all.get(name).copied()));
        }
        // Against the wrong catalog, "never called" would be advice to drop every tool.
        coverage.is_mismatch = !all.is_empty() && unused.len() == all.len();
        if coverage.is_mismatch {
            return coverage;
        }

        let mut servers = BTreeMap::<&str, Server>::new();
        for (&tool, cost) in &all {
            let Some(name) = server_of(tool) else {
                continue;
            };
            let server = servers.entry(name).or_default();
            server.name = name;
            server.tools += 1;
            if unused.contains_key(tool) {
                server.unused_tools += 1;
                server.unused_tokens += cost.tokens as u64;
            }
        }
        coverage.servers = servers.into_values().collect();
        coverage.servers.retain(|server| server.unused_tools > 0);
        coverage
            .servers
            .sort_by_key(|server| Reverse(server.unused_tokens));
        coverage.unused_tools = unused.into_values().collect();
        coverage.unused_tools.sort_by_key(|cost| Reverse(cost.tokens));
        coverage
    }
}

/// Not every catalog names servers by `__`: some have `github-create_issue` or `Twelve Data: price`.
fn server_of(tool: &str) -> Option<&str> {
    let prefix = || Some(tool.split_once([':', '-', '.', '/'])?.0).filter(|prefix| !prefix.is_empty());
    split_server(tool).0.or_else(prefix)
}
