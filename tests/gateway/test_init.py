"""`toolcue init` and `--undo`, in a scratch home."""

import json
import subprocess
from pathlib import Path

import pytest
import tomllib
from harness import Client, Project, text_of

JSON = """{
    // note 1
    "theme": "dark",
    "TABLE": {
        // note 2
        "notes": {"command": COMMAND, "args": ARGS /* note 3 */}, // note 4
        "old": {"type": "sse", "url": "http://127.0.0.1:1/sse"}
    }
}"""
TOML = """model = "any" # note 1

# note 2
[mcp_servers.notes] # note 3
command = COMMAND
args = ARGS # note 4

[mcp_servers.old]
command = "nothing"
enabled = false
"""
FILES = {
    "home/.claude.json": "mcpServers",
    ".mcp.json": "mcpServers",
    "home/.config/Claude/claude_desktop_config.json": "mcpServers",
    "home/.cursor/mcp.json": "mcpServers",
    ".cursor/mcp.json": "mcpServers",
    "home/.config/Code/User/mcp.json": "servers",
    ".vscode/mcp.json": "servers",
    "home/.codex/config.toml": "mcp_servers",
    ".codex/config.toml": "mcp_servers",
    "home/.gemini/settings.json": "mcpServers",
    ".gemini/settings.json": "mcpServers",
}


def write(project: Project, name: str, content: str | dict[str, object], encoding: str = "utf-8") -> Path:
    file = project.folder / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(
        (content if isinstance(content, str) else json.dumps(content, indent=2)).encode(encoding)
    )
    return file


def files_of(project: Project) -> dict[Path, bytes]:
    files = (file for file in project.folder.rglob("*") if file.is_file() and "backups" not in file.parts)
    return {file: file.read_bytes() for file in files}


