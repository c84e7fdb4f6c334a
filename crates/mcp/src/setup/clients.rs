//! Where each client keeps its configuration, and what it needs in the gateway's entry.

use std::path::{Path, PathBuf};

use crate::files::{config_home, folder_in};

pub(super) struct Client {
    /// As `--client` takes it.
    pub(super) id: &'static str,
    pub(super) name: &'static str,
    /// Where the gateway's entry goes.
    pub(super) table: &'static str,
    pub(super) user_file: PathBuf,
    /// From the project's folder.
    pub(super) project_file: Option<&'static str>,
    /// Further files that can switch its servers and tools off.
    pub(super) user_settings: Option<PathBuf>,
    pub(super) project_settings: &'static [&'static str],
    /// What stands before a path in the project, for a client that starts servers elsewhere.
    pub(super) project_prefix: &'static str,
    pub(super) variables: Forwarding,
}

/// How the variables of the servers' entries get to the gateway.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Forwarding {
    Inherited,
    /// `"env": {"NAME": "${env:NAME}"}`
    Editor,
    /// `"env": {"NAME": "$NAME"}`
    Gemini,
    /// `env_vars = ["NAME"]`
    Codex,
}

pub(super) const IDS: [&str; 6] = [
    "claude-code",
    "claude-desktop",
    "cursor",
    "vscode",
    "codex",
    "gemini",
];

pub(super) fn all(home: &Path) -> [Client; 6] {
    let applications = if cfg!(target_os = "macos") {
        home.join("Library/Application Support")
    } else if cfg!(windows) {
        folder_in("APPDATA").unwrap_or_else(|| home.join("AppData/Roaming"))
    } else {
        config_home().unwrap_or_default()
    };
    let client = |at: usize, name, user_file, project_file| Client {
        id: IDS[at],
        name,
        table: "mcpServers",
        user_file,
        project_file,
        user_settings: None,
        project_settings: &[],
        project_prefix: "",
        variables: Forwarding::Inherited,
    };
    let editor = |client| Client {
        project_prefix: "${workspaceFolder}/",
        variables: Forwarding::Editor,
        ..client
    };
    let claude = folder_in("CLAUDE_CONFIG_DIR");
    let codex = folder_in("CODEX_HOME").unwrap_or_else(|| home.join(".codex"));
    [
        Client {
            user_settings: Some(
                claude
                    .clone()
                    .unwrap_or_else(|| home.join(".claude"))
                    .join("settings.json"),
            ),
            project_settings: &[".claude/settings.json", ".claude/settings.local.json"],
            ..client(
                0,
                "Claude Code",
                claude.as_deref().unwrap_or(home).join(".claude.json"),
                Some(".mcp.json"),
            )
        },
        client(
            1,
            "Claude Desktop",
            applications.join("Claude/claude_desktop_config.json"),
            None,
        ),
        editor(client(
            2,
            "Cursor",
            home.join(".cursor/mcp.json"),
            Some(".cursor/mcp.json"),
        )),
        Client {
            table: "servers",
            ..editor(client(
                3,
                "VS Code",
                applications.join("Code/User/mcp.json"),
                Some(".vscode/mcp.json"),
            ))
        },
        Client {
            table: "mcp_servers",
            variables: Forwarding::Codex,
            ..client(4, "Codex", codex.join("config.toml"), Some(".codex/config.toml"))
        },
        Client {
            variables: Forwarding::Gemini,
            ..client(
                5,
                "Gemini CLI",
                home.join(".gemini/settings.json"),
                Some(".gemini/settings.json"),
            )
        },
    ]
}
