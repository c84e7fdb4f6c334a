//! What do the deny and ask rules mean for whole servers, and for the names that the configuration gives them?
//!
//! The router matches rules against tools' names. It knows neither that `my_notes` is written `my notes` in
//! the configuration, nor that a server has prompts and resources too.

use toolcue::internal::deny_rules;
use toolcue_catalog::internal::{Matching, Pattern, without_mcp};

use super::entry::Server;
use super::options::Options;
use super::servers::Servers;

/// Takes out the servers that are denied as a whole, so that they are never started. Adds rules for the
/// tools that are named under their server's name in the configuration.
pub(crate) fn apply_rules(servers: &mut Servers, options: &mut Options) {
    let rules = deny_rules(&mut options.filters);
    for rules in [&mut *rules, &mut options.ask] {
        for rule in rules.clone() {
            for respelt in servers
                .entries
                .iter()
                .filter_map(|server| with_gateway_name(&rule, server))
            {
                rules.push(respelt);
                options.applied_rules.push(rule.clone());
            }
        }
    }
    servers.entries.retain(|server| {
        let denying: Vec<_> = rules
            .iter()
            .filter(|rule| covers(rule, &server.name))
            .cloned()
            .collect();
        options.applied_rules.extend_from_slice(&denying);
        denying.is_empty()
    });
}

/// The rule with the server's name for its key, where it does not match the name as it is. A key may hold
/// `__` too.
fn with_gateway_name(rule: &str, server: &Server) -> Option<String> {
    if covers(rule, &server.key) && !covers(rule, &server.name) {
        return Some(format!("server:{}", server.name));
    }
    let rule = without_mcp(rule);
    let matches = |glob: &str, name, how| Pattern::new(&format!("server:{glob}"), how).matches_server(name);
    for (at, joint) in rule.match_indices("__") {
        let (head, tool) = (&rule[..at], &rule[at + joint.len()..]);
        let is_understood = !head.contains("__") && matches(head, &server.name, Matching::Exact);
        if !is_understood && matches(head, &server.key, Matching::Loose) {
            return Some(format!("{}__{tool}", server.name));
        }
    }
    None
}

/// Whether the rule stands for all of a server.
fn covers(rule: &str, server: &str) -> bool {
    let pattern = Pattern::new(rule, Matching::Loose);
    // `git*` matches all that starts with `git__`.
    let is_prefix = rule.ends_with('*') && !without_mcp(rule).contains("__");
    rule == server
        || pattern.matches_server(server)
        || (is_prefix && pattern.matches_name(&format!("{server}__")))
}
