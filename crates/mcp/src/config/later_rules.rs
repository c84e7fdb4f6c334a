//! The rules that a client has now for the servers that `init` has moved.
//!
//! `init` moves only servers that no rule is about. But a rule may be added later, or stand in a project that `init`
//! did not know, and the client cannot apply it behind the gateway. So the gateway does.

use std::path::Path;

use wildmatch::WildMatch;

use super::hosts::{About, Host, Rule, plain};
use super::source::Source;
use super::tool_rules::Effect;

pub(super) struct LaterRules {
    host: Host,
    rules: Vec<Rule>,
}

/// The rules for one server's tools.
#[derive(Default, PartialEq)]
pub(super) struct LaterToolRules {
    start: String,
    globs: Vec<(String, Effect)>,
}

impl LaterRules {
    /// `None` unless this is a servers file of `init`'s.
    pub(super) fn of(file: &Path, source: &mut Source) -> Option<Self> {
        let (host, is_users) = Host::of_servers_file(file)?;
        let here = [std::env::current_dir().ok()?];
        // Claude Code writes `.claude.json` all the time.
        let mut watch = |path: &Path| {
            if !path.ends_with(".claude.json") {
                source.watch(path);
            }
        };
        host.places(&here).iter().for_each(|(place, _)| watch(place));
        let mut rules = host.rules(&here);
        rules.iter().for_each(|rule| watch(&rule.file));
        rules.retain(|rule| match rule.about {
            About::Entry(_) => {
                is_users && rule.is_projects && rule.file.canonicalize().ok() != file.canonicalize().ok()
            }
            About::Server(_) | About::Tools(_) => rule.effect != Effect::Allow,
            About::Project | About::Everything => false,
        });
        Some(Self { host, rules })
    }

    /// Why the client would not run this server here.
    pub(super) fn why_off(&self, server: &str) -> Option<String> {
        let mut for_servers = self
            .rules
            .iter()
            .filter(|rule| !matches!(rule.about, About::Tools(_)));
        let rule = for_servers.find(|rule| self.host.concerns(rule, server))?;
        Some(format!(
            "server {server:?} is off here: {} has {}",
            rule.file.display(),
            rule.what
        ))
    }

    pub(super) fn for_tools(&self, server: &str) -> LaterToolRules {
        let mut globs = Vec::new();
        for rule in &self.rules {
            if let About::Tools(glob) = &rule.about
                && self.host.may_apply(rule, server)
            {
                globs.extend(
                    self.host
                        .globs_on(glob, server)
                        .into_iter()
                        .map(|glob| (glob, rule.effect)),
                );
            }
        }
        LaterToolRules {
            start: self.host.start_of(server),
            globs,
        }
    }
}

impl LaterToolRules {
    pub(super) fn effect(&self, tool: &str) -> Effect {
        let is_match = |glob: &str| WildMatch::new(glob).matches(&format!("{}{}", self.start, plain(tool)));
        let matching = self.globs.iter().filter(|(glob, _)| is_match(glob));
        matching.map(|(_, effect)| *effect).max().unwrap_or(Effect::Allow)
    }
}
