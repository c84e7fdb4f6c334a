"""A configuration that changes under a running gateway, and what `toolcue status` tells of one."""

import json
from typing import Any

from harness import Project, eventually, names_in, text_of
from mock_content import tool


def test_a_changed_configuration_is_taken_up_and_unchanged_servers_run_on(project: Project) -> None:
    kept, changed, _ = (project.mock(name) for name in ("kept", "changed", "removed"))
    client = project.serve("--deny", "new server__erase")
    client.search("say hello")
    slow = client.start_call("kept__hang", {"until": str(gate := project.folder / "gate")})
    del project.servers["removed"]
    changed.entry["disabled_tools"] = ["greet"]
    project.servers["new server"] = {**project.mock("added").entry, "env": {"API_KEY": "plumtree-key"}}
    del project.servers["added"]
    project.arguments("serve")
    eventually(lambda: client.notifications("notifications/tools/list_changed"), "the change")
    assert sorted(names_in(client.search("say hello"))) == ["kept__greet", "new_server__greet"]
    assert all(
        "There is no tool" in text_of(client.call(name)) for name in ("removed__echo", "new_server__erase")
    )
    assert text_of(client.call("new_server__fail")) == "refused with [redacted]"
    gate.touch()
    assert text_of(client.answer(slow)["result"]) == "done"
    assert (len(kept.journal("pids")), len(changed.journal("pids"))) == (1, 2)


def test_a_broken_configuration_leaves_the_servers_as_they_were(project: Project) -> None:
    mock = project.mock()
    mock.entry["envFile"] = ".env"
    (project.folder / ".env").write_text("MOCK_A=one")
    client = project.serve()
    project.config.write_text('{"mcpServers": {')
    assert names_in(client.search("say hello")) == ["mock__greet"]
    assert "the servers stay as they were" in client.log()
    project.arguments("serve")
    client.search("say hello")
    (project.folder / ".env").write_text("MOCK_A=three")
    eventually(lambda: mock.journal("pids")[-1]["env"] == {"MOCK_A": "three"}, "the new variable")


def test_status_has_each_servers_health_and_the_tokens(project: Project) -> None:
    def status(*options: str) -> dict[str, Any]:
        return json.loads(project.run("status", "--json", *options).stdout or "{}")

    project.mock(extra_tools=[tool(f"task_{number}", "Do one of many chores " * 10) for number in range(100)])
    project.mock("dead", fault="dead")
    assert "no gateway has run" in project.run("status").stderr
    client = project.serve("--no-predict")
    for _ in range(2):
        client.search("select:mock__greet")
    client.call("mock__echo")
    eventually(lambda: status().get("usage", {}).get("calls"), "a report")
    assert status()["gateways"][0]["running"]
    client.close()
    [gateway], usage = status()["gateways"], status()["usage"]
    assert not gateway["running"]
    for servers in (gateway["servers"], status("--config", "servers.json")["gateways"][0]["servers"]):
        assert [(server["name"], server["state"], server["tools"]) for server in servers] == [
            ("dead", "down", 0),
            ("mock", "up", 114),
        ]
    assert "no database" in project.run("status").stdout

    project.catalog("--output", "tools.json")
    priced = project.run("route", "--tools", "tools.json", "--pin", "*", "--budget", 10**6, "--json", "")
    everything = sum(tool["tokens"] for tool in json.loads(priced.stdout)["tools"])
    assert (usage["conversations"], usage["searches"], usage["calls"], usage["tokens_without_gateway"]) == (
        1,
        2,
        1,
        everything,
    )
    assert 300 < usage["tokens_spent"] < 1500
    assert "not the bill" in project.run("status").stdout


def test_short_names_are_used_only_where_they_leave_no_doubt(project: Project) -> None:
    project.mock("a", extra_tools=[tool("call_tool", "Ring a bell")])
    project.mock("b")
    client = project.serve("--short-names", "--pin", "echo", "--pin", "a__greet", "--pin", "a__call_tool")
    assert text_of(client.tool("greet", {"person": "Dana"})) == '{"person": "Dana"}'
    assert names_in(client.request("tools/list")["result"])[3:] == [
        "a__call_tool",
        "a__echo",
        "b__echo",
        "greet",
    ]
    assert [prompt["name"] for prompt in client.request("prompts/list")["result"]["prompts"]] == [
        "a__review",
        "b__review",
    ]
    alone = project.serve("--short-names", "--deny", "server:b")
    assert "a review x" in json.dumps(
        alone.request("prompts/get", {"name": "review", "arguments": {"file": "x"}})
    )
