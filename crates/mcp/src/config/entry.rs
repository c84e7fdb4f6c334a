//! One server's settings, in the spelling of any client. Keys that mean nothing here are passed over.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::dialect::{Dialect, in_common_spelling};
use super::env_file;
use super::options::{DEFAULT_START_TIMEOUT, MAX_TIMEOUT};
use super::remote::Remote;
use super::restrictions::{FileRestrictions, ToolRestrictions, is_switched_off};
use super::variables::{Variables, at_home};
use crate::wire::content::items;

#[derive(Default, PartialEq)]
pub(crate) struct Server {
    /// What its tools' names start with.
    pub(crate) name: String,
    /// Its name in the configuration.
    pub(crate) key: String,
    /// Changes with its entry, the secrets aside.
    pub(crate) fingerprint: u64,
    pub(crate) endpoint: Endpoint,
    pub(crate) start_timeout: Option<Duration>,
    pub(crate) call_timeout: Option<Duration>,
    pub(crate) tools: ToolRestrictions,
}

#[derive(PartialEq)]
pub(crate) enum Endpoint {
    Program(Program),
    Remote(Box<Remote>),
    /// Why the entry cannot be used, with its place in the file and how to fix it.
    Unusable(String),
}

#[derive(PartialEq)]
pub(crate) struct Program {
    pub(crate) command: String,
    pub(crate) arguments: Vec<String>,
    pub(crate) environment: Vec<(String, String)>,
    pub(crate) folder: Option<PathBuf>,
    /// The gateway's variables that it does not inherit.
    pub(crate) withheld: Vec<String>,
}

impl Default for Endpoint {
    fn default() -> Self {
        Self::Unusable(String::new())
    }
}

/// `None` for an entry that is turned off, or is a gateway's own.
pub(super) fn read(
    key: &str,
    fields: &Value,
    place: &str,
    restrictions: &FileRestrictions,
    variables: &mut Variables<'_>,
) -> Option<Server> {
    let switched_off = is_switched_off(fields);
    if switched_off == Ok(true) || !restrictions.allows_server(key) || is_gateway(fields) {
        return None;
    }
    let read = || {
        switched_off?;
        let fields = &in_common_spelling(fields);
        Entry { fields, variables }.server(ToolRestrictions::read(key, fields, restrictions)?)
    };
    let server = read().unwrap_or_else(|reason| Server {
        endpoint: Endpoint::Unusable(format!("{place}: {reason}")),
        ..Server::default()
    });
    let fingerprint = xxh3_64(variables.secrets.scrub(&fields.to_string()).as_bytes());
    Some(Server {
        name: prefix_for(key),
        key: key.to_owned(),
        fingerprint,
        ..server
    })
}

/// `toolcue serve`, also behind `uvx`, `python -m` and the like.
pub(super) fn is_gateway(fields: &Value) -> bool {
    let fields = &in_common_spelling(fields);
    let words = std::iter::once(&fields["command"]).chain(items(fields, "args"));
    let words: Vec<_> = words.filter_map(Value::as_str).collect();
    let is_toolcue = |word: &str| {
        let file = word.rsplit(['/', '\\']).next().unwrap_or(word);
        file.split(['@', '='])
            .next()
            .is_some_and(|name| ["toolcue", "toolcue.exe"].contains(&name))
    };
    words
        .windows(2)
        .any(|pair| is_toolcue(pair[0]) && pair[1] == "serve")
}

pub(super) struct Entry<'a, 'file> {
    pub(super) fields: &'a Value,
    pub(super) variables: &'a mut Variables<'file>,
}

impl Entry<'_, '_> {
    fn server(&mut self, mut tools: ToolRestrictions) -> Result<Server, String> {
        tools.expand(self.variables)?;
        let start_milliseconds = self.timeout("startup_timeout_ms", 0.001)?;
        // Other clients count `timeout` in other units.
        let is_in_milliseconds = matches!(self.variables.dialect, Dialect::Gemini | Dialect::Opencode);
        let any_request = if is_in_milliseconds && self.fields["timeout"].as_f64() > Some(0.0) {
            self.timeout("timeout", 0.001)?
        } else {
            None
        };
        let long_start = any_request.filter(|time| *time > DEFAULT_START_TIMEOUT);
        Ok(Server {
            endpoint: self.endpoint()?,
            start_timeout: self
                .timeout("startup_timeout_sec", 1.0)?
                .or(start_milliseconds)
                .or(long_start),
            call_timeout: self.timeout("tool_timeout_sec", 1.0)?.or(any_request),
            tools,
            ..Server::default()
        })
    }

