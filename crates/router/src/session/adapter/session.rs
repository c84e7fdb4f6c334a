//! One conversation behind an adapter, as one run sees it.

use std::sync::Arc;

use hashbrown::HashSet;
use parking_lot::{Mutex, MutexGuard};
use toolcue_catalog::internal::nearest;
use toolcue_catalog::{Catalog, Tool};
use toolcue_cooccur::internal::{ShownList, head, record_list};
use toolcue_cooccur::{Call, Placement, StoreError, Transcript, Turn};

use super::notices::Notices;
use super::progress::{Progress, SavedState};
use super::stores::Store;
use super::tools::{Access, RunFilter};
use super::{Adapter, AdapterMode, ChangeReason, OfferedTool, Step, StepReport, ToolList};
use crate::session::Conversation;
use crate::session::search::limits_of_search;
use crate::{Delivery, Error, Limits, Provider, Router, Session, Shortlist};

/// An adapter does not know its model, so a working set keeps to what OpenAI's Chat Completions API takes.
const MAX_TOOLS_IN_A_REQUEST: usize = 128;
/// How much of a search's words a report quotes.
const MAX_QUERY_BYTES: usize = 500;
const MAX_SUGGESTIONS: usize = 3;

/// One conversation, under the filters of one run. Clones are the same conversation.
#[derive(Clone)]
pub struct AdapterSession {
    adapter: Adapter,
    store: Arc<Store>,
    /// Its key in the pool, if it is there.
    key: Option<String>,
    progress: Arc<Mutex<Progress>>,
    filter: Arc<RunFilter>,
}

/// What a framework knows before a model call.
#[derive(Debug, Clone, Copy)]
pub struct StepInput<'a> {
    /// The conversation so far, as `toolcue_traces::read_messages` gives it. Leave out summaries that come in
    /// the user's role. Calls of the search tool and of unknown tools may stay.
    pub messages: &'a Transcript,
    /// An id of the latest request, where the framework has one. Otherwise requests are counted.
    pub turn: Option<&'a str>,
    /// The latest [`Step::state`] that the messages hold. If another process gave it, the conversation goes
    /// on from there, with the same list.
    pub state: Option<&'a str>,
    /// Tools that are sent first whatever the router says, as those that the provider loads on demand.
    pub passed: &'a [String],
    /// Tools that this model call must have, as for a `tool_choice`.
    pub required: &'a [String],
    /// How many tools the request has beside the list's, the search tool included.
    pub other_tools: usize,
    /// Whether this model takes tools inside the conversation. If not, inline delivery gives way to a list.
    pub can_reveal: bool,
}

impl<'a> StepInput<'a> {
    /// These messages, and nothing else.
    pub fn new(messages: &'a Transcript) -> Self {
        Self {
            messages,
            turn: None,
            state: None,
            passed: &[],
            required: &[],
            other_tools: 0,
            can_reveal: false,
        }
    }
}

impl AdapterSession {
    pub(super) fn new(
        adapter: Adapter,
        store: Arc<Store>,
        key: Option<String>,
        progress: Arc<Mutex<Progress>>,
        filter: RunFilter,
    ) -> Self {
        let filter = Arc::new(filter);
        Self {
            adapter,
            store,
            key,
            progress,
            filter,
        }
    }

    /// Call before each model call, with the tools on offer.
    ///
    /// It fails only for settings that cannot be met: a bad pattern, pins over the budget, or a tool that
    /// has the search tool's name.
    pub fn step(&self, tools: &Arc<ToolList>, input: StepInput<'_>) -> Result<Step, Error> {
        if let Some(name) = self.adapter.search_tool().filter(|name| tools.contains(name)) {
            let reason =
                format!("the agent has its own tool {name:?}; give toolcue's another name with search_tool=");
            return Err(Error::setting("search_tool", reason));
        }
        let mut progress = self.lock(Some(tools))?;
        self.catch_up(&mut progress, &input, false);
        progress.follow(&input);
        progress.session.conversation.begin_step();
        progress.model_calls = progress.model_calls.saturating_add(1);

        let mode = self.adapter.0.options.mode;
        let delivery = self.delivery(&input);
        let report = match mode {
            AdapterMode::Record => {
                // The user's router gets its catalog all the same, for audits and reports.
                self.router_for(&progress.access);
                None
            }
            _ => Some(self.route(&mut progress, &input, delivery)?),
        };
        let (send, reveal) = match &report {
            Some(report) if mode == AdapterMode::Narrow => {
                let is_inline = delivery == Some(Delivery::Inline) && report.reason != ChangeReason::First;
                let reveal = if is_inline {
                    report.added.clone()
                } else {
                    Vec::new()
                };
                (names_to_send(&progress.access, &input, &report.tools), reveal)
            }
            _ => (
                progress.access.allowed_names().map(str::to_owned).collect(),
                Vec::new(),
            ),
        };
        let state = progress.save(input.state, delivery.is_none());
        if let Some(key) = &self.key {
            let bytes = progress.session.conversation.text_bytes() + state.len();
            self.adapter.0.sessions.set_size(key, bytes);
        }
        Ok(Step {
            send,
            reveal,
            state,
            report,
        })
    }