def init(project: Project, *options: str) -> subprocess.CompletedProcess[str]:
    done = project.run("init", *options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def start(project: Project, entry: dict[str, list[str]]) -> Client:
    arguments = [argument.replace("${workspaceFolder}", str(project.folder)) for argument in entry["args"]]
    client = Client(project, arguments, "old")
    client.capabilities = {}
    project.processes.append(client.process)
    client.open()
    return client


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_every_clients_file_loses_nothing_and_comes_back_byte_for_byte(
    project: Project, encoding: str, newline: str
) -> None:
    mock = project.mock().entry
    for name, table in FILES.items():
        text = (TOML if name.endswith(".toml") else JSON).replace("TABLE", table).replace("\n", newline)
        text = text.replace("COMMAND", json.dumps(mock["command"])).replace("ARGS", json.dumps(mock["args"]))
        write(project, name, text, encoding).chmod(0o640)
    before = files_of(project)
    shown = init(project, "--dry-run").stdout
    assert files_of(project) == before and shown.count("- notes") == shown.count("old stays") == len(FILES)
    assert init(project).stdout == shown
    for file in (project.folder / name for name in FILES):
        moved = file.with_suffix(f".toolcue{file.suffix}")
        assert [(file.read_text() + moved.read_text()).count(f"note {n}") for n in (1, 2, 3, 4)] == [1] * 4
        assert "old" in file.read_text() and "mock_server" not in file.read_text()
        assert {file.stat().st_mode & 0o777, moved.stat().st_mode & 0o777} == {0o640}
    assert "nothing to change" in init(project).stderr
    init(project, "--undo")
    assert files_of(project) == before


@pytest.mark.parametrize("name", ["home/.claude.json", ".vscode/mcp.json", "home/.codex/config.toml"])
def test_the_entry_that_it_writes_serves_the_moved_servers(project: Project, name: str) -> None:
    mock, table, is_toml = project.mock().entry, FILES[name], name.endswith(".toml")
    toml = f"[mcp_servers]\nnotes = {{ command = {json.dumps(mock['command'])}, args = {json.dumps(mock['args'])} }}"
    file = write(project, name, toml if is_toml else {table: {"notes": mock}})
    init(project)
    [entry] = (tomllib if is_toml else json).loads(file.read_text())[table].values()
    client = start(project, entry)
    assert text_of(client.call("notes__echo")) == "{}"
    client.close()
    assert "notes" in project.run("status").stdout


def test_what_claude_code_had_switched_off_stays_off(project: Project) -> None:
    servers = {name: project.mock(name).entry for name in ("notes", "elsewhere_off", "local")}
    projects = {
        str(project.folder / "other"): {"disabledMcpServers": ["elsewhere_off"]},
        str(project.folder): {"mcpServers": {"local": servers.pop("local")}},
    }
    file = write(project, "home/.claude.json", {"mcpServers": servers, "projects": projects})
    write(
        project,
        "home/.claude/settings.json",
        {"permissions": {"deny": ["mcp__notes__erase"], "ask": ["mcp__local"]}},
    )
    write(project, "other/.claude/settings.local.json", {"permissions": {"deny": ["mcp__notes__rich"]}})
    init(project)
    entries = json.loads(file.read_text())["mcpServers"]
    assert list(entries) == ["elsewhere_off", "toolcue"]
    client = start(project, entries["toolcue"])
    assert text_of(client.call("notes__echo")) == "{}"
    assert all("There is no tool" in text_of(client.call(name)) for name in ("notes__erase", "notes__rich"))
    assert "consent" in text_of(client.call("local__echo"))


def test_variables_are_passed_on_and_the_gateway_is_allowed(project: Project) -> None:
    def server(value: str) -> dict[str, object]:
        return {"a": {"command": "a", "env": {"KEY": value, "OTHER": "hunter2-key"}}}

    code = write(project, ".vscode/mcp.json", {"servers": server("${input:api-key}")})
    gemini = write(
        project, ".gemini/settings.json", {"mcpServers": server("$TOKEN"), "mcp": {"allowed": ["a"]}}
    )
    codex = write(
        project,
        ".codex/config.toml",
        '[mcp_servers.a]\nurl = "https://a.test"\nbearer_token_env_var = "TOKEN"',
    )
    assert "hunter2" not in init(project).stdout
    assert json.loads(code.read_text())["servers"]["toolcue-project"]["env"] == {
        "TOOLCUE_INPUT_API_KEY": "${input:api-key}"
    }
    settings = json.loads(gemini.read_text())
    assert settings["mcpServers"]["toolcue-project"]["env"] == {"TOKEN": "$TOKEN"}
    assert settings["mcp"]["allowed"] == ["a", "toolcue-project"]
    assert tomllib.loads(codex.read_text())["mcp_servers"]["toolcue-project"]["env_vars"] == ["TOKEN"]


def test_undo_keeps_what_has_changed_since_and_a_second_init_adds_to_the_first(project: Project) -> None:
    real = write(project, "dotfiles/claude.json", {"starts": 1, "mcpServers": {"a": {"command": "a"}}})
    (link := project.home / ".claude.json").symlink_to(real)
    init(project)
    later = json.loads(real.read_text()) | {"starts": 2}
    later["mcpServers"]["b"] = {"command": "b"}
    real.write_text(json.dumps(later))
    init(project)
    assert list(json.loads(real.read_text())["mcpServers"]) == ["toolcue"]
    init(project, "--undo")
    assert json.loads(real.read_text()) == {
        "starts": 2,
        "mcpServers": {name: {"command": name} for name in "ab"},
    }
    assert link.is_symlink() and not (project.home / ".claude.toolcue.json").exists()


def test_a_file_that_cannot_be_changed_is_named_and_spoils_no_other_client(project: Project) -> None:
    broken = write(project, ".mcp.json", '{"mcpServers": {"a": ')
    taken = write(project, ".vscode/mcp.json", {"servers": {"a": {"command": "a"}}})
    write(project, ".vscode/mcp.toolcue.json", "mine")
    good = write(project, ".cursor/mcp.json", {"mcpServers": {"a": {"command": "a"}}})
    before, done = files_of(project), project.run("init")
    assert done.returncode == 1 and "line 1" in done.stdout and "in the way" in done.stdout
    assert [file.read_bytes() == before[file] for file in (broken, taken, good)] == [True, True, False]
