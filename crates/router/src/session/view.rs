//! Which tools may a session use, and which engine ranks them?

use std::sync::{Arc, LazyLock};

use toolcue_catalog::{Catalog, Provider, Tool};
use toolcue_cooccur::RequestStorage;
use toolcue_cooccur::internal::request_storage;

use super::{Conversation, Session, Sessions};
use crate::engine::Engine;
use crate::limits::Filters;
use crate::limits::compiled::CompiledFilter;
use crate::snapshot::CatalogSnapshot;
use crate::tenants::{Access, Notices, Store, Tenants};
use crate::{AdapterOptions, Error, Limits, OfferedTool, ToolList};

/// Who started a session.
#[derive(Clone)]
pub(super) enum Source {
    Router(Arc<Engine>),
    Run(Arc<Run>),
}

/// One run of an agent behind an adapter.
pub(crate) struct Run {
    pub(crate) tenants: Arc<Tenants>,
    pub(crate) store: Arc<Store>,
    pub(crate) requests: RequestStorage,
    pub(crate) filters: Arc<Filters>,
    /// The pool that holds its conversation, and the key there.
    pub(crate) pooled: Option<(Arc<Sessions>, String)>,
}

/// What one call of a session works on. No conversation keeps one, since that would keep an old index alive.
pub(super) struct View {
    pub(super) engine: Arc<Engine>,
    /// The caller's, with the filters and pins of the run.
    pub(super) limits: Limits,
    pub(super) snapshot: Arc<CatalogSnapshot>,
    pub(super) filter: Arc<CompiledFilter>,
}

impl View {
    /// The allowed tool of this name, as the catalog or a provider spells it.
    pub(super) fn tool(&self, name: &str) -> Option<&Tool> {
        let at = self
            .snapshot
            .index
            .resolve(name)
            .filter(|&at| self.filter.admits(at))?;
        // `resolve` also takes another server's tool for this one, which must not get it run.
        Some(self.snapshot.tool(at)).filter(|tool| {
            tool.name() == name
                || [Provider::OpenAi, Provider::Anthropic, Provider::Gemini]
                    .iter()
                    .any(|&provider| tool.name_for(provider) == name)
        })
    }

    pub(super) fn directory(&self) -> &str {
        self.filter
            .directory
            .get_or_init(|| super::own_tools::directory(&self.snapshot, |tool| self.filter.admits(tool)))
    }

    pub(super) fn allowed(&self) -> impl Iterator<Item = &Tool> {
        self.filter.allowed(self.snapshot.catalog()).map(|(_, tool)| tool)
    }
}

impl Session {
    /// The limits of its adapter, to give to this session's methods as they are or changed. The adapter's filters
    /// and pins hold whatever limits are given, so they are not among these.
    pub fn limits(&self) -> Limits {
        let Source::Run(run) = &self.source else {
            return Limits::new();
        };
        let mut limits = Limits {
            filters: Filters::default(),
            ..run.tenants.limits.clone()
        };
        limits.size.pins.clear();
        limits
    }

    /// Sets the tools that an adapter's run has on offer, for a framework that must know the allowed ones before
    /// a step. Returns the names of those that the filters take away.
    pub fn offer(&self, tools: &Arc<ToolList>) -> Result<Vec<String>, Error> {
        let mut conversation = self.lock();
        self.set_access(&mut conversation, Some(tools))?;
        Ok(conversation.access.denied_names().map(str::to_owned).collect())
    }

    /// The tools that it was last [offered](Session::offer).
    pub fn offered(&self) -> Arc<ToolList> {
        Arc::clone(&self.lock().access.list)
    }

    /// Whether the run's filters let a tool of exactly this name run. One that was not on offer, as when other
    /// middleware hid it or supplies it, is judged by `definition`, and without that by its name.
    pub fn passes_filters(&self, name: &str, definition: Option<&OfferedTool>) -> Result<bool, Error> {
        let (mut conversation, Source::Run(run)) = (self.lock(), &self.source) else {
            return Ok(true);
        };
        self.set_access(&mut conversation, None)?;
        if conversation.access.list.contains(name) {
            return Ok(conversation.access.allows(name));
        }
        let tool = definition.map_or_else(|| OfferedTool::new(Tool::new(name, ""), None), Clone::clone);
        let alone = Arc::new(ToolList::new(0, &[tool], None, &Catalog::default()));
        // Most patterns match nothing in a list of one, which is no cause for a warning.
        let unheard = Notices::default();
        Ok(Access::new(&alone, &run.filters, &run.tenants.limits, &unheard)?.allows(name))
    }

    pub(super) fn view(
        &self,
        conversation: &mut Conversation,
        tools: Option<&Arc<ToolList>>,
        limits: &Limits,
    ) -> Result<View, Error> {
        self.set_access(conversation, tools)?;
        let (engine, limits) = (self.engine(conversation), conversation.access.narrow(limits));
        let snapshot = engine.snapshot();
        Ok(View {
            filter: snapshot.filter(&limits)?,
            snapshot,
            engine,
            limits,
        })
    }

    /// The engine that has the session's tools, allowed or not.
    pub(super) fn engine(&self, conversation: &Conversation) -> Arc<Engine> {
        match &self.source {
            Source::Router(engine) => Arc::clone(engine),
            Source::Run(run) => run.store.engine_over(&conversation.access.list, &run.tenants),
        }
    }

    /// The allowed tool of this name, as the catalog or a provider spells it.
    pub(crate) fn allowed_tool(&self, name: &str, limits: &Limits) -> Result<Option<Tool>, Error> {
        Ok(self.view(&mut self.lock(), None, limits)?.tool(name).cloned())
    }

    pub(crate) fn is_search_tool(&self, name: &str) -> bool {
        self.options().search_tool() == Some(name)
    }

    pub(crate) fn options(&self) -> &AdapterOptions {
        static OF_ROUTER: LazyLock<AdapterOptions> = LazyLock::new(AdapterOptions::default);
        match &self.source {
            Source::Router(_) => &OF_ROUTER,
            Source::Run(run) => &run.tenants.options,
        }
    }

    pub(super) fn request_storage(&self) -> RequestStorage {
        match &self.source {
            Source::Router(engine) => request_storage(&engine.tracker),
            Source::Run(run) => run.requests,
        }
    }

    pub(super) fn notices(&self) -> Option<&Notices> {
        match &self.source {
            Source::Router(_) => None,
            Source::Run(run) => Some(&run.tenants.notices),
        }
    }

    /// Applies the run's filters to `tools`, or else to the adapter's, or else to the last ones.
    fn set_access(
        &self,
        conversation: &mut Conversation,
        tools: Option<&Arc<ToolList>>,
    ) -> Result<(), Error> {
        let Source::Run(run) = &self.source else {
            return Ok(());
        };
        let (tenants, known) = (&*run.tenants, &conversation.access);
        let catalog = tenants.catalog.load();
        let tools = tools.or(catalog.as_ref()).unwrap_or(&known.list);
        if !Arc::ptr_eq(tools, &known.list) || run.filters != known.filter {
            conversation.access =
                tenants
                    .lists
                    .access(tools, &run.filters, &tenants.limits, &tenants.notices)?;
        }
        Ok(())
    }
}
