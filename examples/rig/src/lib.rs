//! toolcue as a hook for [rig](https://docs.rs/rig-agent) agents.
//!
//! Make one [`Toolcue`] for an agent. Then give each conversation its own hook, and add a clone of
//! that hook to each of its prompts: `agent.prompt(request).add_hook(toolcue.conversation())`.
//!
//! Give it `Limits::new().working_set(Delivery::List)`, so that the tool list, and with it the provider's
//! prompt cache, holds from step to step. For OpenAI's Chat Completions API, which takes at most 128 tools,
//! add `.provider(Provider::OpenAi)`.
//!
//! For a tenant with filters and a history of its own, make another [`Toolcue`] on the same tools. To go on in
//! another process, save [`Conversation::shown`] with the messages, and give both to [`Toolcue::resume`].

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};

use rig_agent::agent::hook::{
    AgentHook, CompletionCallAction, CompletionCallEvent, DispatchAction, DispatchEvent, HookContext,
    InvalidToolCallAction, InvalidToolCallContext, InvalidToolCallReason, OutcomeAction, OutcomeEvent,
    RequestPatch, RunStart, RunStartAction,
};
use rig_agent::core::completion::ToolDefinition;
use rig_agent::core::effect::EffectKind;
use rig_agent::core::message::{AssistantContent, Message, ToolName};
use rig_agent::tool::server::ToolServerHandle;
use rig_agent::tool::{DynamicTool, ToolOutput};
use serde_json::Value;
use toolcue::{Call, Delivery, Limits, Outcome, Router, Session, Tool, Transcript, Turn};

const SEARCH: &str = "search_tools";
/// Fewer steps than this say too little about how often lists change.
const MIN_STEPS_FOR_ADVICE: u64 = 4;

/// A router behind one agent's tools.
#[derive(Clone)]
pub struct Toolcue(Arc<Shared>);

struct Shared {
    router: Router,
    limits: Limits,
    server: ToolServerHandle,
    indexed: Mutex<Vec<ToolDefinition>>,
    store_warning: Once,
    /// The steps that followed another of their conversation, and how many of them changed the list.
    later_steps: AtomicU64,
    changed_lists: AtomicU64,
    advice: Once,
}

/// The hook for one conversation. Clones belong to the same one.
#[derive(Clone)]
pub struct Conversation {
    shared: Arc<Shared>,
    state: Arc<Mutex<State>>,
}

struct State {
    session: Session,
    shown: Vec<String>,
}

impl Toolcue {
    /// Adds `search_tools` to the tools of `agent.tool_server_handle()`, which become the router's catalog.
    pub fn new(server: &ToolServerHandle, router: Router, limits: Limits) -> Self {
        let search = Session::search_tool();
        server.add_dynamic_tool(DynamicTool::new(
            ToolName::new(SEARCH).expect("the name is not empty"),
            search.description(),
            search.schema(),
            // A tool cannot tell which conversation calls it, so the hook fills the answer in.
            |_| Box::pin(async { Ok(ToolOutput::text("")) }),
        ));
        let (server, indexed) = (server.clone(), Mutex::default());
        let shared = Shared {
            router,
            limits,
            server,
            indexed,
            store_warning: Once::new(),
            later_steps: AtomicU64::new(0),
            changed_lists: AtomicU64::new(0),
            advice: Once::new(),
        };
        shared.follow_tool_list();
        Self(Arc::new(shared))
    }

    /// Starts a conversation.
    pub fn conversation(&self) -> Conversation {
        let state = State {
            session: self.0.router.session(),
            shown: Vec::new(),
        };
        Conversation {
            shared: Arc::clone(&self.0),
            state: Arc::new(Mutex::new(state)),
        }
    }

    /// Goes on with a conversation that began elsewhere, from its messages and its last list.
    pub fn resume(&self, history: &[Message], shown: Vec<String>) -> Conversation {
        let conversation = self.conversation();
        let mut state = lock(&conversation.state);
        state.session.resume(&transcript(history), &shown);
        state.shown = shown;
        drop(state);
        conversation
    }
}

/// The requests and calls of these messages. A search is no call.
fn transcript(history: &[Message]) -> Transcript {
    let mut turns = Vec::new();
    for message in history {
        turns.extend(message.rag_text().map(Turn::new));
        let (Message::Assistant(reply), Some(turn)) = (message, turns.last_mut()) else {
            continue;
        };
        let names = reply.content.iter().filter_map(|part| match part {
            AssistantContent::ToolCall(call) => Some(call.function.name.as_str()),
            _ => None,
        });
        for (at, name) in names.filter(|&name| name != SEARCH).enumerate() {
            let call = Call::from(name);
            turn.calls.push(if at == 0 { call } else { call.together() });
        }
    }
    Transcript::new(turns)
}

