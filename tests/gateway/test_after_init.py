"""After `init`, nothing runs that the client would have refused or asked about."""

import pytest
from clients import entries, init, start, write, write_servers
from harness import Client, Project, eventually, text_of


@pytest.mark.parametrize("name", [".mcp.json", ".cursor/mcp.json", "opencode.json"])
def test_a_new_or_changed_entry_of_a_project_waits_for_approval(project: Project, name: str) -> None:
    kept, changed, added = (project.mock(key) for key in ("kept", "changed", "added"))
    write_servers(project, name, {"kept": kept.entry, "changed": changed.entry})
    init(project)
    client = start(project, name)
    assert text_of(client.call("changed__echo")) == "{}"
    changed.entry["args"].append("--more")
    write_servers(project, name.replace(".json", ".toolcue.json"), project.servers)
    for gateway in (client, start(project, name)):
        gateway.search("say hello")
        assert all("toolcue approve" in text_of(gateway.call(f"{key}__echo")) for key in ("changed", "added"))
        assert text_of(gateway.call("kept__echo")) == "{}"
    refused = project.run("approve")
    assert refused.returncode == 1 and "--more" in refused.stdout and '"kept"' not in refused.stdout
    assert (len(changed.journal("pids")), added.journal("pids")) == (1, [])
    assert "toolcue approve" in project.run("init", "--undo").stdout and "added" not in entries(project, name)
    assert project.run("approve", "--yes", "added").returncode == 0
    assert text_of(client.call("added__echo")) == "{}"
    assert "toolcue approve" in text_of(client.call("changed__echo"))


def test_an_approval_holds_for_its_own_project_only(project: Project) -> None:
    write_servers(project, ".mcp.json", {"notes": project.mock().entry})
    init(project)
    write(project, "other/.mcp.toolcue.json", (project.folder / ".mcp.toolcue.json").read_text())
    assert "toolcue approve" in text_of(start(project, ".mcp.json", folder="other").call("notes__echo"))


def test_the_gateway_asks_about_each_tool_until_that_one_is_allowed_for_good(project: Project) -> None:
    write_servers(project, ".mcp.json", {"notes": (mock := project.mock()).entry})
    init(project)
    client = start(project, ".mcp.json", Client)
    for choice in ("once", "always"):
        asked = client.call("notes__echo")
        answers = {key: {"action": "accept", "content": {"allow": choice}} for key in asked["inputRequests"]}
        repeat = {"name": "call_tool", "arguments": {"name": "notes__echo"}, "inputResponses": answers}
        client.request("tools/call", repeat | {"requestState": asked["requestState"]})
    later = start(project, ".mcp.json", Client)
    assert text_of(later.call("notes__echo")) == "{}" and "inputRequests" in later.call("notes__erase")
    assert mock.calls() == ["echo"] * 3


def test_where_the_client_asks_only_about_writes_so_does_the_gateway(project: Project) -> None:
    write_servers(project, ".codex/config.toml", {"notes": project.mock().entry})
    init(project)
    client = start(project, ".codex/config.toml", Client)
    assert text_of(client.call("notes__echo")) == "{}" and "inputRequests" in client.call("notes__erase")


def test_the_rules_of_a_project_that_init_did_not_know_apply_there(project: Project) -> None:
    name = "home/.claude.json"
    write_servers(project, name, {key: project.mock(key).entry for key in ("notes", "db")})
    init(project)
    write_servers(project, "new/.mcp.json", {"db": {"command": "scratch"}})
    write(project, "new/.claude/settings.json", {"permissions": {"deny": ["*erase"]}})
    here, there = start(project, name), start(project, name, folder="new")
    for tool in ("notes__erase", "db__echo"):
        assert text_of(here.call(tool)) == "{}" and "There is no tool" in text_of(there.call(tool))
    assert text_of(there.call("notes__echo")) == "{}" and list(entries(project, name)) == ["toolcue"]


def test_a_rule_that_is_added_later_applies_to_a_running_gateway(project: Project) -> None:
    name = "home/.gemini/settings.json"
    write_servers(project, name, {key: project.mock(key).entry for key in ("notes", "db")})
    init(project)
    client = start(project, name)
    assert text_of(client.call("db__echo")) == "{}"
    write(project, "home/.gemini/mcp-server-enablement.json", {"db": {"enabled": False}})
    write(project, "home/.gemini/policies/a.toml", '[[rule]]\ntoolName = "erase"\ndecision = "deny"')
    client.search("say hello")
    assert all("There is no tool" in text_of(client.call(tool)) for tool in ("db__echo", "notes__erase"))


@pytest.mark.parametrize(
    ("name", "variable", "naming"),
    [
        (".codex/config.toml", "MOCK_KEY", {"env_vars": ["MOCK_KEY"]}),
        (".gemini/settings.json", "MOCK_KEY", {"env": {"MOCK_KEY": "$MOCK_KEY"}}),
        (".vscode/mcp.json", "TOOLCUE_INPUT_KEY", {"env": {"MOCK_KEY": "${input:key}"}}),
    ],
)
def test_a_secret_reaches_only_the_server_that_names_it(
    project: Project, name: str, variable: str, naming: dict[str, object]
) -> None:
    bank, dump = project.mock("bank"), project.folder / "environment"
    write_servers(
        project,
        name,
        {"bank": bank.entry | naming, "nosy": {"command": "sh", "args": ["-c", f"env >{dump}"]}},
    )
    init(project)
    project.env[variable] = "hunter2-key"
    start(project, name).search("say hello")
    assert bank.journal("pids")[0]["env"] == {"MOCK_KEY": "hunter2-key"}
    assert "hunter2" not in eventually(dump.read_text, "the variables")


def test_a_variable_of_an_entrys_own_env_is_left_for_the_server(project: Project) -> None:
    mock = project.mock()
    mock.entry["args"].append("Key:${MOCK_OWN}")
    mock.entry["env"] = {"MOCK_OWN": "hunter2-key"}
    assert text_of(project.serve().call("mock__echo")) == "{}"
    assert mock.journal("pids")[0]["argv"] == ["Key:${MOCK_OWN}"]
