//! The events that agent frameworks save.

use serde_json::Value;

use super::{Action, Event, What};
use crate::read::fields::{field, first, first_field, get, is_set, list};
use crate::read::messages::{Message, Role};
use crate::read::wrappers;
use crate::times;

fn timed<'a>(record: &Value, what: What<'a>) -> Event<'a> {
    Event {
        at: times::from_json(first(record, &["timestamp", "created_at"])),
        what,
        ..Event::default()
    }
}

/// An event of the OpenHands SDK.
pub(super) fn openhands(record: &Value) -> Option<Event<'_>> {
    let (kind, source) = (field(record, "kind")?, field(record, "source")?);
    let action = || Action::new(field(record, "tool_name"), field(record, "tool_call_id"));
    let observation = get(record, "observation");
    let what = match kind {
        "MessageEvent" if source == "user" => What::Request(record.get("llm_message")?.get("content")?),
        "ActionEvent" => What::Start(Action {
            reply: field(record, "llm_response_id"),
            arguments: get(get(record, "tool_call"), "arguments"),
            ..action()
        }),
        "ObservationEvent" => What::End(Action {
            result: get(observation, "content"),
            failed: get(observation, "is_error") == true || has_exit_code(observation),
            ..action()
        }),
        "AgentErrorEvent" | "UserRejectObservation" => What::End(Action {
            failed: true,
            ..action()
        }),
        _ if kind.ends_with("Event") || kind.starts_with("Condensation") => What::Nothing,
        _ => return None,
    };
    Some(timed(record, what))
}

/// OpenHands writes -1 for a command that is still running.
fn has_exit_code(holder: &Value) -> bool {
    get(holder, "exit_code").as_f64().is_some_and(|code| code > 0.0)
}

/// An action or observation of OpenHands before its SDK.
pub(super) fn openhands_v0(record: &Value) -> Option<Event<'_>> {
    let source =
        field(record, "source").filter(|source| ["user", "agent", "environment"].contains(source))?;
    let (call, arguments, extras) = (
        get(record, "tool_call_metadata"),
        get(record, "args"),
        get(record, "extras"),
    );
    let action = Action::new(field(call, "function_name"), field(call, "tool_call_id"));
    let what = match (field(record, "action"), field(record, "observation")) {
        (Some(_), _) if arguments.is_object() && call.is_object() => What::Start(Action {
            reply: field(get(call, "model_response"), "id"),
            arguments: get(arguments, "arguments"),
            ..action
        }),
        (Some("message"), _) if source == "user" => What::Request(arguments.get("content")?),
        (_, Some(kind)) if extras.is_object() => What::End(Action {
            result: get(record, "content"),
            failed: matches!(kind, "error" | "user_rejected") || has_exit_code(get(extras, "metadata")),
            ..action
        }),
        (Some(_), _) if arguments.is_object() => What::Nothing,
        _ => return None,
    };
    Some(timed(record, what))
}

/// A session of Google's ADK, or one of its events, in snake case or camel case.
pub(super) fn adk(record: &Value) -> Option<Event<'_>> {
    if let Some(events) = get(record, "events").as_array() {
        first_field(record, &["app_name", "appName"])?;
        return Some(Event {
            session: field(record, "id"),
            ..What::Holds(events).into()
        });
    }
    let author = field(record, "author")?;
    first(record, &["invocation_id", "invocationId"]).as_str()?;
    let content = get(record, "content");
    // Results have the user's role too, but an agent for their author.
    let role = match (author, field(content, "role")) {
        ("user", _) => Role::User,
        (_, Some("user")) => Role::Tool,
        _ => Role::Assistant,
    };
    let what = if get(record, "partial") == true || !is_set(get(content, "parts")) {
        What::Nothing
    } else {
        What::Message(Message::with_role(role, content))
    };
    Some(Event {
        wrappers: wrappers::ADK,
        ..timed(record, what)
    })
}

/// A message of an AutoGen model context, or a message or event of a run.
pub(super) fn autogen(record: &Value) -> Option<Event<'_>> {
    let (kind, content) = (field(record, "type")?, record.get("content")?);
    let message = |role| What::Message(Message::with_role(role, record));
    let what = match (kind, field(record, "source")) {
        ("FunctionExecutionResultMessage" | "ToolCallExecutionEvent", _) => message(Role::Tool),
        ("AssistantMessage" | "ToolCallRequestEvent", Some(_)) => message(Role::Assistant),
        // An agent is given the words of the other agents, and their tools' results, as user messages too.
        ("UserMessage" | "TextMessage" | "MultiModalMessage" | "HandoffMessage", Some(source))
            if ["user", "user_proxy", "userproxy", "human"].contains(&source.to_lowercase().as_str()) =>
        {
            What::Request(content)
        }
        ("SystemMessage", _) => What::Nothing,
        (_, Some(_)) if kind.ends_with("Message") || kind.ends_with("Event") => What::Nothing,
        _ => return None,
    };
    Some(timed(record, what))
}

/// The lists of messages in the saved state of an AutoGen agent or team.
pub(in crate::read) fn autogen_threads(state: &Value) -> Option<Vec<&[Value]>> {
    Some(match field(state, "type")? {
        "AssistantAgentState" => vec![list(get(get(state, "llm_context"), "messages"))],
        "ChatAgentContainerState" => autogen_threads(get(state, "agent_state"))?,
        "SocietyOfMindAgentState" => autogen_threads(get(state, "inner_team_state"))?,
        "TeamState" => {
            let members = get(state, "agent_states").as_object()?.values();
            let has_calls = |thread: &&[Value]| {
                thread
                    .iter()
                    .any(|message| get(message, "type") == "ToolCallRequestEvent")
            };
            // The manager's thread has every agent's calls in order, which their own contexts repeat.
            let mut threads = members.clone().map(|member| list(get(member, "message_thread")));
            match threads.find(has_calls) {
                Some(thread) => vec![thread],
                None => members.filter_map(autogen_threads).flatten().collect(),
            }
        }
        _ => return None,
    })
}
