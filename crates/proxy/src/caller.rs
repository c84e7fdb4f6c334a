//! Whose key does a request carry, and which conversation does it say it is of?

use std::collections::BTreeSet;

use hyper::http::request::Parts;
use sha2::{Digest, Sha256};
use toolcue::ScopeStore;
use toolcue::internal::Caller;

/// How the names of the headers that carry keys end, as `x-api-key` and `cf-aig-authorization` do.
const KEY_HEADERS: [&str; 3] = ["authorization", "api-key", "subscription-key"];
const KEY_PARAMETERS: [&str; 3] = ["key", "api-key", "api_key"];
/// Those of Claude Code, of opencode and any client that can be told to send one, and of Codex.
const SESSION_HEADERS: [&str; 3] = ["x-claude-code-session-id", "x-session-id", "thread-id"];
const SUBAGENT_HEADER: &str = "x-claude-code-agent-id";
const ID_BYTES: usize = 16;

/// A one-way hash of the request's keys, whichever headers they are in.
pub(crate) fn key_id(request: &Parts) -> String {
    let headers = request.headers.iter();
    let headers = headers.filter(|(name, _)| KEY_HEADERS.iter().any(|end| name.as_str().ends_with(end)));
    let in_headers = headers.map(|(_, value)| {
        value
            .as_bytes()
            .strip_prefix(b"Bearer ")
            .unwrap_or(value.as_bytes())
    });
    let parameters = request.uri.query().unwrap_or_default().split('&');
    let parameters = parameters.filter_map(|parameter| parameter.split_once('='));
    let in_query =
        parameters.filter_map(|(name, value)| KEY_PARAMETERS.contains(&name).then_some(value.as_bytes()));
    let mut hash = Sha256::new_with_prefix("toolcue key");
    for key in BTreeSet::from_iter(in_headers.chain(in_query)) {
        hash.update(b"\n");
        hash.update(key);
    }
    hash.finalize()[..ID_BYTES]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// `user` is the name in the tokens file.
pub(crate) fn caller(request: &Parts, (user, key_id): (&str, &str), store: ScopeStore) -> Caller {
    let header =
        |name: &str| Some(String::from_utf8_lossy(request.headers.get(name)?.as_bytes()).into_owned());
    let name = SESSION_HEADERS.into_iter().find_map(header);
    let subagent = header(SUBAGENT_HEADER).unwrap_or_default();
    // Only the last part can hold a line break.
    let identity = [key_id, name.as_deref().unwrap_or_default(), &subagent, user].join("\n");
    Caller {
        store,
        identity: identity.into_bytes(),
        name,
    }
}