    fn endpoint(&mut self) -> Result<Endpoint, String> {
        let url = self.first_text(&["url", "serverUrl", "httpUrl"])?;
        let command = self.text("command")?.filter(|command| !command.is_empty());
        match (command, url, self.fields["type"].as_str()) {
            (.., Some(kind @ ("sse" | "ws"))) => Err(format!(
                "the {kind} transport is not supported; give the server's streamable HTTP url, with type http"
            )),
            (Some(command), None, _) | (Some(command), _, Some("stdio")) => {
                self.program(command).map(Endpoint::Program)
            }
            (None, Some(url), _) | (_, Some(url), Some(_)) => {
                Ok(Endpoint::Remote(Box::new(self.remote(&url)?)))
            }
            (Some(_), Some(_), None) => Err("it has both a command and a url; keep one".to_owned()),
            (None, None, _) if self.fields["settings"].is_object() => {
                Err("an extension of Zed's starts it; give its command, or leave it to Zed".to_owned())
            }
            (None, None, _) => Err("it has neither a command nor a url; add one".to_owned()),
        }
    }

    fn program(&mut self, command: String) -> Result<Program, String> {
        let mut environment = match self.text("envFile")? {
            Some(file) => self.env_file(&file)?,
            None => Vec::new(),
        };
        environment.extend(self.table("env")?);
        self.variables.own = environment.iter().map(|(name, _)| name.clone()).collect();
        let arguments = self.list("args")?;
        for (name, value) in &environment {
            self.variables.secrets.add(name, value);
        }
        self.variables.secrets.add_arguments(&arguments);
        // In Codex, this lists the variables that a server inherits. They are masked as secrets.
        for name in items(self.fields, "env_vars").iter().filter_map(Value::as_str) {
            self.variables.optional(name);
        }
        let folder = self
            .text("cwd")?
            .map(|folder| self.variables.workspace.join(at_home(&folder)));
        Ok(Program {
            command: at_home(&command).display().to_string(),
            arguments,
            environment,
            folder,
            withheld: Vec::new(),
        })
    }

    fn env_file(&mut self, file: &str) -> Result<Vec<(String, String)>, String> {
        let path = self.variables.workspace.join(at_home(file));
        self.variables.source.watch(&path);
        env_file::read(&path).map_err(|reason| format!("envFile: {reason}"))
    }

    fn scalar(&mut self, key: &str, value: &Value) -> Result<String, String> {
        match value {
            Value::String(text) => self
                .variables
                .expand(text)
                .map_err(|reason| format!("{key}: {reason}")),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(format!("{key} must be a string")),
        }
    }

    pub(super) fn text(&mut self, key: &str) -> Result<Option<String>, String> {
        match &self.fields[key] {
            Value::Null => Ok(None),
            value => self.scalar(key, value).map(Some),
        }
    }

    pub(super) fn first_text(&mut self, keys: &[&str]) -> Result<Option<String>, String> {
        match keys.iter().find(|&&key| !self.fields[key].is_null()) {
            Some(key) => self.text(key),
            None => Ok(None),
        }
    }

    pub(super) fn list(&mut self, key: &str) -> Result<Vec<String>, String> {
        match &self.fields[key] {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => {
                let items = items.iter().enumerate();
                items
                    .map(|(at, item)| self.scalar(&format!("{key}[{at}]"), item))
                    .collect()
            }
            _ => Err(format!("{key} must be a list of strings")),
        }
    }

    pub(super) fn table(&mut self, key: &str) -> Result<Vec<(String, String)>, String> {
        match &self.fields[key] {
            Value::Null => Ok(Vec::new()),
            Value::Object(pairs) => pairs
                .iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(name, value)| Ok((name.clone(), self.scalar(&format!("{key}.{name}"), value)?)))
                .collect(),
            _ => Err(format!("{key} must map names to strings")),
        }
    }

    fn timeout(&mut self, key: &str, unit_seconds: f64) -> Result<Option<Duration>, String> {
        let Some(text) = self.text(key)? else {
            return Ok(None);
        };
        let number = text.trim().parse::<f64>().ok().filter(|&number| number > 0.0);
        let seconds = number.ok_or(format!("{key} must be a number above 0"))? * unit_seconds;
        Ok(Some(Duration::from_secs_f64(
            seconds.min(MAX_TIMEOUT.as_secs_f64()),
        )))
    }
}

/// The server's name as a prefix, changed so that `server__tool` can be split again without doubt.
pub(crate) fn prefix_for(key: &str) -> String {
    let words = key
        .split(|c: char| !c.is_alphanumeric() && c != '-')
        .filter(|word| !word.is_empty());
    match words.collect::<Vec<_>>().join("_") {
        // `mcp__` is what hosts put before a server's name, and is dropped when names are matched.
        name if name == "mcp" => "mcp-server".to_owned(),
        name if name.is_empty() => "server".to_owned(),
        name => name,
    }
}

#[cfg(test)]
mod tests {
    use super::prefix_for;

    #[test]
    fn prefixes_never_hold_the_separator() {
        let names = ["my server", "a__b_", "io.github/x", "mcp", "??", "brave-search"].map(prefix_for);
        assert_eq!(
            names,
            [
                "my_server",
                "a_b",
                "io_github_x",
                "mcp-server",
                "server",
                "brave-search"
            ]
        );
    }
}
