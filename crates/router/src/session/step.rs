//! One model call: from a framework's messages to what the request must hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use toolcue_cooccur::Transcript;

use super::delivery::Plan;
use super::view::Source;
use super::{Addition, Session, StepReport};
use crate::{AdapterMode, Error, Limits, Model, Provider, ToolList};

/// What a framework knows before a model call.
#[derive(Debug, Clone, Copy)]
pub struct StepInput<'a> {
    /// The conversation so far, as `toolcue_traces::read_messages` gives it. Leave out summaries that come in
    /// the user's role. Calls of the search tool and of unknown tools may stay.
    pub messages: &'a Transcript,
    /// How many earlier messages were left out, to save reading them. Leave in the system text and the latest request.
    pub omitted: usize,
    /// An id of the latest request, where the framework has one. Otherwise requests are counted.
    pub turn: Option<&'a str>,
    /// Every [`Session::state`] that the messages hold, in order. If another process gave the latest, the
    /// conversation goes on from there, with the same list.
    pub states: &'a [String],
    /// The tools of an adapter's run, if it brings its own.
    pub tools: Option<&'a Arc<ToolList>>,
    /// For an agent that runs inside another's tool call, a name that tells its reports from its parent's.
    pub subagent: Option<&'a str>,
    /// Tools that are sent first whatever the router says, as those that the provider loads on demand.
    pub passed: &'a [String],
    /// Tools that this model call must have, as for a `tool_choice`.
    pub required: &'a [String],
    /// How many tools the request has beside the list's and toolcue's own.
    pub other_tools: usize,
    /// The model. Without one, the caller can send nothing but the names of [`Step::send`], so a working set is
    /// delivered as a list.
    pub model: Option<&'a Model>,
    /// The size of the system text and the messages, results and all.
    pub message_bytes: Option<usize>,
    /// The shape to give definitions in. MCP's, the default, has only `name`, `description` and `inputSchema`.
    pub shape: Provider,
    /// Records the calls of the messages' last step, for a caller that has no tool hook.
    pub records_calls: bool,
}

impl<'a> StepInput<'a> {
    /// These messages, and nothing else.
    pub fn new(messages: &'a Transcript) -> Self {
        Self {
            messages,
            omitted: 0,
            turn: None,
            states: &[],
            tools: None,
            subagent: None,
            passed: &[],
            required: &[],
            other_tools: 0,
            model: None,
            message_bytes: None,
            shape: Provider::Mcp,
            records_calls: false,
        }
    }
}

/// What one model call's request must hold. Keep [`Session::state`] with the model's reply.
///
/// The request's tools are the application's fixed ones, then `own_tools`, then those that `send` names.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// The definitions of the search tool and, where tools come as text, of `call_tool`.
    pub own_tools: Vec<Value>,
    /// The names of the routed tools, in order.
    pub send: Vec<String>,
    /// For each of `send` that has changed or is no longer allowed, the definition that the prompt has had all along.
    /// Send that in its place.
    pub kept: BTreeMap<String, Value>,
    /// What stands between the messages.
    pub additions: Vec<Addition>,
    /// Set if the provider caches only what is marked. It is the last tool that other conversations share. Add the
    /// [`CacheMarks`](crate::CacheMarks) to it and to the request.
    pub mark_after: Option<String>,
    /// `None` if nothing was routed, as under [`AdapterMode::Record`].
    #[serde(skip)]
    pub report: Option<StepReport>,
}

impl Session {
    /// Call before each model call. It finds a new request in the messages, so there is no need to [ask](Self::ask).
    ///
    /// It fails for settings that cannot be met: a bad pattern, pins over the budget, or a tool that has the search
    /// tool's name.
    pub fn step(&self, input: StepInput<'_>, limits: &Limits) -> Result<Step, Error> {
        let conversation = &mut *self.lock();
        let mut view = self.view(conversation, input.tools, limits)?;
        if let Some(name) = self
            .options()
            .search_tool()
            .filter(|name| conversation.access.list.contains(name))
        {
            let reason =
                format!("the agent has its own tool {name:?}; give toolcue's another name with search_tool=");
            return Err(Error::setting("search_tool", reason));
        }
        self.restore(conversation, &view, &input, input.records_calls);
        self.follow(conversation, &view, &input)?;

        let plan = Plan::new(self, conversation, &mut view, &input);
        let step = if self.options().mode == AdapterMode::Record {
            plan.send_everything(conversation, &view, None)
        } else {
            let (shortlist, report) = self.list(conversation, &view, &input, plan.market)?;
            plan.deliver(conversation, &view, &shortlist, report)
        };
        conversation.position.begin_step(&input);
        conversation.save();
        if let Source::Run(run) = &self.source
            && let Some((pool, key)) = &run.pooled
        {
            pool.set_size(key, conversation.text_bytes());
        }
        Ok(step)
    }
}