    /// The [`Step::state`] of the latest step.
    pub fn state(&self) -> Option<String> {
        self.progress.lock().state.clone()
    }

    /// Whether this process made the model call that gave `state`, or without one any model call.
    pub fn is_at(&self, state: Option<&str>) -> bool {
        self.progress.lock().is_at(state)
    }

    /// Takes a conversation up between a model call and its tools, as after an approval. The last step of
    /// the messages is the one that is about to run. Does nothing if it [`is_at`](Self::is_at) their state.
    pub fn resume(&self, tools: &Arc<ToolList>, input: StepInput<'_>) -> Result<(), Error> {
        let mut progress = self.lock(Some(tools))?;
        self.catch_up(&mut progress, &input, true);
        Ok(())
    }

    /// Sets the tools on offer, for a framework that must know the allowed ones before a step. Returns the
    /// names of those that the filters take away.
    pub fn offer(&self, tools: &Arc<ToolList>) -> Result<Vec<String>, Error> {
        let progress = self.lock(Some(tools))?;
        Ok(progress.access.denied_names().map(str::to_owned).collect())
    }

    /// The tools that this conversation was last offered.
    pub fn tools(&self) -> Arc<ToolList> {
        Arc::clone(&self.progress.lock().access.list)
    }

    /// Whether the tool of exactly this name may run. One that was not on offer, as when other middleware
    /// hid it or supplies it, is judged by `definition`, and without that by its name.
    pub fn allows(&self, name: &str, definition: Option<&OfferedTool>) -> Result<bool, Error> {
        let progress = self.lock(None)?;
        if progress.access.list.contains(name) {
            return Ok(progress.access.allows(name));
        }
        let tool = definition.map_or_else(|| OfferedTool::new(Tool::new(name, ""), None), Clone::clone);
        let alone = Arc::new(ToolList::new(0, &[tool], None, &Catalog::default()));
        // Most patterns match nothing in a list of one, which is no cause for a warning.
        let unheard = Notices::default();
        Ok(Access::new(&alone, &self.filter, &self.adapter.0.limits, &unheard)?.allows(name))
    }

    /// The text for a model that called a tool that is denied or unknown. It names only allowed tools.
    pub fn refusal(&self, name: &str) -> Result<String, Error> {
        let access = Arc::clone(&self.lock(None)?.access);
        let mut text = format!("The tool '{name}' is not available, and was not run.");
        if access.list.contains(name) {
            return Ok(text);
        }
        let similar = nearest(name, access.allowed_names(), MAX_SUGGESTIONS);
        if !similar.is_empty() {
            text += &format!(" Did you mean {}?", similar.join(" or "));
        }
        if let Some(search_tool) = self.adapter.search_tool() {
            text += &format!(" {search_tool} finds more tools.");
        }
        Ok(text)
    }

    /// Runs the search tool. See [`Session::answer_search`].
    pub fn answer_search(&self, query: &str) -> Result<String, Error> {
        let mut progress = self.lock(None)?;
        progress.searches.push(head(query, MAX_QUERY_BYTES).to_owned());
        self.with_router(&mut progress, |session, limits| {
            session.answer_search(query, &limits)
        })
    }

    /// For a framework that cannot run a tool that the model was not shown. See [`Session::answer_unlisted`].
    pub fn answer_unlisted(&self, name: &str) -> Result<Option<String>, Error> {
        let mut progress = self.lock(None)?;
        let answer = self.with_router(&mut progress, |session, limits| {
            session.answer_unlisted(name, &limits)
        })?;
        // It costs a model call, as a search does.
        if answer.is_some() {
            progress.searches.push(name.to_owned());
        }
        Ok(answer)
    }