impl Shared {
    fn count_later_step(&self, list_changed: bool) {
        let steps = self.later_steps.fetch_add(1, Relaxed) + 1;
        let changes = self.changed_lists.fetch_add(list_changed.into(), Relaxed) + u64::from(list_changed);
        if steps >= MIN_STEPS_FOR_ADVICE && 2 * changes > steps {
            self.advice.call_once(|| {
                log::warn!(
                    target: "toolcue",
                    "toolcue changed the tool list on {changes} of {steps} steps, and each change voids the \
                     prompt cache; Limits::working_set keeps it"
                );
            });
        }
    }

    fn follow_tool_list(&self) {
        let mut indexed = lock(&self.indexed);
        let tools = self.server.static_tool_defs();
        if *indexed != tools {
            let routed = tools.iter().filter(|tool| tool.name.as_str() != SEARCH);
            let convert = |tool: &ToolDefinition| {
                Tool::with_schema(tool.name.as_str(), &tool.description, tool.parameters.clone())
            };
            self.router.set_catalog(routed.map(convert).collect());
            *indexed = tools;
            for warning in self.limits.warnings(&self.router.catalog()).unwrap_or_default() {
                eprintln!("warning: {warning}");
            }
        }
    }
}

impl Conversation {
    /// The names on the latest list, in order.
    pub fn shown(&self) -> Vec<String> {
        lock(&self.state).shown.clone()
    }

    fn record(&self, tool: &str, outcome: Outcome) {
        if let Err(error) = lock(&self.state).session.record_in_step(tool, outcome) {
            self.shared
                .store_warning
                .call_once(|| eprintln!("warning: calls are not being stored: {error}"));
        }
    }
}

impl AgentHook for Conversation {
    async fn on_run_start(&self, _: &HookContext, event: RunStart<'_>) -> RunStartAction {
        if let Some(request) = event.prompt.rag_text() {
            lock(&self.state).session.ask(&request);
        }
        RunStartAction::continue_run()
    }

    async fn on_completion_call(&self, _: &HookContext, _: CompletionCallEvent<'_>) -> CompletionCallAction {
        self.shared.follow_tool_list();
        let mut state = lock(&self.state);
        match state.session.route(&self.shared.limits) {
            Ok(shortlist) => {
                let before = std::mem::take(&mut state.shown);
                state.shown = [SEARCH]
                    .into_iter()
                    .chain(shortlist.names())
                    .map(str::to_owned)
                    .collect();
                // A working set changes only when that pays.
                if !before.is_empty()
                    && self.shared.limits != self.shared.limits.clone().working_set(Delivery::List)
                {
                    self.shared.count_later_step(before != state.shown);
                }
                CompletionCallAction::patch(RequestPatch::default().active_tools(state.shown.clone()))
            }
            Err(error) => CompletionCallAction::stop(error.to_string()),
        }
    }

    /// rig lists tools in the order of their registration, and a working set needs its own.
    async fn on_dispatch(&self, _: &HookContext, event: DispatchEvent<'_>) -> DispatchAction {
        if event.completion_request().is_none() {
            return DispatchAction::proceed();
        }
        let (mut effect, state) = (event.kind.clone(), lock(&self.state));
        if let EffectKind::Completion { request, .. } = &mut effect {
            request
                .tools
                .sort_by_key(|tool| state.shown.iter().position(|name| name == tool.name.as_str()));
        }
        DispatchAction::patch(effect)
    }

    /// By default rig ends the run when the model names a tool that it was not shown.
    async fn on_invalid_tool_call(
        &self,
        _: &HookContext,
        call: &InvalidToolCallContext,
    ) -> Option<InvalidToolCallAction> {
        if call.reason != InvalidToolCallReason::UnknownTool {
            return None;
        }
        let name = &call.tool_name;
        let answer = lock(&self.state)
            .session
            .answer_unlisted(name, &self.shared.limits)
            .ok()
            .flatten();
        Some(InvalidToolCallAction::skip(
            answer.unwrap_or_else(|| format!("{name} is not available.")),
        ))
    }

    async fn on_outcome(&self, _: &HookContext, event: OutcomeEvent<'_>) -> OutcomeAction {
        match (event.tool_name(), event.tool_result()) {
            (Some(SEARCH), _) => {
                let arguments: Value =
                    serde_json::from_str(event.tool_args().unwrap_or("")).unwrap_or_default();
                let query = arguments["query"].as_str().unwrap_or("");
                let answer = lock(&self.state)
                    .session
                    .answer_search(query, &self.shared.limits);
                let answer = answer.unwrap_or_else(|error| error.to_string());
                return OutcomeAction::rewrite_tool_result(&event, answer);
            }
            (Some(_), Some(result)) if result.is_skipped() => {}
            (Some(tool), Some(result)) if result.is_success() => self.record(tool, Outcome::Ok),
            (Some(tool), _) => self.record(tool, Outcome::Failed),
            (None, _) => {}
        }
        OutcomeAction::proceed()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
