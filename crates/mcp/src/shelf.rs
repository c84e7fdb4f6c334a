//! Which tools are there now, and which of them are allowed and pinned?

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use serde_json::{Value, json};
use toolcue::internal::{filter_warnings, filters_only};
use toolcue::{Catalog, CoOccurrenceTracker, Provider, Router, Tool, Transcript, Weight};

use crate::Error;
use crate::config::Server;
use crate::gateway::Settings;
use crate::pins::PinMemory;
use crate::secrets::Secrets;
use crate::tokens::Tokens;

pub(crate) struct Shelf {
    pub(crate) router: Router,
    pub(crate) tokens: Tokens,
    pub(crate) settings: Settings,
    pub(crate) memory: PinMemory,
    /// By server. One that has not answered yet has its remembered pins, and one that is down its last list.
    stock: Mutex<BTreeMap<String, Vec<Tool>>>,
    view: RwLock<View>,
    secrets: Arc<Secrets>,
}

#[derive(Default)]
struct View {
    allowed: HashMap<String, Tool>,
    /// By the name on the tool list.
    pinned: BTreeMap<String, Tool>,
}

impl Shelf {
    pub(crate) fn new(
        history: CoOccurrenceTracker,
        weight: Weight,
        mut settings: Settings,
        servers: &[Server],
        secrets: Arc<Secrets>,
    ) -> Result<Self, Error> {
        let tokens = Tokens::default();
        let builder = Router::builder(Catalog::default()).token_counter(tokens.clone());
        let router = builder.tracker(history).co_occurrence_weight(weight).build()?;
        settings.filters = filters_only(&settings.filters, 1).provider(Provider::Mcp).brief(false);
        // A bad pattern stops the gateway now, before a deny rule could fail to apply.
        router.allows("", &settings.filters)?;
        for pin in &settings.selection.pins {
            match router.allows("", &settings.filters.clone().pin(pin)) {
                Ok(_) | Err(toolcue::Error::UnknownPin { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let memory = PinMemory::new(router.tracker().path(), &settings.selection.pins);
        let shelf = Self {
            router,
            tokens,
            settings,
            memory,
            stock: Mutex::default(),
            view: RwLock::default(),
            secrets,
        };
        let recalled =
            |server: &Server| Some((server.name.clone(), shelf.read(server, shelf.memory.recall(server)?)));
        let mut stock = shelf.stock.lock();
        stock.extend(servers.iter().filter_map(recalled));
        shelf.arrange(&stock);
        drop(stock);
        Ok(shelf)
    }

    /// Replaces a server's tools, and tells whether that changed the pinned ones.
    pub(crate) fn stock(&self, server: &Server, definitions: Vec<Value>) -> bool {
        let tools = self.read(server, definitions);
        let mut stock = self.stock.lock();
        stock.insert(server.name.clone(), tools);
        let pins_changed = self.arrange(&stock);
        let pinned = self.pinned().into_values().filter(|tool| tool.server() == Some(&server.name));
        let mut definitions = pinned.map(|tool| tool.definition()).collect::<Value>();
        self.secrets.scrub_value(&mut definitions);
        if let Err(error) = self.memory.keep(server, &definitions) {
            self.secrets.log(format_args!("cannot remember the pinned tools in the store: {error}"));
        }
        pins_changed
    }

    fn read(&self, server: &Server, definitions: Vec<Value>) -> Vec<Tool> {
        let (mut tools, mut names) = (Vec::new(), HashSet::new());
        for mut definition in definitions.into_iter().filter(Value::is_object) {
            // A client refuses a whole list over one tool that has no schema.
            if !definition["inputSchema"].is_object() {
                definition["inputSchema"] = json!({"type": "object"});
            }
            match Tool::from_definition(&definition) {
                Ok(tool) if server.offers(tool.name()) && names.insert(tool.name().to_owned()) => {
                    tools.push(tool.on_server(&server.name));
                }
                Ok(_) => {}
                Err(_) => self.secrets.log(format_args!("server {} lists a tool with no name", server.name)),
            }
        }
        tools
    }

    fn arrange(&self, stock: &BTreeMap<String, Vec<Tool>>) -> bool {
        let catalog = self.settings.words.annotate(stock.values().flatten().cloned().collect());
        self.router.set_catalog(catalog.clone());
        let is_allowed =
            |tool: &&Tool| self.router.allows(tool.name(), &self.settings.filters).unwrap_or(false);
        let allowed =
            catalog.tools().iter().filter(is_allowed).map(|tool| (tool.name().into(), tool.clone()));
        let pinned = self.settings.selection.pins.iter().filter_map(|pin| self.pinned_by(pin).ok()).flatten();
        // Hosts hand the list to a model, whose provider limits a name's length and characters.
        let pinned = pinned.map(|tool| (tool.name_for(Provider::OpenAi).into_owned(), tool));
        let view = View { allowed: allowed.collect(), pinned: pinned.collect() };
        let old = std::mem::replace(&mut *self.view.write(), view);
        old.pinned != self.view.read().pinned
    }

    fn pinned_by(&self, pin: &str) -> Result<Vec<Tool>, toolcue::Error> {
        let shortlist =
            self.router.route(&Transcript::default(), &self.settings.filters.clone().k(0).pin(pin))?;
        Ok(shortlist.hits().iter().map(|hit| hit.tool().clone()).collect())
    }

    /// Once every server has answered or failed: counts all tools' tokens, and warns of idle pins and filters.
    pub(crate) fn finish_start(&self) {
        _ = self.router.route(&Transcript::default(), &self.settings.filters.clone().tokens(0));
        self.tokens.release();
        let errors = self.settings.selection.pins.iter().filter_map(|pin| self.pinned_by(pin).err());
        errors.for_each(|error| self.secrets.log(error));
        filter_warnings(&self.router, &self.settings.filters)
            .iter()
            .for_each(|warning| self.secrets.log(warning));
    }

    /// The allowed tool of exactly this name.
    pub(crate) fn tool(&self, name: &str) -> Option<Tool> {
        self.view.read().allowed.get(name).cloned()
    }

    pub(crate) fn allowed(&self) -> Catalog {
        self.view.read().allowed.values().cloned().collect()
    }

    pub(crate) fn pinned(&self) -> BTreeMap<String, Tool> {
        self.view.read().pinned.clone()
    }

    /// The catalog's name of a tool on the tool list.
    pub(crate) fn pinned_as(&self, listed: &str) -> Option<String> {
        self.view.read().pinned.get(listed).map(|tool| tool.name().to_owned())
    }

    pub(crate) fn is_pinned(&self, tool: &Tool) -> bool {
        self.view.read().pinned.values().any(|pinned| pinned.name() == tool.name())
    }
}