    /// Records a call. Those since the last model call are one step. Its `said` and `result` are needed only
    /// if the next step's messages lack them.
    pub fn record(&self, mut call: Call) {
        let mut progress = self.progress.lock();
        let Session {
            conversation,
            recorder,
            ..
        } = &mut progress.session;
        // Until its first call, a resumed conversation went by the key of its earlier session.
        conversation.recorded_by(recorder);
        if conversation.step_has_calls() {
            call = call.together();
        }
        call.placement = conversation.placement(&call.tool);
        if call.placement == Placement::Missed && !progress.missed.contains(&call.tool) {
            progress.missed.push(call.tool.clone());
        }
        if let Err(Error::Store(error)) = progress.session.record_call(call) {
            self.warn_of_store(&error);
        }
    }

    /// Ranks for a framework's own search tool. `calls` are the run's so far. Nothing is noted or recorded.
    pub fn rank(&self, tools: &Arc<ToolList>, query: &str, calls: Vec<String>) -> Result<Shortlist, Error> {
        let access = Arc::clone(&self.lock(Some(tools))?.access);
        let (router, limits) = self.router_for(&access);
        let so_far = Transcript::new([Turn::default().with_calls(calls)]);
        Conversation::rebuild(None, &so_far, Vec::new()).rank_query(
            &router,
            query,
            &limits_of_search(&limits),
        )
    }

