//! A provider's requests and replies as JSON, for a loop on the provider's own client.
//!
//! [`Session::request`] is the one call before a request, and [`Session::reply`] the one after it. The application's
//! messages stay as the provider and the application wrote them. What toolcue adds is kept in the session's state, and
//! put in again for each request. `intercept` does the same for a client that knows nothing of toolcue.

#[doc(hidden)]
pub mod integers;
pub(crate) mod intercept;
mod read;
mod write;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcue_catalog::Provider;

use crate::session::real_call;
use crate::{Api, CALL_TOOL, CacheMarks, Error, Limits, Model, Session, Step, StepInput, StepReport};

/// A call that the model made, as the application should see it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The id that its result must carry.
    pub id: String,
    /// The tool's name in the catalog, even if the model went through `call_tool` or had another spelling.
    pub name: String,
    /// Under the tool's own names for them.
    pub arguments: Value,
    /// If this is set, send it as the result, and run nothing. The call was a search, or may not run.
    pub answer: Option<String>,
    /// Whether that answer is an error.
    pub is_error: bool,
}

/// A request as it is to be sent.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Request {
    /// The application's, with tools, additions and cache marks.
    pub body: Value,
    /// A value to add to the `anthropic-beta` header.
    pub beta: Option<&'static str>,
    /// What the step chose.
    pub report: Option<StepReport>,
}

/// What a session keeps beside the application's messages. It is saved by users, so add fields only.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct WireState {
    api: Api,
    /// The names of the tools that the application listed itself.
    fixed: Vec<String>,
    steps: Vec<SavedStep>,
}

#[derive(Serialize, Deserialize)]
struct SavedStep {
    /// How many messages its request had, and a hash of them. If the application rewrites them, the step is void.
    messages: usize,
    hash: u64,
    state: String,
}

impl Api {
    fn provider(self) -> Provider {
        match self {
            Self::Messages => Provider::Anthropic,
            Self::Responses => Provider::OpenAiResponses,
            Self::Chat => Provider::OpenAi,
        }
    }

    /// These limits, as they hold for a request of this API.
    fn limits(self, limits: &Limits) -> Limits {
        limits
            .clone()
            .provider(self.provider())
            .brief(false)
            .for_adapter()
    }

    fn messages_key(self) -> &'static str {
        if self == Self::Responses {
            "input"
        } else {
            "messages"
        }
    }
}

impl Session {
    /// Call before each request, with the body that the application would send, less the tools of the catalog. Any
    /// `tools` that it has are sent first, and left to the application. The calls in its messages are recorded.
    ///
    /// `saved` is the [`Session::state`] that was kept with the messages, if this session has not seen them yet.
    pub fn request(
        &self,
        api: Api,
        mut body: Value,
        saved: Option<&str>,
        limits: &Limits,
    ) -> Result<Request, Error> {
        let messages = read::take_messages(api, &mut body)?;
        let saved = saved.map(str::to_owned).or_else(|| self.state());
        let mut state: WireState = saved
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default();
        let hashes = read::prefix_hashes(&messages);
        state.steps.retain(|step| {
            state.api == api && step.messages < messages.len() && hashes[step.messages] == step.hash
        });
        (state.api, state.fixed) = (api, read::tool_names(&body));

        let limits = &api.limits(limits);
        let states = Vec::from_iter(state.steps.iter().map(|step| step.state.clone()));
        let so_far = read::Conversation::new(&body, &messages);
        let step = self.step_for(api, (&body, &so_far), &states, true, limits)?;
        state.steps.push(SavedStep {
            messages: messages.len(),
            hash: hashes[messages.len()],
            state: self.step_state().unwrap_or_default(),
        });
        let places = Vec::from_iter(state.steps.iter().map(|step| step.messages));
        let marks = CacheMarks::beside(&so_far.marks);
        let request = self.write_step(api, (body, messages), (step, &places), &marks, limits)?;
        self.set_wire_state(serde_json::to_string(&state).unwrap_or_default());
        Ok(request)
    }

