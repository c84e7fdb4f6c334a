//! The entry point. Each method hands its work to the engine, a session or a report.

mod builder;

use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;
use serde_json::Value;
use toolcue_catalog::{Catalog, Tool};
use toolcue_cooccur::{CoOccurrenceTracker, Transcript};

use crate::engine::{Engine, Route};
use crate::reports::digest::digest;
use crate::shortlist::deferred::with_the_rest_deferred;
use crate::{Audit, Error, Limits, Session, Shortlist, Weight};

pub use builder::RouterBuilder;

/// Picks the tools for each step of an agent. Clones share one router, and any thread may use it.
#[derive(Clone)]
pub struct Router(pub(crate) Arc<Engine>);

impl Router {
    /// Starts to set up a router over these tools.
    pub fn builder(catalog: Catalog) -> RouterBuilder {
        RouterBuilder::new(catalog)
    }

    /// The shortlist for the next step of a session so far, whose last turn is the current one. It
    /// records nothing.
    ///
    /// It fails only for limits that cannot be met or a [`Signal`](crate::Signal) that fails.
    pub fn route(&self, transcript: &Transcript, limits: &Limits) -> Result<Shortlist, Error> {
        self.0.route(Route::new(transcript, limits, None))
    }

    /// The same for a conversation that keeps its own state. `shown` is the list of its previous model
    /// call, which a [working set](Limits::working_set) goes on from.
    /// `found` is what a search has just turned up, the best first, which is listed as far as the limits
    /// allow. A name that is unknown or not allowed is dropped.
    pub fn route_from(
        &self,
        transcript: &Transcript,
        limits: &Limits,
        shown: &[impl AsRef<str>],
        found: &[impl AsRef<str>],
    ) -> Result<Shortlist, Error> {
        let snapshot = self.0.snapshot();
        // A tool that the catalog has lost keeps its place, so that the change is seen.
        let tool = |name: &str| {
            snapshot
                .catalog()
                .resolve(name)
                .cloned()
                .unwrap_or_else(|| Tool::new(name, ""))
        };
        self.0.route(Route {
            shown: &Vec::from_iter(shown.iter().map(|name| tool(name.as_ref()))),
            found: &Vec::from_iter(found.iter().map(AsRef::as_ref)),
            ..Route::new(transcript, limits, None)
        })
    }

    /// Routes many sessions on all cores. The replies are in the same order.
    pub fn route_batch(&self, transcripts: &[Transcript], limits: &Limits) -> Vec<Result<Shortlist, Error>> {
        // Counts the tokens once here, not once on each thread.
        if limits.size.budget.is_some() || limits.working_set.is_some() {
            let snapshot = self.0.snapshot();
            _ = snapshot
                .filter(limits)
                .map(|filter| snapshot.costs(&filter).total);
        }
        transcripts
            .par_iter()
            .map(|transcript| self.route(transcript, limits))
            .collect()
    }

    /// Starts a session, which routes and records one conversation.
    pub fn session(&self) -> Session {
        Session::of_router(Arc::clone(&self.0), None)
    }

    /// The same, under a name to forget it by. Only a hash of the name is stored.
    pub fn session_named(&self, name: &str) -> Session {
        Session::of_router(Arc::clone(&self.0), Some(name))
    }

    /// The history.
    pub fn tracker(&self) -> &CoOccurrenceTracker {
        &self.0.tracker
    }

    /// How history is blended with text.
    pub fn co_occurrence_weight(&self) -> Weight {
        self.0.weight
    }

    /// A copy of the catalog as it is now.
    pub fn catalog(&self) -> Catalog {
        self.0.snapshot().catalog().clone()
    }

    /// Whether the catalog has a tool of exactly this name that the filters allow. Check it before
    /// running a tool that a model names.
    pub fn allows(&self, name: &str, limits: &Limits) -> Result<bool, Error> {
        let snapshot = self.0.snapshot();
        let filter = snapshot.filter(limits)?;
        Ok(snapshot
            .index
            .position(name)
            .is_some_and(|tool| filter.admits(tool)))
    }

    /// Up to three allowed tools that `name` could be a slip for, the likeliest first.
    pub fn suggest(&self, name: &str, limits: &Limits) -> Result<Vec<String>, Error> {
        let snapshot = self.0.snapshot();
        let filter = snapshot.filter(limits)?;
        let names = filter.allowed(snapshot.catalog()).map(|(_, tool)| tool.name());
        Ok(toolcue_catalog::internal::nearest(name, names, 3)
            .into_iter()
            .map(str::to_owned)
            .collect())
    }

    /// Adds a tool, and returns the one of the same name that it replaces. Routing goes on meanwhile.
    pub fn insert(&self, tool: Tool) -> Option<Tool> {
        self.0.edit(|catalog| catalog.insert(tool))
    }

    /// Removes the tool of this name. Its history stays.
    pub fn remove(&self, name: &str) -> Option<Tool> {
        self.0.edit(|catalog| catalog.remove(name))
    }

    /// Replaces the catalog. Only the tools that differ are analysed.
    pub fn set_catalog(&self, catalog: Catalog) {
        self.0.edit(|current| *current = catalog);
    }

    /// Brings the weights of [`Weight::Auto`] and of working sets up to date before returning. A router does this by itself
    /// in the background, so only a test or a replay needs it.
    pub fn refit(&self) {
        self.0.refit();
    }

    /// What went wrong in the latest fit of [`Weight::Auto`], such as a [`Signal`](crate::Signal) that
    /// failed for past steps. Those steps are left out, and routing goes on.
    pub fn fit_warning(&self) -> Option<String> {
        self.0.models.next_call.warning()
    }

    /// Every allowed tool for a request's `tools`: the pins as they are, then the rest with
    /// `defer_loading`. The limits must name Anthropic or OpenAI Responses as the provider.
    pub fn deferred_tools(&self, limits: &Limits) -> Result<Vec<Value>, Error> {
        let snapshot = self.0.snapshot();
        let filter = snapshot.filter(limits)?;
        with_the_rest_deferred(&filter.pins, &snapshot, &filter)
    }

    /// An "## Available Tools" section of at most `max_chars` characters, the most used first. It is
    /// empty if there is nothing to list or no room for the header.
    ///
    /// Tools that the catalog lacks are taken to be built in, and left out. With an empty catalog,
    /// those are the names in the history that have no server.
    pub fn digest(&self, max_chars: usize, limits: &Limits) -> Result<String, Error> {
        digest(&self.0, max_chars, limits)
    }

    /// Reads the whole history, and weighs the allowed tools in the form that the limits name.
    pub fn audit(&self, limits: &Limits) -> Result<Audit, Error> {
        Audit::new(&self.0, limits)
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router")
            .field("tools", &self.0.snapshot().catalog().len())
            .field("co_occurrence_weight", &self.0.weight)
            .field("store", &self.0.tracker.path())
            .finish()
    }
}
