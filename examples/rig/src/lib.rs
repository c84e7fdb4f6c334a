//! toolcue as a hook for [rig](https://docs.rs/rig-agent) agents.
//!
//! Make one [`Toolcue`] for an agent. Then give each conversation its own hook, and add a clone of
//! that hook to each of its prompts: `agent.prompt(request).add_hook(toolcue.conversation())`.
//!
//! With `Limits::new()` it keeps a working set and only appends. rig has no way to add a tool between messages, so
//! later tools come as text. Add this hook before any that checks arguments, which then sees the real ones. With
//! Anthropic, turn on the model's `with_prompt_caching`.
//!
//! For a tenant with filters and a history of its own, start the conversation with [`Toolcue::resume`] and a
//! [`Scope`]. To go on in another process, save [`Conversation::state`] with the messages, and give it there too.

mod messages;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rig_agent::agent::hook::{
    AgentHook, DispatchAction, DispatchEvent, HookContext, InvalidToolCallAction, InvalidToolCallContext,
    InvalidToolCallReason, OutcomeAction, OutcomeEvent,
};
use rig_agent::core::completion::{CompletionRequest, ToolDefinition};
use rig_agent::core::effect::EffectKind;
use rig_agent::core::message::{Message, ToolName};
use rig_agent::tool::server::ToolServerHandle;
use rig_agent::tool::{DynamicTool, ToolOutput};
use serde_json::{Value, json};
use toolcue::{
    Adapter, AdapterOptions, Api, CALL_TOOL, Error, Limits, Router, Scope, Session, Tool, ToolCall,
};

const SEARCH_TOOL: &str = "search_tools";

/// A router behind one agent's tools.
#[derive(Clone)]
pub struct Toolcue(Arc<Shared>);

struct Shared {
    adapter: Adapter,
    model: String,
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
    /// The calls of the latest reply.
    calls: Arc<Mutex<Vec<ToolCall>>>,
}

impl Toolcue {
    /// The tools of `agent.tool_server_handle()` become the router's catalog. `model` is the name of the agent's
    /// model, which chooses the prices and rules.
    pub fn new(
        server: &ToolServerHandle,
        router: Router,
        limits: Limits,
        model: &str,
    ) -> Result<Self, Error> {
        // rig must know this name. The hook gives its definition and its answers.
        let name = ToolName::new(SEARCH_TOOL).expect("the name is not empty");
        server.add_dynamic_tool(DynamicTool::new(name, "", json!({}), |_| {
            Box::pin(async { Ok(ToolOutput::text("")) })
        }));
        let adapter = Adapter::new(&router, limits, AdapterOptions::default())?;
        let shared = Shared {
            adapter,
            model: model.to_owned(),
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
            calls: Arc::default(),
        }
    }
}

impl Shared {
    fn follow_tool_list(&self) {
        let (mut indexed, tools) = (lock(&self.indexed), self.server.static_tool_defs());
        if *indexed != tools {
            let routed = tools.iter().filter(|tool| tool.name.as_str() != SEARCH_TOOL);
            let convert = |tool: &ToolDefinition| {
                Tool::with_schema(tool.name.as_str(), &tool.description, tool.parameters.clone())
            };
            self.adapter.set_catalog(&routed.map(convert).collect());
            *indexed = tools;
        }
    }
}

impl Conversation {
    /// Text to save with the messages, so that another process goes on with the same prompt.
    pub fn state(&self) -> Option<String> {
        self.session.state().or_else(|| self.saved.clone())
    }

    fn prepare(&self, request: &mut CompletionRequest) -> Result<(), Error> {
        self.shared.follow_tool_list();
        for message in &mut request.chat_history {
            if let Message::Assistant(reply) = message {
                messages::undo_repairs(&mut reply.content);
            }
        }
        let body = messages::to_chat(request, &self.shared.model);
        let sent = self.session.request(
            Api::Chat,
            body.clone(),
            self.state().as_deref(),
            &self.session.limits(),
        )?;
        for notice in self.shared.adapter.take_notices() {
            log::warn!(target: "toolcue", "{notice}");
        }
        messages::apply(request, &body, &sent.body);
        Ok(())
    }
}

impl AgentHook for Conversation {
    async fn on_dispatch(&self, _: &HookContext, event: DispatchEvent<'_>) -> DispatchAction {
        let id = event.call_id.map(ToString::to_string);
        if let Some(call) = lock(&self.calls)
            .iter()
            .find(|call| Some(&call.id) == id.as_ref())
        {
            return match &call.answer {
                Some(answer) => DispatchAction::skip(answer),
                None => DispatchAction::rewrite_tool_args(event.kind, call.arguments.clone()),
            };
        }
        let mut effect = event.kind.clone();
        let EffectKind::Completion { request, .. } = &mut effect else {
            return DispatchAction::proceed();
        };
        match self.prepare(request) {
            Ok(()) => DispatchAction::patch(effect),
            Err(error) => DispatchAction::stop(error.to_string()),
        }
    }

    async fn on_outcome(&self, _: &HookContext, event: OutcomeEvent<'_>) -> OutcomeAction {
        let Some(mut reply) = event.completion().cloned() else {
            return OutcomeAction::proceed();
        };
        messages::undo_repairs(&mut reply.choice);
        match self
            .session
            .reply(&messages::reply_to_chat(&reply), &self.session.limits())
        {
            Ok(calls) => *lock(&self.calls) = calls,
            Err(error) => return OutcomeAction::stop(error.to_string()),
        }
        OutcomeAction::proceed()
    }

    /// rig does not know `call_tool`, so such a call comes here and gets its real name. Other hooks then see that name.
    /// A name that does not exist is answered, since rig would end the run.
    async fn on_invalid_tool_call(
        &self,
        _: &HookContext,
        call: &InvalidToolCallContext,
    ) -> Option<InvalidToolCallAction> {
        let arguments: Value =
            serde_json::from_str(call.args.as_deref().unwrap_or_default()).unwrap_or_default();
        let wrapped = arguments["name"].as_str().filter(|_| call.tool_name == CALL_TOOL);
        match self
            .session
            .refusal(wrapped.unwrap_or(&call.tool_name), &self.session.limits())
            .ok()?
        {
            Some(refusal) if call.reason == InvalidToolCallReason::UnknownTool => {
                Some(InvalidToolCallAction::skip(refusal))
            }
            _ => wrapped.map(InvalidToolCallAction::repair),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
