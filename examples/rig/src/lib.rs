//! toolcue as a hook for [rig](https://docs.rs/rig-agent) agents.
//!
//! Make one [`Toolcue`] for an agent. Then give each conversation its own hook, and add a clone of
//! that hook to each of its prompts: `agent.prompt(request).add_hook(toolcue.conversation())`.
//!
//! Give it `Limits::new().working_set(Delivery::List)`, so that the tool list, and with it the provider's
//! prompt cache, holds from step to step. For OpenAI's Chat Completions API, which takes at most 128 tools,
//! add `.provider(Provider::OpenAi)`.
//!
//! For a tenant with filters and a history of its own, start the conversation with [`Toolcue::resume`] and a
//! [`Scope`]. To go on in another process, save [`Conversation::state`] with the messages, and give it there too.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rig_agent::agent::hook::{
    AgentHook, CompletionCallAction, CompletionCallEvent, DispatchAction, DispatchEvent, HookContext,
    InvalidToolCallAction, InvalidToolCallContext, InvalidToolCallReason, OutcomeAction, OutcomeEvent,
    RequestPatch,
};
use rig_agent::core::completion::ToolDefinition;
use rig_agent::core::effect::EffectKind;
use rig_agent::core::message::{AssistantContent, Message, ToolName};
use rig_agent::tool::server::ToolServerHandle;
use rig_agent::tool::{DynamicTool, ToolOutput};
use serde_json::Value;
use toolcue::{
    Adapter, AdapterOptions, Call, Limits, Outcome, Router, Scope, Session, StepInput, Tool,
    Transcript, Turn,
};

const SEARCH: &str = "search_tools";

/// A router behind one agent's tools.
#[derive(Clone)]
pub struct Toolcue(Arc<Shared>);

struct Shared {
    adapter: Adapter,
    server: ToolServerHandle,
    indexed: Mutex<Vec<ToolDefinition>>,
}

/// The hook for one conversation. Clones belong to the same one.
#[derive(Clone)]
pub struct Conversation {
    shared: Arc<Shared>,
    session: Session,
    /// The state that it was resumed from.
    saved: Option<String>,
    /// The latest list, in order.
    shown: Arc<Mutex<Vec<String>>>,
}

impl Toolcue {
    /// Adds `search_tools` to the tools of `agent.tool_server_handle()`, which become the router's catalog.
    pub fn new(server: &ToolServerHandle, router: Router, limits: Limits) -> Result<Self, toolcue::Error> {
        let search = Session::search_tool();
        server.add_dynamic_tool(DynamicTool::new(
            ToolName::new(SEARCH).expect("the name is not empty"),
            search.description(),
            search.schema(),
            // A tool cannot tell which conversation calls it, so the hook fills the answer in.
            |_| Box::pin(async { Ok(ToolOutput::text("")) }),
        ));
        let adapter = Adapter::new(&router, limits, AdapterOptions::default())?;
        let shared = Shared {
            adapter,
            server: server.clone(),
            indexed: Mutex::default(),
        };
        shared.follow_tool_list();
        Ok(Self(Arc::new(shared)))
    }

    /// Starts a conversation.
    pub fn conversation(&self) -> Conversation {
        self.resume(Scope::default(), None)
    }

    /// The same under a tenant's filters and store, and from a state that another process saved.
    pub fn resume(&self, scope: Scope, saved: Option<String>) -> Conversation {
        let session = self.0.adapter.session(None, None, scope);
        Conversation {
            shared: Arc::clone(&self.0),
            session,
            saved,
            shown: Arc::default(),
        }
    }
}

/// The requests and calls of these messages. A search is no call.
fn transcript<'a>(history: impl Iterator<Item = &'a Message>) -> Transcript {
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
    fn follow_tool_list(&self) {
        let mut indexed = lock(&self.indexed);
        let tools = self.server.static_tool_defs();
        if *indexed != tools {
            let routed = tools.iter().filter(|tool| tool.name.as_str() != SEARCH);
            let convert = |tool: &ToolDefinition| {
                Tool::with_schema(tool.name.as_str(), &tool.description, tool.parameters.clone())
            };
            self.adapter.set_catalog(&routed.map(convert).collect());
            *indexed = tools;
        }
    }
}

impl Conversation {
    /// Text to save with the messages, so that another process goes on with the same list.
    pub fn state(&self) -> Option<String> {
        self.session.state().or_else(|| self.saved.clone())
    }

    fn record(&self, tool: &str, outcome: Outcome) {
        // An adapter's session leaves a notice in place of an error.
        _ = self.session.record(tool, outcome);
    }
}

impl AgentHook for Conversation {
    async fn on_completion_call(
        &self,
        _: &HookContext,
        event: CompletionCallEvent<'_>,
    ) -> CompletionCallAction {
        self.shared.follow_tool_list();
        let (messages, state) = (
            transcript(event.history.iter().chain([event.prompt])),
            self.state(),
        );
        let input = StepInput {
            states: state.as_slice(),
            other_tools: 1,
            ..StepInput::new(&messages)
        };
        let step = self.session.step(input, &self.session.limits());
        for notice in             self.shared.adapter.take_notices()
        {
            log::warn!(target: "toolcue", "{notice}");
        }
        match step {
            Ok(step) => {
                let shown = [vec![SEARCH.to_owned()], step.send].concat();
                lock(&self.shown).clone_from(&shown);
                CompletionCallAction::patch(RequestPatch::default().active_tools(shown))
            }
            Err(error) => CompletionCallAction::stop(error.to_string()),
        }
    }

    /// rig lists tools in the order of their registration, and a working set needs its own.
    async fn on_dispatch(&self, _: &HookContext, event: DispatchEvent<'_>) -> DispatchAction {
        if event.completion_request().is_none() {
            return DispatchAction::proceed();
        }
        let (mut effect, shown) = (event.kind.clone(), lock(&self.shown));
        if let EffectKind::Completion { request, .. } = &mut effect {
            request
                .tools
                .sort_by_key(|tool| shown.iter().position(|name| name == tool.name.as_str()));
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
        let answer = self
            .session
            .answer_unlisted(&call.tool_name, &self.session.limits());
        Some(InvalidToolCallAction::skip(
            answer.unwrap_or_else(|error| error.to_string()),
        ))
    }

    async fn on_outcome(&self, _: &HookContext, event: OutcomeEvent<'_>) -> OutcomeAction {
        match (event.tool_name(), event.tool_result()) {
            (Some(SEARCH), _) => {
                let arguments: Value =
                    serde_json::from_str(event.tool_args().unwrap_or("")).unwrap_or_default();
                let query = arguments["query"].as_str().unwrap_or("");
                let answer = self.session.answer_search(query, &self.session.limits());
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
