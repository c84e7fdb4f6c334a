//! Ways to name some tools: `name`, `git__*`, `git`, `server:git` or `tag:billing`.

use crate::Tool;
use crate::glob::{Glob, Matching};
use crate::names::{split_server, without_mcp};

/// Why a text is not a pattern.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PatternError {
    /// It has nothing to match.
    #[error("the pattern {0:?} is empty; use * to match every name")]
    Empty(String),
    /// It looks like a regular expression.
    #[error("{0:?} is not a pattern; the only wildcards are * and ?")]
    Regex(String),
}

/// A set of tools, given by name, by server or by tag.
#[derive(Debug, Clone)]
pub struct Pattern {
    kind: Kind,
    /// The text after `server:`, `tag:` or `mcp__`.
    glob: Glob,
    /// The whole text, for logged names.
    as_written: Glob,
    /// The two halves of `server__tool`.
    halves: Option<(Glob, Glob)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Name,
    Server,
    Tag,
}

impl Pattern {
    /// Takes any text. [`Self::parse`] also refuses the likely mistakes.
    pub fn new(text: &str, matching: Matching) -> Self {
        let (kind, glob) = match text.split_once(':') {
            Some(("server", glob)) => (Kind::Server, glob),
            Some(("tag", glob)) => (Kind::Tag, glob),
            _ => (Kind::Name, without_mcp(text)),
        };
        let halves = match split_server(glob) {
            (Some(server), tool) => Some((Glob::new(server, matching), Glob::new(tool, matching))),
            (None, _) => None,
        };
        Self {
            kind,
            glob: Glob::new(glob, matching),
            as_written: Glob::new(text, matching),
            halves,
        }
    }

    /// Refuses an empty pattern, and a regular expression: as a deny rule, one that silently matched
    /// nothing would be dangerous.
    pub fn parse(text: &str, matching: Matching) -> Result<Self, PatternError> {
        let pattern = Self::new(text, matching);
        let glob = pattern.glob.text();
        if glob.trim().is_empty() {
            return Err(PatternError::Empty(text.to_owned()));
        }
        let is_regex = glob.matches('[').count() != glob.matches(']').count()
            || glob.starts_with('^')
            || glob.ends_with('$')
            || glob.contains('|')
            || glob.contains("]*");
        if is_regex {
            return Err(PatternError::Regex(text.to_owned()));
        }
        Ok(pattern)
    }

    /// Whether a catalog's tool is in the set. A name is tried with and without its server.
    pub fn matches(&self, tool: &Tool) -> bool {
        match self.kind {
            Kind::Tag => tool.tags().iter().any(|tag| self.glob.matches(tag)),
            Kind::Name | Kind::Server => self.matches_name(tool.name()),
        }
    }

    /// Like [`Self::matches`], for a tool that has no tags.
    pub fn matches_name(&self, name: &str) -> bool {
        let (server, own) = split_server(name);
        if server.is_some_and(|server| self.matches_server(server)) {
            return true;
        }
        if self.kind != Kind::Name {
            return false;
        }
        [without_mcp(name), own]
            .into_iter()
            .any(|name| match (&self.halves, server) {
                // Server and tool are matched separately. Otherwise, with separators ignored, `git__*` would match
                // `GitHub__fork`.
                (Some((server_glob, tool_glob)), Some(_)) => {
                    let (server, tool) = split_server(name);
                    self.glob.matches_exactly(name)
                        || (server.is_some_and(|server| server_glob.matches(server))
                            && tool_glob.matches(tool))
                }
                _ => self.glob.matches(name),
            })
    }

    /// Whether a name in a log is in the set. A host's own tools stand there beside those of its MCP
    /// servers, so `mcp__` counts as part of a name, and `mcp__*` leaves the host's tools out.
    pub fn matches_logged(&self, name: &str) -> bool {
        let (server, own) = split_server(name);
        let is_spelt_so = self.kind != Kind::Server
            && [name, without_mcp(name), own]
                .into_iter()
                .any(|name| self.as_written.matches(name));
        is_spelt_so || (server.is_some() && self.matches_name(name))
    }

    /// Whether the pattern stands for all of a server, as `server:git`, `git`, `git__*` and `*` do.
    pub fn matches_server(&self, server: &str) -> bool {
        match (self.kind, &self.halves) {
            (Kind::Tag, _) => false,
            (Kind::Server, _) => self.glob.matches(server),
            (Kind::Name, Some((server_glob, tool_glob))) => {
                tool_glob.text() == "*" && server_glob.matches(server)
            }
            (Kind::Name, None) => {
                let text = self.glob.text();
                text == "*" || text == server || (!text.contains(['*', '?']) && self.glob.matches(server))
            }
        }
    }

    /// The part that would be a server's name: the `git` of `git__status`, `server:git` or `git`.
    pub fn server_part(&self) -> Option<&str> {
        match (self.kind, &self.halves) {
            (Kind::Tag, _) => None,
            (Kind::Name, Some((server, _))) => Some(server.text()),
            _ => Some(self.glob.text()),
        }
    }
}
