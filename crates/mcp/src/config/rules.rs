//! What do the deny and ask rules mean for whole servers, and for the names that the configuration gives them?
//!
//! The router matches rules against tools' names. It knows neither that `my_notes` is written `my notes` in
//! the configuration, nor that a server has prompts and resources too.

use toolcue::Limits;
use toolcue::internal::deny_rules;
use toolcue_catalog::internal::{Matching, Pattern, without_mcp};

use super::entry::Server;
use super::options::Profile;

/// A profile's rules, as they apply to the servers that there are now.
#[derive(Default)]
pub(crate) struct Rules {
    /// Which tools are allowed.
    pub(crate) filters: Limits,
    /// The tools that run only with the user's consent.
    pub(crate) ask: Vec<String>,
    /// The deny and ask rules that were found to match a server, and so need not match a tool.
    pub(crate) applied: Vec<String>,
    /// The names of the servers that are denied as a whole.
    denied_servers: Vec<String>,
}

impl Rules {
    /// Adds rules for the tools that are named under their server's name in the configuration.
    pub(crate) fn new(profile: &Profile, ask: &[String], servers: &[Server]) -> Self {
        let mut all = Self {
            filters: profile.filters.clone(),
            ask: ask.to_vec(),
            ..Self::default()
        };
        let deny = deny_rules(&mut all.filters);
        let not_lent = servers.iter().filter(|server| profile.lacks_login(server));
        deny.extend(not_lent.map(|server| format!("server:{}", server.name)));
        for rules in [&mut *deny, &mut all.ask] {
            for rule in rules.clone() {
                for respelt in servers
                    .iter()
                    .filter_map(|server| with_gateway_name(&rule, server))
                {
                    rules.push(respelt);
                    all.applied.push(rule.clone());
                }
            }
        }
        for server in servers {
            for rule in deny.iter().filter(|rule| covers(rule, &server.name)) {
                all.applied.push(rule.clone());
                all.denied_servers.push(server.name.clone());
            }
        }
        all
    }

    pub(crate) fn denies_server(&self, name: &str) -> bool {
        self.denied_servers.iter().any(|denied| denied == name)
    }
}

/// Rewrites a rule that uses the server's key in the configuration to use its name in the gateway. A key may
/// contain `__`.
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
