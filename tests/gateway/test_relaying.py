"""What must get through the gateway unchanged, and what must not hold it up."""

import json
import time

import pytest
from harness import ERAS, Client, Project, eventually, names_in, text_of
from http_client import HttpClient, HttpGateway
from mock_content import tool

HUGE = {"up": 25000000000000000001, "down": [-(10**40) - 1]}


def description(client: Client) -> str:
    return client.request("tools/list")["result"]["tools"][0]["description"]


def test_the_search_tool_has_the_directory_and_waits_for_no_slow_server(project: Project) -> None:
    project.mock("quick")
    project.mock("slow", gate=str(gate := project.folder / "gate"))
    client = project.serve("--deny", "erase", "--start-timeout", "5m")
    first = description(client)
    assert "before you say that something cannot be done" in first and "server:slow" in first
    gate.touch()
    assert "slow__greet" in names_in(client.search("server:slow"))
    client.search("say hello")
    assert description(client) == first
    client.close()
    gate.unlink()
    known = description(project.serve("--deny", "erase"))
    assert "quick__{" in known and "slow__{" in known and "erase" not in known


def test_each_user_gets_a_directory_of_their_own_tools(project: Project) -> None:
    project.mock("notes")
    project.mock("pay")
    (project.folder / "toolcue.toml").write_text('[profiles.reader]\nallow = ["notes__echo"]\n')
    bo = HttpClient(HttpGateway(project, users={"bo": {"profile": "reader"}}), "bo")
    bo.search("echo")
    assert "notes__echo" in description(bo) and "pay" not in description(bo)


@pytest.mark.parametrize("fault", ["gate", "slow_lists"])
def test_a_slow_server_holds_up_no_list_and_is_announced_later(project: Project, fault: str) -> None:
    project.mock("quick")
    project.mock("slow", **{fault: str(gate := project.folder / "gate")})
    client = project.serve("--start-timeout", "5m")
    client.search("server:quick")
    began = time.monotonic()
    prompts = client.request("prompts/list")["result"]["prompts"]
    assert "result" in client.request("resources/list") and time.monotonic() - began < 4.5
    assert [prompt["name"] for prompt in prompts] == ["quick__review"]
    gate.touch()
    eventually(lambda: client.notifications("notifications/prompts/list_changed"), "the announcement")
    assert len(client.request("prompts/list")["result"]["prompts"]) == 2


def test_a_server_that_answers_late_is_started_once(project: Project) -> None:
    gate = project.folder / "gate"
    mocks = [project.mock(era, era=era, gate=str(gate)) for era in ERAS]
    client = project.serve("--start-timeout", "1m", "--no-predict")
    # The gateway tries the old handshake after ten seconds.
    time.sleep(11)
    gate.touch()
    assert [text_of(client.call(f"{era}__echo")) for era in ERAS] == ["{}", "{}"]
    assert [len(mock.journal("pids")) for mock in mocks] == [1, 1]


def test_an_old_server_gets_a_modern_clients_roots_before_its_first_call(project: Project) -> None:
    mock, roots = project.mock(roots=True), {"roots": [{"uri": project.folder.as_uri()}]}
    client = project.serve(era="new", capabilities={"roots": {}})
    client.search("say hello")
    eventually(lambda: mock.received("tools/list"), "the server")
    [(key, question)] = (asked := client.call("mock__echo"))["inputRequests"].items()
    assert question["method"] == "roots/list" and not mock.calls()
    repeat = {"name": "call_tool", "arguments": {"name": "mock__echo"}, "inputResponses": {key: roots}}
    answer = client.request("tools/call", repeat | {"requestState": asked["requestState"]})
    assert text_of(answer["result"]) == "{}"
    seen = [entry.get("result") or entry.get("method") for entry in mock.journal("jsonrpc")]
    assert seen.index(roots) < seen.index("tools/call")


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("over_http", [False, True])
def test_integers_beyond_64_bits_are_not_rounded(project: Project, era: str, over_http: bool) -> None:
    schema = {"type": "object", "properties": {"up": {"type": "integer", "maximum": 10**30}}}
    project.mock(
        http=over_http,
        extra_tools=[{**tool("add", "Add numbers"), "inputSchema": schema}, tool("mirror", "Reflect")],
    )
    client = (
        HttpClient(HttpGateway(project, "--no-predict"), era=era)
        if over_http
        else project.serve("--no-predict", era=era)
    )
    for arguments in (HUGE, json.dumps(HUGE)):
        result = client.call("mock__add", arguments)
        assert json.loads(result["content"][0]["text"]) == HUGE
    assert client.call("mock__mirror", HUGE)["structuredContent"] == HUGE
