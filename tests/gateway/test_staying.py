"""A server moves only if nothing of the client's is lost by that."""

import pytest
from clients import Json, entries, init, write, write_servers
from harness import Project

CLAUDE, GEMINI, OPENCODE = ".mcp.json", "home/.gemini/settings.json", "opencode.json"
CODEX, CURSOR, CODE = ".codex/config.toml", ".cursor/mcp.json", ".vscode/mcp.json"
SETTINGS = ".claude/settings.json"
DB, BOTH, NEITHER = {"db"}, {"db", "map"}, set()


def hook(matcher: str, event: str = "PreToolUse") -> Json:
    return {"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": "check"}]}]}}


def agent(front: str) -> str:
    return f"---\nname: helper\n{front}\n---\nUse the db and the map.\n"


def staying(project: Project, name: str) -> set[str]:
    init(project)
    return BOTH & entries(project, name).keys()


@pytest.mark.parametrize(
    ("name", "other", "content", "expected"),
    [
        (CLAUDE, SETTINGS, {"permissions": {"deny": ["mcp__db__drop"]}}, DB),
        (CLAUDE, ".claude/settings.local.json", {"permissions": {"allow": ["mcp__db"]}}, DB),
        (CLAUDE, "home/.claude/settings.json", {"permissions": {"ask": ["mcp__d*"]}}, DB),
        (CLAUDE, SETTINGS, {"permissions": {"deny": ["*drop*"]}}, BOTH),
        (
            CLAUDE,
            SETTINGS,
            {"permissions": {"deny": ["Bash(case a) db *)", "mcp__dbx__a"], "additionalDirectories": ["db"]}},
            NEITHER,
        ),
        (CLAUDE, SETTINGS, {"permissions": {"defaultMode": "bypassPermissions"}}, BOTH),
        (CLAUDE, SETTINGS, hook("Edit|mcp__db__.*"), DB),
        (CLAUDE, SETTINGS, hook(""), BOTH),
        (CLAUDE, SETTINGS, hook("mcp__.*__write"), BOTH),
        (CLAUDE, SETTINGS, hook("__(drop|erase)$", "PostToolUse"), BOTH),
        (CLAUDE, SETTINGS, hook("Edit|Notebook.*"), NEITHER),
        (CLAUDE, SETTINGS, hook("", "Stop"), NEITHER),
        (CLAUDE, SETTINGS, {"enabledMcpjsonServers": ["db"]}, BOTH),
        (CLAUDE, SETTINGS, {"enableAllProjectMcpServers": True, "disabledMcpjsonServers": ["db"]}, DB),
        (CLAUDE, SETTINGS, {"allowedMcpServers": [{"serverName": "db"}]}, BOTH),
        (CLAUDE, SETTINGS, {"deniedMcpServers": [{"serverCommand": ["db"]}]}, BOTH),
        (CLAUDE, SETTINGS, {"onlySignedMcpServers": True}, BOTH),
        (CLAUDE, SETTINGS, "{broken", BOTH),
        (CLAUDE, SETTINGS, {"aKeyOfNextYear": ["mcp__db__drop"]}, DB),
        (CLAUDE, SETTINGS, {"hooks": {"Stop": [{"hooks": [{"type": "mcp_tool", "server": "db"}]}]}}, DB),
        (OPENCODE, ".opencode/opencode.json", {"agent": {"mcp-cache": {"tools": {"db_*": False}}}}, DB),
        (CLAUDE, "home/.claude/remote-settings.json", {"mcpServers": {}}, BOTH),
        (CLAUDE, "home/.claude.json", {"mcpServers": {"db": {"command": "production"}}}, DB),
        (CLAUDE, "home/.claude.json", {"cachedFeatures": {"mcp_only": True, "tools": ["a"]}}, NEITHER),
        (CLAUDE, "home/.claude/plugins/cache/a/b/1/hooks/hooks.json", hook("mcp__db__drop"), DB),
        (CLAUDE, ".claude/agents/a.md", agent("tools: Read, mcp__db__read"), DB),
        (CLAUDE, ".claude/agents/b/a.md", agent("disallowedTools:\n  - mcp__db__drop"), DB),
        (CLAUDE, ".claude/agents/a.md", agent("mcpServers: [db]"), DB),
        (CLAUDE, ".claude/skills/a/SKILL.md", agent("allowed-tools: Read Bash(git diff:*)"), NEITHER),
        (GEMINI, "home/.gemini/policies/a.toml", '[[rule]]\nmcpName = "db"\ndecision = "deny"', DB),
        (GEMINI, "home/.gemini/policies/a.toml", '[[rule]]\ntoolName = "drop"\ndecision = "ask_user"', BOTH),
        (
            GEMINI,
            "home/.gemini/policies/a.toml",
            '[[rule]]\ntoolName = ["glob"]\ndecision = "allow"',
            NEITHER,
        ),
        (GEMINI, "home/.gemini/mcp-server-enablement.json", {"db": {"enabled": False}}, DB),
        (GEMINI, ".gemini/settings.json", {"mcp": {"excluded": ["DB"]}}, DB),
        (GEMINI, ".gemini/settings.json", {"mcp": {"allowed": ["db"]}}, BOTH),
        (
            GEMINI,
            ".gemini/settings.json",
            {"tools": {"exclude": ["mcp_db_drop", "run_shell_command(rm)"]}},
            DB,
        ),
        (GEMINI, ".gemini/settings.json", hook("mcp_db_.*", "BeforeTool"), DB),
        (OPENCODE, "home/.config/opencode/opencode.json", {"agent": {"plan": {"tools": {"db*": False}}}}, DB),
        (OPENCODE, "home/.config/opencode/opencode.json", {"permission": "ask"}, BOTH),
        (OPENCODE, "home/.config/opencode/opencode.json", {"mcp": {"db": {"enabled": False}}}, DB),
        (OPENCODE, ".opencode/agents/a.md", agent('permission:\n  bash:\n    "*": ask\n  db_drop: deny'), DB),
        (OPENCODE, ".opencode/plugins/a.js", 'export default () => ({"tool.execute.before": check})', BOTH),
        (CODEX, "home/.codex/config.toml", "[profiles.a.mcp_servers.db]\nenabled = false", DB),
        (CODEX, "home/.codex/config.toml", 'approval_policy = "never"', BOTH),
        (CURSOR, ".cursor/hooks.json", {"hooks": {"beforeMCPExecution": [{"command": "check"}]}}, BOTH),
        (CURSOR, ".cursor/cli.json", {"permissions": {"deny": ["Mcp(db:drop)"]}}, BOTH),
        (CODE, ".github/agents/a.agent.md", agent("tools: ['search', 'db/*']"), DB),
    ],
)
def test_a_server_stays_if_a_setting_may_be_about_it(
    project: Project, name: str, other: str, content: str | Json, expected: set[str]
) -> None:
    write_servers(project, name, {key: {"command": key} for key in BOTH})
    write(project, other, content)
    assert staying(project, name) == expected


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        (CLAUDE, {"type": "http", "url": "http://127.0.0.1:1/mcp", "headersHelper": "print"}),
        (CLAUDE, {"type": "http", "url": "https://may-have-a-login.test/mcp"}),
        (CLAUDE, {"command": "db", "aKeyOfNextYear": 1}),
        (CODEX, {"command": "db", "required": True}),
        (CODEX, {"command": "db", "args": ["${LITERAL}"]}),
        (GEMINI, {"httpUrl": "http://127.0.0.1:1/mcp", "authProviderType": "google_credentials"}),
        (GEMINI, {"command": "db", "trust": False}),
        (CODE, {"command": "db", "sandboxEnabled": True}),
        (CODE, {"command": "${config:python.path}"}),
    ],
)
def test_a_server_stays_if_its_entry_would_lose_something(project: Project, name: str, entry: Json) -> None:
    write_servers(project, name, {"db": entry, "map": {"command": "map"}})
    assert staying(project, name) == DB


def test_a_users_server_stays_for_a_rule_in_any_project_that_the_client_knows(project: Project) -> None:
    known = {str(project.folder / "other"): {}}
    write_servers(project, "home/.claude.json", {key: {"command": key} for key in BOTH}, projects=known)
    write(project, f"other/{SETTINGS}", {"permissions": {"deny": ["mcp__db__drop"]}})
    assert staying(project, "home/.claude.json") == DB


def test_a_subfolders_gateway_does_not_hide_the_projects(project: Project) -> None:
    write_servers(project, CLAUDE, {"outer": {"command": "outer"}})
    init(project)
    project.folder /= "web"
    write_servers(project, CLAUDE, {key: {"command": key} for key in BOTH})
    assert staying(project, CLAUDE) == BOTH