    /// `body` has the application's own tools, and no messages.
    fn step_for(
        &self,
        api: Api,
        (body, so_far): (&Value, &read::Conversation),
        states: &[String],
        records_calls: bool,
        limits: &Limits,
    ) -> Result<Step, Error> {
        let model = Model {
            name: body["model"].as_str().unwrap_or_default().to_owned(),
            api,
            can_add_tools: true,
        };
        let input = StepInput {
            states,
            required: &read::forced(&body["tool_choice"]),
            other_tools: body["tools"].as_array().map_or(0, Vec::len),
            model: Some(&model),
            message_bytes: Some(so_far.bytes),
            shape: api.provider(),
            records_calls,
            ..StepInput::new(&so_far.transcript)
        };
        self.step(input, limits)
    }

    /// See [`write::request`] for `places`.
    fn write_step(
        &self,
        api: Api,
        (mut body, messages): (Value, Vec<Value>),
        (mut step, places): (Step, &[usize]),
        marks: &CacheMarks,
        limits: &Limits,
    ) -> Result<Request, Error> {
        let mut definitions = Vec::new();
        for name in &step.send {
            definitions.extend(match step.kept.remove(name) {
                Some(kept) => Some(kept),
                None => (self.allowed_tool(name, limits)?).map(|tool| tool.definition_for(api.provider())),
            });
        }
        let beta = write::request(api, &mut body, messages, (&step, definitions), places);
        if let Some(name) = &step.mark_after {
            write::mark_cache(&mut body, api, name, marks);
        }
        Ok(Request {
            body,
            beta,
            report: step.report,
        })
    }

    /// Call with each reply, whole. It records the usage, runs any search, and gives the calls to answer.
    pub fn reply(&self, reply: &Value, limits: &Limits) -> Result<Vec<ToolCall>, Error> {
        let state = self
            .state()
            .and_then(|text| serde_json::from_str::<WireState>(&text).ok());
        let mut state = state.ok_or_else(|| Error::setting("reply", "this session has made no request"))?;
        let limits = &state.api.limits(limits);
        self.record_usage(read::usage(state.api, &reply["usage"]))?;
        let mut calls = Vec::new();
        for (id, name, arguments) in read::calls_of_reply(reply) {
            let mut call = ToolCall {
                id: id.to_owned(),
                name: name.to_owned(),
                arguments: arguments.clone().unwrap_or_default(),
                answer: None,
                is_error: false,
            };
            if !state.fixed.contains(&call.name) {
                self.resolve(&mut call, state.api, limits)?;
            }
            calls.push(call);
        }
        if let (Some(step), Some(latest)) = (state.steps.last_mut(), self.step_state()) {
            step.state = latest;
        }
        self.set_wire_state(serde_json::to_string(&state).unwrap_or_default());
        Ok(calls)
    }

    fn resolve(&self, call: &mut ToolCall, api: Api, limits: &Limits) -> Result<(), Error> {
        let is_wrapped = call.name == CALL_TOOL && self.allowed_tool(CALL_TOOL, limits)?.is_none();
        if is_wrapped {
            (call.name, call.arguments) = real_call(&call.arguments)
                .map_or((call.name.clone(), Value::Null), |(name, arguments)| {
                    (name.to_owned(), arguments)
                });
        }
        let fault = if !call.arguments.is_object() {
            Some(format!(
                "The call was not run, since its arguments do not fit the schema of {}.",
                call.name
            ))
        } else if self.is_search_tool(&call.name) {
            call.answer =
                Some(self.answer_search(call.arguments["query"].as_str().unwrap_or_default(), limits)?);
            return Ok(());
        } else if let Some(tool) = self.allowed_tool(&call.name, limits)? {
            call.arguments = tool.restore_arguments(api.provider(), call.arguments.take());
            tool.name().clone_into(&mut call.name);
            None
        } else {
            self.refusal(&call.name, limits)?
        };
        (call.is_error, call.answer) = (fault.is_some(), fault);
        Ok(())
    }
}
