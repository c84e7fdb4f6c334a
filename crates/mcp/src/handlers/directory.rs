//! What does the search tool say that it can find?

use std::sync::Arc;

use crate::registry::User;
use crate::state::{ClientState, SharedState};

/// The directory for a client's tool list. A changed list costs a host its prompt cache, so a client on stdio keeps
/// its first one until the configuration changes. Over HTTP, a list may not differ by connection.
pub(super) fn for_client(state: &ClientState) -> String {
    if state.shared.serves_many() {
        return directory(&state.shared, &state.user);
    }
    let (view, mut given) = (state.user.view(), state.directory.lock());
    given.take_if(|(rules, _)| !Arc::ptr_eq(rules, &view.rules));
    let first = || (Arc::clone(&view.rules), directory(&state.shared, &state.user));
    given.get_or_insert_with(first).1.clone()
}

/// The tools that a user may call, and the servers that have never listed theirs.
pub(crate) fn directory(shared: &SharedState, user: &User) -> String {
    let (view, upstreams) = (user.view(), shared.upstreams());
    let mut text = toolcue::internal::directory(&user.router, &view.rules.filters).unwrap_or_default();
    let unlisted: Vec<_> = upstreams
        .iter()
        .map(|upstream| upstream.name())
        .filter(|name| view.shows_server(name) && shared.registry.tool_count(name) == 0)
        .map(|name| format!("server:{name}"))
        .collect();
    if !unlisted.is_empty() {
        text += &format!("\nThese may have more: {}", unlisted.join(", "));
    }
    shared.secrets.scrub(text.trim_start()).into_owned()
}
