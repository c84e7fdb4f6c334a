//! What each client keeps where, and what it does by default.

use std::path::{Path, PathBuf};

use super::{Asks, Drawback, Forwarding, Host, Naming};
use crate::files::{config_home, folder_in};

pub(crate) const IDS: [&str; 7] = [
    "claude-code",
    "claude-desktop",
    "cursor",
    "vscode",
    "codex",
    "gemini",
    "opencode",
];

const OWN_SEARCH: Drawback = Drawback {
    reason: "It has a tool search of its own, so a gateway saves it little or nothing. Some of its controls cannot see \
        through one.",
    loss: "Behind a gateway, a flag on its command line that names a tool, such as --allowedTools or \
        --disallowedTools, no longer applies. Neither does such a rule in the Windows registry. The gateway asks before \
        a tool's first use, so a run without a user cannot use a tool that has not been allowed for good.",
};
const HIDDEN_SWITCHES: Drawback = Drawback {
    reason: "It keeps its switches for servers and tools in a database, which toolcue cannot read.",
    loss: "Behind a gateway, a server or tool that is switched off there or by an administrator can run. Add --deny \
        to the gateway's entry for each.",
};

pub(crate) fn all(home: &Path) -> [Host; 7] {
    let applications = if cfg!(target_os = "macos") {
        home.join("Library/Application Support")
    } else if cfg!(windows) {
        folder_in("APPDATA").unwrap_or_else(|| home.join("AppData/Roaming"))
    } else {
        config_home().unwrap_or_default()
    };
    [
        claude_code(home),
        Host {
            user_files: vec![applications.join("Claude/claude_desktop_config.json")],
            asks: Asks::ByItself,
            ..host(1, "Claude Desktop")
        },
        cursor(&home.join(".cursor")),
        vs_code(&applications.join("Code/User")),
        codex(&folder_in("CODEX_HOME").unwrap_or_else(|| home.join(".codex"))),
        gemini(
            &folder_in("GEMINI_CLI_HOME")
                .as_deref()
                .unwrap_or(home)
                .join(".gemini"),
        ),
        opencode(&config_home().unwrap_or_default().join("opencode")),
    ]
}

fn host(at: usize, name: &'static str) -> Host {
    Host {
        id: IDS[at],
        name,
        table: "mcpServers",
        user_files: Vec::new(),
        project_files: &[],
        user_settings: Vec::new(),
        managed_settings: Vec::new(),
        project_settings: &[],
        naming: Naming::Claude,
        built_in: "",
        keys: "type description command args env url headers",
        asks: Asks::Always,
        patience: &["--call-timeout", "28h"],
        variables: Forwarding::Inherited,
        project_prefix: "",
        drawback: None,
    }
}

fn claude_code(home: &Path) -> Host {
    let moved = folder_in("CLAUDE_CONFIG_DIR");
    let own = moved.clone().unwrap_or_else(|| home.join(".claude"));
    let managed = system_folder("claude-code", "ClaudeCode", "C:/Program Files/ClaudeCode");
    let mut managed_settings = inside(
        &managed,
        "managed-settings.json managed-settings.d managed-mcp.json .claude",
    );
    managed_settings.push(own.join("remote-settings.json"));
    managed_settings.extend(managed_preferences("com.anthropic.claudecode"));
    Host {
        user_files: vec![moved.as_deref().unwrap_or(home).join(".claude.json")],
        project_files: &[".mcp.json"],
        user_settings: inside(
            &own,
            "settings.json settings.local.json agents commands skills plugins/cache",
        ),
        managed_settings,
        project_settings: &[
            ".claude/settings.json",
            ".claude/settings.local.json",
            ".claude/agents",
            ".claude/commands",
            ".claude/skills",
        ],
        drawback: Some(OWN_SEARCH),
        ..host(0, "Claude Code")
    }
}

fn cursor(own: &Path) -> Host {
    Host {
        user_files: inside(own, "mcp.json"),
        project_files: &[".cursor/mcp.json"],
        user_settings: inside(own, "hooks.json permissions.json cli-config.json agents"),
        managed_settings: inside(
            &system_folder("cursor", "Cursor", "C:/ProgramData/Cursor"),
            "hooks.json",
        ),
        project_settings: &[
            ".cursor/hooks.json",
            ".cursor/permissions.json",
            ".cursor/cli.json",
            ".cursor/agents",
        ],
        keys: "type description command args env envFile url headers disabled",
        variables: Forwarding::Editor,
        project_prefix: "${workspaceFolder}/",
        drawback: Some(HIDDEN_SWITCHES),
        ..host(2, "Cursor")
    }
}