    /// Locks the conversation, with this run's filters applied to `tools`, or else to the last ones.
    fn lock(&self, tools: Option<&Arc<ToolList>>) -> Result<MutexGuard<'_, Progress>, Error> {
        let (shared, mut progress) = (&*self.adapter.0, self.progress.lock());
        let known = &progress.access;
        let tools = tools.unwrap_or(&known.list);
        if !Arc::ptr_eq(tools, &known.list) || self.filter != known.filter {
            progress.access = (shared.lists).access(tools, &self.filter, &shared.limits, &shared.notices)?;
        }
        Ok(progress)
    }

    fn catch_up(&self, progress: &mut Progress, input: &StepInput<'_>, is_calling: bool) {
        if progress.is_at(input.state) {
            return;
        }
        let has_lists = self.adapter.0.options.mode != AdapterMode::Record;
        let state = input.state.filter(|_| has_lists).unwrap_or("{}");
        let saved = serde_json::from_str(state).unwrap_or_else(|error| {
            self.adapter.0.notices.warn("state", || {
                format!("toolcue starts a new tool list, since the saved state cannot be read: {error}")
            });
            SavedState::default()
        });
        progress.resume(input, &saved, self.adapter.search_tool(), is_calling);
    }

    fn delivery(&self, input: &StepInput<'_>) -> Option<Delivery> {
        let (shared, wanted) = (&*self.adapter.0, self.adapter.0.limits.working_set);
        if wanted != Some(Delivery::Inline) || input.can_reveal {
            return wanted;
        }
        shared.notices.warn("inline", || {
            "toolcue sends the working set as a list, since this model cannot be given tools inline"
                .to_owned()
        });
        Some(Delivery::List)
    }

    fn router_for(&self, access: &Access) -> (Router, Limits) {
        let shared = &*self.adapter.0;
        let placed = shared.indexes.place(access.list.catalog());
        let router = (self.store).router_over(&placed.snapshot, &shared.signals, &shared.indexes);
        (router, access.limits_in(&placed, &shared.limits))
    }

    /// An idle conversation does not hold the router that it last used, which would keep an old index alive.
    fn with_router<T>(&self, progress: &mut Progress, work: impl FnOnce(&mut Session, Limits) -> T) -> T {
        let (router, limits) = self.router_for(&progress.access);
        progress.session.router = router;
        let result = work(&mut progress.session, limits);
        progress.session.router = self.store.router().clone();
        result
    }

    fn route(
        &self,
        progress: &mut Progress,
        input: &StepInput<'_>,
        delivery: Option<Delivery>,
    ) -> Result<StepReport, Error> {
        let shadow = self.adapter.0.options.mode == AdapterMode::Shadow;
        let (access, conversation) = (Arc::clone(&progress.access), &mut progress.session.conversation);
        // In shadow mode, a tool that was missed is one that the model would have searched for.
        let missed = progress.missed.iter().filter(|_| shadow);
        // Taken in like a find, a required tool changes a working set once, and not again when it is let go.
        let required = input.required.iter().filter(|_| delivery.is_some());
        for name in missed.chain(required).filter(|name| access.allows(name)) {
            conversation.take_in(name);
        }
        let has_finds = conversation.new_finds().next().is_some();
        let before = conversation.has_list().then(|| conversation.shown().to_vec());

        let shortlist = self.with_router(progress, |session, mut limits| {
            limits.working_set = delivery;
            let may_be_openai = matches!(limits.rules.provider, Provider::Mcp | Provider::OpenAi);
            if delivery == Some(Delivery::List) && limits.k.is_none() && may_be_openai {
                // A shadow's request lacks the search tool that the real one would have.
                let taken = input.other_tools + usize::from(shadow) + access.pins.len();
                limits.k = Some(MAX_TOOLS_IN_A_REQUEST.saturating_sub(taken));
            }
            session.route(&limits)
        })?;

        let (tools, previous) = (shortlist.names(), before.as_deref().unwrap_or_default());
        let previous: Vec<&str> = previous.iter().map(Tool::name).collect();
        let is_new_request =
            (progress.session.transcript().turns.last()).is_none_or(|turn| turn.calls.is_empty());
        let reason = if before.is_none() {
            ChangeReason::First
        } else if tools == previous {
            ChangeReason::Kept
        } else if previous.iter().any(|name| !access.allows(name)) {
            ChangeReason::Tools
        } else if has_finds {
            ChangeReason::Search
        } else if is_new_request {
            ChangeReason::Request
        } else {
            ChangeReason::Calls
        };
        if before.is_some() && delivery.is_none() {
            self.adapter
                .0
                .notices
                .count_later_step(reason != ChangeReason::Kept);
        }
        let costs = shortlist.evidence.snapshot.costs(&shortlist.evidence.filter);
        let report = StepReport {
            conversation: progress.session.name.clone(),
            number: progress.model_calls,
            added: only_in(&tools, &previous),
            removed: only_in(&previous, &tools),
            tools: tools.into_iter().map(str::to_owned).collect(),
            reason,
            tokens: shortlist
                .hits()
                .iter()
                .map(|hit| costs.each[hit.id as usize])
                .sum(),
            catalog_tokens: costs.total,
            searches: std::mem::take(&mut progress.searches),
            missed: std::mem::take(&mut progress.missed),
            shadow,
        };
        self.record_list(progress, &report);
        Ok(report)
    }

    fn record_list(&self, progress: &mut Progress, report: &StepReport) {
        let would_search = report.shadow && !report.missed.is_empty();
        let list = ShownList {
            task: progress.task,
            tools: report.tools.len() as u64,
            tokens: report.tokens as u64,
            catalog_tokens: report.catalog_tokens as u64,
            searches: report.searches.len() as u64 + u64::from(would_search),
            shadow: report.shadow,
        };
        if let Err(error) = record_list(progress.session.recorder(), list) {
            self.warn_of_store(&error);
        }
    }

    fn warn_of_store(&self, error: &StoreError) {
        let topic = format!("store {:?}", self.store.router().tracker().path());
        let message = || format!("toolcue goes on without storing calls: {error}");
        self.adapter.0.notices.warn(&topic, message);
    }
}

/// The tools that pass through, the list, then those that the run requires. The filters hold for all three.
fn names_to_send(access: &Access, input: &StepInput<'_>, list: &[String]) -> Vec<String> {
    if input.passed.is_empty() && input.required.is_empty() {
        return list.to_vec();
    }
    let mut seen = HashSet::new();
    let names = input.passed.iter().chain(list).chain(input.required);
    names
        .filter(|&name| access.allows(name) && seen.insert(name))
        .cloned()
        .collect()
}

fn only_in(names: &[&str], others: &[&str]) -> Vec<String> {
    if names == others {
        return Vec::new();
    }
    let others: HashSet<&str> = others.iter().copied().collect();
    let own = names.iter().filter(|name| !others.contains(*name));
    own.map(|&name| name.to_owned()).collect()
}
