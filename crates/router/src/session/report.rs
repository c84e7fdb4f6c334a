//! What a step decided: for the user's callback, log and traces.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

/// A log line names this many of the tools that came or went.
const MAX_LOGGED_NAMES: usize = 5;

/// What the router chose for one model call. As text, it is a line for a log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct StepReport {
    /// The name that the conversation is recorded under. A subagent's has a `/` and the subagent's own name after it.
    pub conversation: Option<String>,
    /// The model call's number in the conversation, from 1.
    pub number: u32,
    /// The list, in order. In shadow mode, the one that would have been shown.
    pub tools: Vec<String>,
    /// The tools that the previous list lacked.
    pub added: Vec<String>,
    /// The tools of the previous list that this one lacks.
    pub removed: Vec<String>,
    /// Why the list differs from the previous one.
    pub reason: ChangeReason,
    /// The tokens of the list.
    pub tokens: usize,
    /// The tokens of all the tools that the run may use.
    pub catalog_tokens: usize,
    /// The words of each search since the previous model call.
    pub searches: Vec<String>,
    /// The tools called since then that the model had to search for, or named without seeing them.
    pub missed: Vec<String>,
    /// Whether the model was shown every allowed tool instead.
    pub shadow: bool,
}

/// Why a list is as it is. Where several hold, it is the first of these.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeReason {
    /// There was none before.
    First,
    /// It is the previous one, in the same order.
    Kept,
    /// A tool of the previous one has changed, is no longer on offer, or is no longer allowed.
    Tools,
    /// It takes in what a search found, or a tool that the run requires.
    Search,
    /// The user has asked something new.
    Request,
    /// The latest calls changed the ranking.
    Calls,
}

impl ChangeReason {
    /// Its name in lower case, as in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::First => "first",
            Self::Kept => "kept",
            Self::Tools => "tools",
            Self::Search => "search",
            Self::Request => "request",
            Self::Calls => "calls",
        }
    }
}

impl StepReport {
    /// For an OpenTelemetry span. They leave out the search's words, which may quote the user.
    pub fn attributes(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("toolcue.step", self.number.into()),
            ("toolcue.tools", self.tools.len().into()),
            ("toolcue.added", self.added.clone().into()),
            ("toolcue.removed", self.removed.clone().into()),
            ("toolcue.reason", self.reason.as_str().into()),
            ("toolcue.tokens", self.tokens.into()),
            ("toolcue.catalog_tokens", self.catalog_tokens.into()),
            ("toolcue.searches", self.searches.len().into()),
            ("toolcue.missed", self.missed.clone().into()),
            ("toolcue.shadow", self.shadow.into()),
        ]
    }
}

impl fmt::Display for StepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step {}", self.number)?;
        if let Some(name) = &self.conversation {
            write!(f, " of {name:?}")?;
        }
        write!(
            f,
            ": {} {} tools, {} of {} tokens ({})",
            if self.shadow { "would show" } else { "shows" },
            self.tools.len(),
            self.tokens,
            self.catalog_tokens,
            self.reason.as_str(),
        )?;
        let added = if self.reason == ChangeReason::First {
            &[][..]
        } else {
            &self.added
        };
        let lists = [
            ("added", added),
            ("removed", &self.removed),
            ("searched for", &self.searches),
            ("missed", &self.missed),
        ];
        for (label, names) in lists.into_iter().filter(|(_, names)| !names.is_empty()) {
            let (first, rest) = names.split_at(names.len().min(MAX_LOGGED_NAMES));
            // Quoted, so that a model's words cannot start a line of their own.
            write!(f, "; {label} {first:?}")?;
            if !rest.is_empty() {
                write!(f, " and {} more", rest.len())?;
            }
        }
        Ok(())
    }
}
