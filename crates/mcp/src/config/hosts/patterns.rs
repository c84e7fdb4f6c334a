//! Could this rule be about that server?
//!
//! `init` starts no server, and so knows no tool's name. A pattern therefore counts unless it is plainly about a
//! tool of the client's own, or about another server.

use wildmatch::WildMatch;

use super::{About, Host, Naming, Rule};
use crate::config::tool_rules::Effect;
use crate::wire::content::CALL;

impl Host {
    pub(crate) fn concerns(&self, rule: &Rule, server: &str) -> bool {
        match &rule.about {
            About::Entry(name) | About::Server(name) => plain(name) == plain(server),
            // What allows every tool allows the gateway's too.
            About::Tools(glob) if glob == "*" => rule.effect != Effect::Allow,
            About::Tools(glob) => self.may_match(glob, server),
            About::Project | About::Everything => true,
        }
    }

    /// The same, once the tools are known. To Gemini CLI, the name of a tool of its own matches a server's too.
    pub(in crate::config) fn may_apply(&self, rule: &Rule, server: &str) -> bool {
        self.naming == Naming::Gemini || self.concerns(rule, server)
    }

    fn may_match(&self, glob: &str, server: &str) -> bool {
        let (start, pattern) = (self.start_of(server), plain(glob));
        let matches = match pattern.split_once(['*', '?']) {
            Some((head, _)) => head.starts_with(&start) || start.starts_with(head),
            None => pattern.starts_with(&start) || pattern == start.trim_end_matches('_'),
        };
        let is_other_servers = match self.naming {
            Naming::Claude => pattern.starts_with("mcp__"),
            Naming::Gemini => pattern.starts_with("mcp_") && !pattern.starts_with("mcp__"),
            Naming::Joined => true,
        };
        !self.is_built_in(glob.trim_matches('*')) && (matches || !is_other_servers)
    }

    fn is_built_in(&self, name: &str) -> bool {
        let is_capitalised =
            name.starts_with(|c: char| c.is_ascii_uppercase()) && name.chars().all(char::is_alphanumeric);
        (is_capitalised && !plain(name).starts_with("mcp"))
            || self.built_in.split_whitespace().any(|own| own == name)
    }

    /// What the client's names for this server's tools start with, as [`plain`] spells it.
    pub(in crate::config) fn start_of(&self, server: &str) -> String {
        plain(&match self.naming {
            Naming::Claude => format!("mcp__{server}__"),
            Naming::Gemini => format!("mcp_{server}_"),
            Naming::Joined => format!("{server}_"),
        })
    }

    /// A rule for tools as patterns of whole names. There are none if the client applies it to the gateway itself.
    pub(in crate::config) fn globs_on(&self, glob: &str, server: &str) -> Vec<String> {
        let (start, glob) = (self.start_of(server), plain(glob));
        if WildMatch::new(&glob).matches(&(self.start_of("toolcue") + CALL)) {
            Vec::new()
        } else if glob == start.trim_end_matches('_') && self.naming != Naming::Joined {
            vec![format!("{start}*")]
        } else if self.naming == Naming::Gemini {
            let own = glob
                .strip_prefix(&format!("{}__", plain(server)))
                .unwrap_or(&glob);
            vec![format!("{start}{own}"), glob]
        } else {
            vec![glob]
        }
    }
}

/// Clients differ in which characters of a name they keep, so names are compared with none.
pub(in crate::config) fn plain(name: &str) -> String {
    name.trim()
        .to_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric() && !"*?".contains(c), "_")
}

/// The tools in a text such as `Read, Bash(git diff:*)`, without their arguments.
pub(super) fn names_in(text: &str) -> Vec<String> {
    let (mut outside, mut depth) = (String::new(), 0usize);
    for character in text.chars() {
        depth += usize::from(character == '(');
        outside.push(if depth > 0 || ",[]'\"".contains(character) {
            ' '
        } else {
            character
        });
        depth = depth.saturating_sub(usize::from(character == ')'));
    }
    outside.split_whitespace().map(str::to_owned).collect()
}

/// Patterns that match at least what a hook's matcher does.
pub(super) fn globs_of_regex(host: &Host, matcher: &str) -> Vec<String> {
    let is_word = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let is_exact = host.naming == Naming::Claude && matcher.chars().all(|c| is_word(c) || c == '|');
    let glob = |choice: &str| {
        let choice = choice
            .trim()
            .trim_start_matches(['^', '('])
            .trim_end_matches(['$', ')']);
        let choice = choice.replace(".*", "\0").replace(".+", "\0");
        let known = match choice.find(|c| !is_word(c) && c != '\0') {
            // The character before a repetition may be absent.
            Some(at) if choice[at..].starts_with(['*', '?', '{']) => {
                &choice[..choice.floor_char_boundary(at.saturating_sub(1))]
            }
            Some(at) => &choice[..at],
            None => &choice,
        };
        match known.trim_matches('\0').replace('\0', "*") {
            known if known.is_empty() => "*".to_owned(),
            known if is_exact => known,
            known if known.starts_with("mcp_") || known.starts_with(char::is_uppercase) => {
                format!("{known}*")
            }
            known => format!("*{known}*"),
        }
    };
    matcher.split('|').map(glob).collect()
}
