//! What one user has, however many clients they connect. On stdio there is one.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use toolcue::internal::{deny_rules, filter_warnings};
use toolcue::{CoOccurrenceTracker, Router};
use toolcue_catalog::internal::{Matching, Pattern};

use super::resources::ResourceRoutes;
use super::view::View;
use crate::client::UserId;
use crate::config::Profile;

/// What a [`User`] is made from.
pub(crate) struct Account {
    /// `None` where there are no tokens.
    pub(crate) name: Option<String>,
    pub(crate) profile: Profile,
    /// In place of the gateway's.
    pub(crate) history: Option<CoOccurrenceTracker>,
}

pub(crate) struct User {
    pub(crate) id: UserId,
    pub(crate) name: Option<String>,
    pub(crate) profile: Profile,
    pub(crate) router: Router,
    pub(crate) resources: ResourceRoutes,
    pub(crate) activity: Mutex<Activity>,
    view: RwLock<Arc<View>>,
}

/// What a user has done since it was last added to the store's figures.
#[derive(Default, PartialEq)]
pub(crate) struct Activity {
    pub(crate) conversations: u64,
    pub(crate) searches: u64,
    pub(crate) calls: u64,
    /// How often each tool's definition was sent.
    pub(crate) schemas: HashMap<String, u64>,
}

impl std::fmt::Display for User {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.name {
            Some(name) => write!(f, "user {name:?}"),
            None => f.write_str("a client"),
        }
    }
}

impl User {
    /// A bad pattern stops the gateway now, before a deny rule could fail to apply.
    pub(super) fn new(
        name: Option<String>,
        profile: Profile,
        router: Router,
    ) -> Result<Self, toolcue::Error> {
        router.allows("", &profile.filters)?;
        for pin in &profile.selection.pins {
            match router.allows("", &profile.filters.clone().pin(pin)) {
                Ok(_) | Err(toolcue::Error::UnknownPin { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Self {
            id: UserId::next(),
            name,
            profile,
            router,
            resources: ResourceRoutes::default(),
            activity: Mutex::default(),
            view: RwLock::default(),
        })
    }

    pub(crate) fn view(&self) -> Arc<View> {
        Arc::clone(&self.view.read())
    }

    /// Tells whether that changed the pinned tools.
    pub(super) fn set_view(&self, view: View) -> bool {
        let old = std::mem::replace(&mut *self.view.write(), Arc::new(view));
        old.pinned != self.view().pinned
    }

    pub(crate) fn count_schema(&self, tool: &str) {
        *self.activity.lock().schemas.entry(tool.to_owned()).or_default() += 1;
    }

    /// The pins and rules that match nothing.
    pub(super) fn warnings(&self) -> Vec<String> {
        let (view, pins) = (self.view(), &self.profile.selection.pins);
        let unknown_pins = pins
            .iter()
            .filter_map(|pin| view.pinned_by(&self.router, pin).err());
        let mut warnings: Vec<_> = unknown_pins.map(|error| error.to_string()).collect();
        let mut filters = view.rules.filters.clone();
        deny_rules(&mut filters).retain(|rule| !view.rules.applied.contains(rule));
        warnings.extend(filter_warnings(&self.router, &filters));
        let catalog = self.router.catalog();
        for rule in view
            .rules
            .ask
            .iter()
            .filter(|rule| !view.rules.applied.contains(rule))
        {
            let pattern = Pattern::new(rule, Matching::Loose);
            if !catalog.tools().iter().any(|tool| pattern.matches(tool)) {
                warnings.push(format!("ask: {rule:?} matches no tool"));
            }
        }
        warnings
    }
}
