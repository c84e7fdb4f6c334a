//! Hands out sessions for an agent framework, whose tools and tenants differ from run to run.

use std::sync::Arc;

use toolcue_catalog::Catalog;

use crate::limits::Filters;
use crate::session::{Run, Sessions};
use crate::tenants::Tenants;
use crate::{AdapterOptions, Error, Limits, OfferedTool, Router, Scope, Session, ToolList};

/// An adapter cannot tell when a conversation has ended, so it keeps the latest ones.
const MAX_SESSIONS: usize = 10_000;
/// The most text that they may hold together.
const MAX_TEXT_BYTES: usize = 64 << 20;

/// A router behind an agent framework. Clones share one adapter, and any thread may use it.
///
/// | When | Call |
/// |---|---|
/// | In every hook | [`Adapter::session`], with the conversation's key and the [`Scope`] of the run |
/// | Before a model call | [`Session::step`] |
/// | Before a tool runs | [`Session::refusal`], or for the search tool [`Session::answer_search`] |
/// | After it | [`Session::record`] |
/// | After any of these | [`Adapter::take_notices`] |
///
/// A fault that need not end a run, as of a store, a signal or the embedding model, becomes a notice for the user.
#[derive(Clone)]
pub struct Adapter {
    tenants: Arc<Tenants>,
    sessions: Arc<Sessions>,
}

impl Adapter {
    /// Refuses bad settings now, and not in the middle of a run.
    ///
    /// `router` gives the weight, the signals and the shared store. Its tools, if it has any, are those of every
    /// run that does not bring its own. Its catalog then follows the latest new list of tools.
    pub fn new(router: &Router, limits: Limits, options: AdapterOptions) -> Result<Self, Error> {
        let adapter = Self {
            tenants: Arc::new(Tenants::new(Arc::clone(&router.0), limits, options)?),
            sessions: Arc::new(Sessions::new(MAX_SESSIONS).max_bytes(MAX_TEXT_BYTES)),
        };
        let catalog = router.catalog();
        if !catalog.is_empty() {
            adapter.set_catalog(&catalog);
        }
        Ok(adapter)
    }

    /// Sets the tools of every run that does not bring its own. Sessions have them from their next call on.
    pub fn set_catalog(&self, catalog: &Catalog) {
        let offered = catalog
            .tools()
            .iter()
            .map(|tool| OfferedTool::new(tool.clone(), None));
        let list = self.tool_list(&Vec::from_iter(offered), None);
        self.tenants.indexes.of(&list);
        self.tenants.catalog.store(Some(list));
    }

    /// The tools that a run has on offer, allowed or not, without the search tool and the provider's
    /// built-ins. It is cheap enough for every step. The list also has the other tools of `base`.
    pub fn tool_list(&self, tools: &[OfferedTool], base: Option<&ToolList>) -> Arc<ToolList> {
        self.tenants.lists.list(tools, base, &self.tenants.indexes)
    }

    /// The conversation of this key in the scope's store, or a new one that is recorded under `name`.
    /// Without a key it is always new, and lives only as long as the caller holds it.
    pub fn session(&self, key: Option<&str>, name: Option<&str>, scope: Scope) -> Session {
        let (store, requests) = self.tenants.store(&scope.store);
        let run = Run {
            pooled: key.and_then(|key| Some((Arc::clone(&self.sessions), store.session_key(key)?))),
            requests,
            tenants: Arc::clone(&self.tenants),
            filters: Arc::new(Filters {
                allow: scope.allow,
                deny: scope.deny,
                ..Filters::default()
            }),
            store,
        };
        Session::of_run(run, name)
    }

    /// The name of the search tool, if this mode has one. See [`Session::search_tool`].
    pub fn search_tool(&self) -> Option<&str> {
        self.tenants.options.search_tool()
    }

    /// The limits that it was made with.
    pub fn limits(&self) -> &Limits {
        &self.tenants.limits
    }

    /// The warnings for the user since the last time. Each is given once.
    pub fn take_notices(&self) -> Vec<String> {
        let snapshot = self.tenants.indexes.latest();
        if let Some(warning) = snapshot.embeddings().and_then(|model| model.take_warning()) {
            self.tenants.notices.warn("embeddings", || warning);
        }
        self.tenants.notices.take()
    }
}
