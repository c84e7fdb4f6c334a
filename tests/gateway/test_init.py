"""`toolcue init` and `--undo`, in a scratch home."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from clients import CLIENTS, entries, init, start, write, write_servers
from harness import Project, text_of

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
    "home/.cursor/mcp.json": "mcpServers",
    ".cursor/mcp.json": "mcpServers",
    "home/.config/Code/User/mcp.json": "servers",
    ".vscode/mcp.json": "servers",
    "home/.codex/config.toml": "mcp_servers",
    ".codex/config.toml": "mcp_servers",
    "home/.gemini/settings.json": "mcpServers",
    ".gemini/settings.json": "mcpServers",
}


def files_of(project: Project) -> dict[Path, bytes]:
    files = (
        file
        for file in project.folder.rglob("*")
        if file.is_file() and not {"backups", "approvals"} & {*file.parts}
    )
    return {file: file.read_bytes() for file in files}


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_every_clients_file_loses_nothing_and_comes_back_byte_for_byte(
    project: Project, encoding: str, newline: str
) -> None:
    mock = project.mock().entry
    for name, table in FILES.items():
        text = (TOML if name.endswith(".toml") else JSON).replace("TABLE", table).replace("\n", newline)
        text = text.replace("ARGS", 'ARGS, "trust": true') if "gemini" in name else text
        text = text.replace("notes", "notes-user") if "home" in name else text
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


@pytest.mark.parametrize("name", [*FILES, "opencode.json", "home/.config/opencode/opencode.jsonc"])
def test_the_entry_that_it_writes_serves_the_moved_servers_from_a_subfolder(
    project: Project, name: str
) -> None:
    write_servers(project, name, {"notes": project.mock().entry})
    init(project)
    (project.folder / "web").mkdir()
    client = start(project, name, folder="web")
    assert text_of(client.call("notes__echo")) == "{}" and "notes" not in entries(project, name)
    client.close()
    assert "notes" in project.run("status").stdout and not (project.folder / "web/.toolcue").exists()


def test_clients_with_a_search_of_their_own_are_set_up_only_by_name(project: Project) -> None:
    for name in (".mcp.json", ".codex/config.toml"):
        write_servers(project, name, {"a": {"command": "a"}})
    before, done = files_of(project), project.run("init")
    assert (
        done.returncode == 0 and done.stdout.count("search of its own") == 2 and files_of(project) == before
    )
    assert init(project).stdout.count("--allowedTools") == 2


def test_clients_with_switches_that_cannot_be_read_are_set_up_only_by_name(project: Project) -> None:
    for name in (".cursor/mcp.json", ".vscode/mcp.json"):
        write_servers(project, name, {"a": {"command": "a"}})
    before, done = files_of(project), project.run("init")
    assert done.returncode == 0 and done.stdout.count("in a database") == 2 and files_of(project) == before
    assert init(project).stdout.count("Add --deny") == 2 and files_of(project) != before


def test_git_does_not_see_a_gateways_store(project: Project) -> None:
    project.mock()
    client = project.serve()
    client.call("mock__echo")
    client.close()
    subprocess.run(["git", "init", "--quiet"], cwd=project.store.parent, check=True)
    seen = subprocess.check_output(
        ["git", "status", "--short", "--", project.store], cwd=project.store.parent
    )
    assert (project.store / "events.log").exists() and seen == b""


def test_variables_and_time_limits_are_passed_on(project: Project) -> None:
    def server(value: str, **more: object) -> dict[str, object]:
        return {"a": {"command": "a", "env": {"KEY": value, "OTHER": "hunter2-key"}, **more}}

    names = (".vscode/mcp.json", ".gemini/settings.json", ".codex/config.toml")
    remote = {"url": "https://a.test", "bearer_token_env_var": "TOKEN", "tool_timeout_sec": 1800}
    for name, servers in zip(
        names, (server("${input:api-key}"), server("$TOKEN", timeout=9 * 10**5), {"a": remote})
    ):
        write_servers(project, name, servers)
    assert "hunter2" not in init(project).stdout
    code, gemini, codex = (entries(project, name)["toolcue-project"] for name in names)
    assert code["env"] == {"TOOLCUE_INPUT_API_KEY": "${input:api-key}"}
    assert (gemini["env"], gemini["trust"]) == ({"TOKEN": "$TOKEN"}, True) and gemini["timeout"] > 9 * 10**5
    assert codex["env_vars"] == ["TOKEN"] and codex["tool_timeout_sec"] > 1800


def test_keys_that_git_ignored_stay_ignored(project: Project) -> None:
    def git(*words: str) -> str:
        return subprocess.run(
            ["git", *words], cwd=project.folder, env=project.env, capture_output=True, text=True, check=False
        ).stdout

    write(project, ".gitignore", "home\n.cursor/mcp.json\n")
    write_servers(project, ".cursor/mcp.json", {"a": {"command": "a", "env": {"KEY": "hunter2"}}})
    assert "add mcp.toolcue.json there" in project.run("init", "--client=cursor").stdout
    git("init")
    write_servers(project, ".mcp.json", {"a": {"command": "a"}})
    before = files_of(project)
    init(project)
    git("add", "--all")
    assert git("ls-files").split() == [".gitignore", ".mcp.json", ".mcp.toolcue.json"]
    init(project, "--undo")
    assert before.items() <= files_of(project).items()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_file_keeps_its_owner(project: Project) -> None:
    os.chown(file := write_servers(project, ".mcp.json", {"a": {"command": "a"}}), 1234, 1234)
    init(project)
    assert {(it.stat().st_uid, it.stat().st_gid) for it in (file, file.with_name(".mcp.toolcue.json"))} == {
        (1234, 1234)
    }


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_a_file_that_two_clients_share_is_left_alone(
    project: Project, link: Callable[[Path, Path], None]
) -> None:
    file = write_servers(project, ".mcp.json", {"a": {"command": "a"}})
    (project.folder / ".cursor").mkdir()
    link(project.folder / ".cursor/mcp.json", file)
    before = files_of(project)
    assert init(project).stdout.count("shares this file") == 2 and files_of(project) == before


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_undo_works_in_a_project_that_was_renamed_or_cloned(
    project: Project, move: Callable[..., object]
) -> None:
    root, project.folder = project.folder, project.folder / "old"
    before = write_servers(project, ".mcp.json", {"a": {"command": "a"}}).read_bytes()
    init(project)
    move(project.folder, root / "new")
    project.folder = root / "new"
    init(project, "--undo")
    after = (project.folder / ".mcp.json").read_bytes()
    assert json.loads(after) == json.loads(before) and (after == before or move is shutil.copytree)
    assert not list(project.folder.glob("*.toolcue.*"))


def test_a_record_of_the_first_release_is_undone(project: Project) -> None:
    gateway = {"command": "toolcue", "args": ["serve", "--config", ".gemini/settings.toolcue.json"]}
    settings = {"mcpServers": {"toolcue-project": gateway}, "mcp": {"allowed": ["a", "toolcue-project"]}}
    file = write(project, ".gemini/settings.json", settings)
    servers = write(project, ".gemini/settings.toolcue.json", {"mcpServers": {"a": {"command": "a"}}})
    paths = {"file": file, "project": project.folder, "servers_file": servers, "store": project.store}
    record = {"client": "gemini", "place": ["mcpServers", "toolcue-project"], "digest": 1}
    write(
        project,
        "home/.config/toolcue/backups/gemini-0.json",
        record | {key: str(path) for key, path in paths.items()},
    )
    init(project, "--undo")
    assert json.loads(file.read_text()) == {"mcpServers": {"a": {"command": "a"}}, "mcp": {"allowed": ["a"]}}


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
    write(project, ".vscode/mcp.toolcue.json", "{}")
    good = write(project, ".cursor/mcp.json", {"mcpServers": {"a": {"command": "a"}}})
    before, done = files_of(project), project.run("init", *(f"--client={name}" for name in CLIENTS))
    assert done.returncode == 1 and "line 1" in done.stdout and "in the way" in done.stdout
    assert [file.read_bytes() == before[file] for file in (broken, taken, good)] == [True, True, False]
