//! Which tools may one user find and call, and which are pinned for them?

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use toolcue::{Catalog, Provider, Router, Tool, Transcript};
use toolcue_catalog::internal::{Matching, Pattern, split_server};

use super::definitions::{self, without_icons};
use super::schema::InputSchema;
use super::user::User;
use crate::config::{Rules, Server};
use crate::wire::content::OWN_TOOLS;

/// It never changes. A changed tool list or configuration makes a new one.
#[derive(Default)]
pub(crate) struct View {
    pub(crate) rules: Arc<Rules>,
    allowed: HashMap<String, Arc<AllowedTool>>,
    /// By the name on the tool list.
    pub(crate) pinned: BTreeMap<String, Tool>,
    /// The `allow` list of a user with a token, who then knows only of the servers that it is about.
    allow: Option<Vec<Pattern>>,
    servers_with_tools: HashSet<String>,
}

/// A tool that may be called, with what each call needs to know of it.
pub(crate) struct AllowedTool {
    pub(crate) tool: Tool,
    /// `--ask` or its server wants the user to confirm each call.
    asks_user: bool,
    /// Most tools are never called.
    schema: OnceLock<InputSchema>,
}

impl AllowedTool {
    pub(crate) fn schema(&self) -> &InputSchema {
        self.schema.get_or_init(|| InputSchema::new(self.tool.schema()))
    }

    pub(crate) fn needs_consent(&self, server: &Server) -> bool {
        self.asks_user
            || server
                .tools
                .needs_consent(split_server(self.tool.name()).1, self.tool.is_read_only())
    }
}

impl View {
    /// The user's router must have `catalog` already.
    pub(super) fn new(user: &User, rules: Arc<Rules>, catalog: &Catalog, short_names: bool) -> Self {
        let ask: Vec<_> = rules
            .ask
            .iter()
            .map(|rule| Pattern::new(rule, Matching::Loose))
            .collect();
        let mut view = Self {
            rules,
            ..Self::default()
        };
        for tool in catalog.tools() {
            if user
                .router
                .allows(tool.name(), &view.rules.filters)
                .unwrap_or(false)
            {
                let allowed = AllowedTool {
                    tool: tool.clone(),
                    asks_user: ask.iter().any(|rule| rule.matches(tool)) || definitions::needs_user(tool),
                    schema: OnceLock::new(),
                };
                view.allowed.insert(tool.name().to_owned(), Arc::new(allowed));
            }
        }
        for pin in &user.profile.selection.pins {
            for tool in view.pinned_by(&user.router, pin).unwrap_or_default() {
                // A host shows a listed tool's icons to the user.
                let tool = catalog.get(tool.name()).cloned().unwrap_or(tool);
                // Hosts hand the list to a model, whose provider limits a name's length and characters.
                view.pinned
                    .insert(tool.name_for(Provider::OpenAi).into_owned(), tool);
            }
        }
        if short_names {
            view.shorten_pins();
        }
        // Or a user who may call none of a server's tools could still read its resources.
        if let (Some(_), Some(allow)) = (&user.name, &user.profile.selection.allow) {
            view.allow = Some(
                allow
                    .iter()
                    .map(|rule| Pattern::new(rule, Matching::Exact))
                    .collect(),
            );
            let servers = view.allowed.values().filter_map(|allowed| allowed.tool.server());
            view.servers_with_tools = servers.map(str::to_owned).collect();
        }
        view
    }

    fn shorten_pins(&mut self) {
        let mut uses = HashMap::<String, usize>::new();
        for name in self
            .pinned
            .keys()
            .map(|name| split_server(name).1)
            .chain(OWN_TOOLS)
        {
            *uses.entry(name.to_owned()).or_default() += 1;
        }
        for (name, tool) in std::mem::take(&mut self.pinned) {
            let own = split_server(&name).1;
            let is_plain = uses[own] == 1 && !own.contains("__");
            self.pinned
                .insert(if is_plain { own.to_owned() } else { name }, tool);
        }
    }

    pub(super) fn pinned_by(&self, router: &Router, pin: &str) -> Result<Vec<Tool>, toolcue::Error> {
        let shortlist = router.route(&Transcript::default(), &self.rules.filters.clone().k(0).pin(pin))?;
        Ok(shortlist.hits().iter().map(|hit| hit.tool().clone()).collect())
    }

    /// Whether the user gets this server's name, prompts and resources.
    pub(crate) fn shows_server(&self, name: &str) -> bool {
        let is_named = |allow: &Vec<Pattern>| {
            allow
                .iter()
                .any(|rule| rule.matches_server(name) || rule.server_part() == Some(name))
        };
        self.may_show_server(name)
            && (self.allow.as_ref().is_none_or(is_named) || self.servers_with_tools.contains(name))
    }

    /// Whether they could, once the server has listed its tools.
    pub(crate) fn may_show_server(&self, name: &str) -> bool {
        !self.rules.denies_server(name)
    }

    /// The allowed tool of exactly this name.
    pub(crate) fn tool(&self, name: &str) -> Option<Arc<AllowedTool>> {
        self.allowed.get(name).cloned()
    }

    /// The same, as a search gives it.
    pub(crate) fn indexed_tool(&self, name: &str) -> Option<Tool> {
        self.allowed.get(name).map(|allowed| without_icons(&allowed.tool))
    }

    pub(crate) fn allowed(&self) -> Catalog {
        self.allowed
            .values()
            .map(|allowed| allowed.tool.clone())
            .collect()
    }

    /// The catalog's name of a tool on the tool list.
    pub(crate) fn pinned_as(&self, listed: &str) -> Option<String> {
        self.pinned.get(listed).map(|tool| tool.name().to_owned())
    }

    pub(crate) fn is_pinned(&self, tool: &Tool) -> bool {
        self.listed_name(tool).is_some()
    }

    /// A pinned tool's name on the tool list.
    pub(crate) fn listed_name(&self, tool: &Tool) -> Option<&String> {
        let mut pinned = self.pinned.iter();
        pinned.find_map(|(listed, pinned)| (pinned.name() == tool.name()).then_some(listed))
    }
}