fn vs_code(own: &Path) -> Host {
    Host {
        table: "servers",
        user_files: inside(own, "mcp.json"),
        project_files: &[".vscode/mcp.json"],
        user_settings: inside(own, "settings.json prompts"),
        managed_settings: vec!["/etc/vscode/policy.json".into()],
        project_settings: &[
            ".vscode/settings.json",
            ".github/agents",
            ".github/chatmodes",
            ".github/prompts",
            ".github/hooks",
        ],
        naming: Naming::Joined,
        keys: "type description command args cwd env envFile url headers",
        asks: Asks::ForWrites,
        variables: Forwarding::Editor,
        project_prefix: "${workspaceFolder}/",
        drawback: Some(HIDDEN_SWITCHES),
        ..host(3, "VS Code")
    }
}

fn codex(own: &Path) -> Host {
    let managed = if cfg!(windows) {
        "C:/ProgramData/OpenAI/Codex"
    } else {
        "/etc/codex"
    };
    let mut managed_settings = inside(
        Path::new(managed),
        "requirements.toml managed_config.toml config.toml hooks.json",
    );
    managed_settings.extend(managed_preferences("com.openai.codex"));
    Host {
        table: "mcp_servers",
        user_files: inside(own, "config.toml"),
        project_files: &[".codex/config.toml"],
        user_settings: inside(own, "hooks.json agents"),
        managed_settings,
        project_settings: &[".codex/hooks.json", ".codex/agents"],
        built_in: "apply_patch exec_command shell",
        keys: "command args cwd env env_vars url bearer_token_env_var http_headers env_http_headers enabled \
            enabled_tools disabled_tools startup_timeout_sec startup_timeout_ms tool_timeout_sec",
        asks: Asks::ForWrites,
        patience: &[],
        variables: Forwarding::Codex,
        drawback: Some(OWN_SEARCH),
        ..host(4, "Codex")
    }
}

fn gemini(own: &Path) -> Host {
    let managed = system_folder("gemini-cli", "GeminiCli", "C:/ProgramData/gemini-cli");
    let mut managed_settings = inside(&managed, "settings.json system-defaults.json policies");
    let moved = [
        "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
        "GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
    ];
    managed_settings.extend(moved.into_iter().filter_map(folder_in));
    Host {
        user_files: inside(own, "settings.json"),
        project_files: &[".gemini/settings.json"],
        user_settings: inside(
            own,
            "mcp-server-enablement.json projects.json policies agents extensions",
        ),
        managed_settings,
        project_settings: &[".gemini/policies", ".gemini/agents"],
        naming: Naming::Gemini,
        built_in: "activate_skill ask_user enter_plan_mode exit_plan_mode glob google_web_search grep_search \
            list_directory read_file read_many_files replace run_shell_command save_memory search_file_content \
            web_fetch write_file write_todos",
        keys: "type description command args cwd env url httpUrl headers timeout trust includeTools excludeTools",
        asks: Asks::ByItself,
        patience: &["--start-timeout", "10m"],
        variables: Forwarding::Gemini,
        ..host(5, "Gemini CLI")
    }
}

fn opencode(own: &Path) -> Host {
    let folders = "agent agents mode modes plugin plugins";
    let mut user_settings = inside(own, folders);
    user_settings.extend(folder_in("OPENCODE_CONFIG"));
    for folder in folder_in("OPENCODE_CONFIG_DIR").iter() {
        user_settings.extend(
            [
                inside(folder, "opencode.json opencode.jsonc"),
                inside(folder, folders),
            ]
            .concat(),
        );
    }
    let mut managed_settings = managed_preferences("ai.opencode.managed");
    managed_settings.push(system_folder("opencode", "opencode", "C:/ProgramData/opencode"));
    Host {
        table: "mcp",
        user_files: inside(own, "opencode.jsonc opencode.json config.json"),
        project_files: &[
            "opencode.jsonc",
            "opencode.json",
            ".opencode/opencode.jsonc",
            ".opencode/opencode.json",
        ],
        user_settings,
        managed_settings,
        project_settings: &[
            ".opencode/agent",
            ".opencode/agents",
            ".opencode/mode",
            ".opencode/modes",
            ".opencode/plugin",
            ".opencode/plugins",
        ],
        naming: Naming::Joined,
        keys: "type command cwd environment url headers oauth enabled disabled timeout",
        asks: Asks::Never,
        patience: &[],
        ..host(6, "opencode")
    }
}

fn inside(folder: &Path, names: &str) -> Vec<PathBuf> {
    names.split(' ').map(|name| folder.join(name)).collect()
}

/// Where macOS puts the settings that come by MDM. toolcue cannot read such a file, so it keeps every server in place.
fn managed_preferences(domain: &str) -> Vec<PathBuf> {
    let all = Path::new("/Library/Managed Preferences");
    let own = std::env::var_os("USER").map(|user| all.join(user));
    let folders = own.into_iter().chain([all.to_owned()]);
    folders
        .map(|folder| folder.join(format!("{domain}.plist")))
        .collect()
}

fn system_folder(linux: &str, macos: &str, windows: &str) -> PathBuf {
    if cfg!(target_os = "macos") {
        Path::new("/Library/Application Support").join(macos)
    } else if cfg!(windows) {
        windows.into()
    } else {
        Path::new("/etc").join(linux)
    }
}
