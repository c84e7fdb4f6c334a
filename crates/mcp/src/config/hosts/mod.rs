//! The clients that `init` sets up, and the rules in their settings that cannot see through a gateway.

mod front_matter;
mod patterns;
mod rules;
mod scan;
mod table;

use std::path::{Path, PathBuf};

pub(super) use self::patterns::plain;
pub(crate) use self::rules::{About, Rule};
pub(crate) use self::table::{IDS, all};

pub(crate) struct Host {
    /// As `--client` takes it.
    pub(crate) id: &'static str,
    pub(crate) name: &'static str,
    /// Where it lists servers.
    pub(crate) table: &'static str,
    pub(crate) user_files: Vec<PathBuf>,
    /// From the project's folder.
    pub(crate) project_files: &'static [&'static str],
    /// The further files and folders that may have rules: the user's, an administrator's and a project's.
    user_settings: Vec<PathBuf>,
    managed_settings: Vec<PathBuf>,
    project_settings: &'static [&'static str],
    naming: Naming,
    /// Its own tools, beside those whose names start with a capital.
    built_in: &'static str,
    /// The keys of an entry that mean the same to it and to the gateway.
    pub(crate) keys: &'static str,
    pub(crate) asks: Asks,
    /// The options of `serve` that give a server as much time as the client does.
    pub(crate) patience: &'static [&'static str],
    pub(crate) variables: Forwarding,
    /// What stands before a path in the project, for a client that starts servers elsewhere.
    pub(crate) project_prefix: &'static str,
    /// Set for a client that is set up only if it is named.
    pub(crate) drawback: Option<Drawback>,
}

/// Why a gateway may not be what a client's user wants.
#[derive(Clone, Copy)]
pub(crate) struct Drawback {
    pub(crate) reason: &'static str,
    /// What no longer holds behind one.
    pub(crate) loss: &'static str,
}

/// What a client calls a server's tool.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
    /// `mcp__server__tool`
    Claude,
    /// `mcp_server_tool`, `server__tool` or the tool's own name.
    Gemini,
    /// `server_tool` or `server/tool`.
    Joined,
}

/// Before which tools a client asks the user, where no rule says otherwise.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Asks {
    Never,
    ForWrites,
    Always,
    /// Before all but a trusted server's. It has no elicitation, so a gateway cannot ask in its place.
    ByItself,
}

/// How the variables of the servers' entries get to the gateway.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Forwarding {
    Inherited,
    /// `"env": {"NAME": "${env:NAME}"}`
    Editor,
    /// `"env": {"NAME": "$NAME"}`
    Gemini,
    /// `env_vars = ["NAME"]`
    Codex,
}

impl Host {
    /// The client whose servers `init` would move to this file, and whether they are the user's own.
    pub(super) fn of_servers_file(file: &Path) -> Option<(Self, bool)> {
        let file = std::path::absolute(file).ok()?;
        all(&std::env::home_dir()?).into_iter().find_map(|host| {
            let is_users = host.user_files.iter().any(|own| servers_file(own) == file);
            let is_projects = |own: &&str| file.ends_with(servers_file(Path::new(own)));
            (is_users || host.project_files.iter().any(is_projects)).then_some((host, is_users))
        })
    }
}

/// `mcp.toolcue.json` for `mcp.json`.
pub(crate) fn servers_file(file: &Path) -> PathBuf {
    file.with_extension(format!(
        "toolcue.{}",
        file.extension().unwrap_or_default().display()
    ))
}
