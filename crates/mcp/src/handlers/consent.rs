//! Asks the user, by elicitation, before a tool runs. A host's own approval rules see only `call_tool`.

use std::path::PathBuf;

use rmcp::model::ClientCapabilities;
use serde_json::{Value, json};
use toolcue::Tool;
use xxhash_rust::xxh3::xxh3_128;

use crate::config::{Confirm, Server};
use crate::files::{user_folder, write_private};
use crate::registry::AllowedTool;
use crate::state::{CallDigest, ClientState, Consent};
use crate::upstream::Request;
use crate::wire::content::error_result;
use crate::wire::version::is_modern;

const STATE_PREFIX: &str = "toolcue-consent:";
const QUESTION_KEY: &str = "consent";
/// Each argument is shown up to this length, so that a long one cannot push the others out of sight.
const MAX_SHOWN_CHARS: usize = 1000;

/// Why the user is asked.
pub(super) enum Need {
    EachCall,
    /// Until they allow the tool for good, which this file then records.
    UntilAllowed(Option<PathBuf>),
}

/// The client itself asks about a tool that is called by its own name, so `--confirm` leaves those out.
pub(super) fn need(
    state: &ClientState,
    allowed: &AllowedTool,
    server: &Server,
    is_pinned: bool,
) -> Option<Need> {
    if allowed.needs_consent(server) {
        return Some(Need::EachCall);
    }
    let confirm = state.shared.registry.options.confirm?;
    if is_pinned || (confirm == Confirm::Writes && allowed.tool.is_read_only()) {
        return None;
    }
    let record = record_of(state, &allowed.tool, server);
    (!record.as_ref().is_some_and(|file| file.exists())).then_some(Need::UntilAllowed(record))
}

/// It is outside the project, where an agent could write it, and holds only while the server's entry is the same.
fn record_of(state: &ClientState, tool: &Tool, server: &Server) -> Option<PathBuf> {
    let allowed = json!([
        state.shared.config_id,
        state.user.name,
        server.fingerprint,
        tool.name()
    ]);
    let name = format!("{:032x}", xxh3_128(allowed.to_string().as_bytes()));
    Some(user_folder().ok()?.join("allowed").join(name))
}

/// `Ok` if the call in `request` may go ahead. `Err` is the result to give instead: a refusal, or the
/// question for a modern client.
pub(super) async fn confirm(
    state: &ClientState,
    tool: &str,
    need: Need,
    request: &mut Request<'_>,
) -> Result<CallDigest, Value> {
    let (context, params) = (request.context, &mut request.params);
    let call = state.consents.digest(tool, &params["arguments"]);
    let refusal = |reason: &str| error_result(format!("{tool} was not run: {reason}."));
    if !can_show_forms(&state.client.capabilities_in(context)) {
        return Err(refusal(
            "it needs the user's consent, and this client cannot ask for it",
        ));
    }
    let answer = if is_modern(context) {
        let is_repeat = !params["requestState"].is_null() || !params["inputResponses"].is_null();
        let consent = if is_repeat {
            state.consents.take(call, &params["requestState"])
        } else {
            None
        };
        match consent {
            Some(Consent::Given) => return Ok(call),
            Some(Consent::Asked) => take_answer(params),
            None => {
                let request_state = json!(format!("{STATE_PREFIX}{:032x}", fastrand::u128(..)));
                state.consents.expect(call, &request_state, Consent::Asked);
                return Err(json!({
                    "resultType": "input_required",
                    "inputRequests": {QUESTION_KEY: question(tool, &params["arguments"], &need)},
                    "requestState": request_state,
                }));
            }
        }
    } else {
        let answer = state
            .client
            .ask(&question(tool, &params["arguments"], &need))
            .await;
        answer.map_err(|error| refusal(&format!("the user could not be asked ({})", error.message)))?
    };
    if answer["action"] != "accept" {
        return Err(refusal(
            "the user did not agree. Do not try it again unless they ask for it",
        ));
    }
    if let Need::UntilAllowed(Some(record)) = need
        && answer["content"]["allow"] == "always"
        && let Err(error) = write_private(&record, tool.as_bytes())
    {
        state
            .shared
            .secrets
            .log(format_args!("cannot keep that {tool} is allowed: {error}"));
    }
    Ok(call)
}

/// A client that names no mode has forms.
fn can_show_forms(capabilities: &ClientCapabilities) -> bool {
    capabilities
        .elicitation
        .as_ref()
        .is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// The server knows nothing of the gateway's question, so the call goes to it as a fresh one.
fn take_answer(params: &mut Value) -> Value {
    let answer = params["inputResponses"][QUESTION_KEY].clone();
    if let Some(fields) = params.as_object_mut() {
        fields.retain(|key, _| key != "requestState" && key != "inputResponses");
    }
    answer
}

fn question(tool: &str, arguments: &Value, need: &Need) -> Value {
    // As JSON, so that no text of the model's can pass for a line of the gateway's.
    let mut message = format!("Run the tool {}?", json!(tool));
    for (name, value) in arguments.as_object().into_iter().flatten() {
        let line = format!("{}: {value}", json!(name));
        message.push('\n');
        message.extend(line.chars().take(MAX_SHOWN_CHARS));
        if let more @ 1.. = line.chars().count().saturating_sub(MAX_SHOWN_CHARS) {
            message += &format!("... ({more} more characters)");
        }
    }
    let mut form = json!({"type": "object", "properties": {}});
    if let Need::UntilAllowed(_) = need {
        form["properties"]["allow"] = json!({"type": "string", "title": "Allow this tool", "enum": ["once", "always"], "default": "once"});
    }
    json!({"method": "elicitation/create", "params": {"mode": "form", "message": message, "requestedSchema": form}})
}
