"""Many clients of one gateway on HTTP."""

import json

import anyio
import pytest
from harness import ERAS, Project, eventually, names_in, text_of
from http_client import HttpClient, HttpGateway, token_of
from mcp import Client
from mock_content import RICH

HELLO = {
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "", "version": ""},
    },
}
BLUE = {"action": "accept", "content": {"colour": "blue"}}


@pytest.mark.parametrize("era", ERAS)
def test_clients_share_one_set_of_servers_and_get_whole_results(project: Project, era: str) -> None:
    mock = project.mock()
    gateway = HttpGateway(project, "--no-predict")
    for client in (HttpClient(gateway, era=era), HttpClient(gateway, era=era)):
        assert "mock__greet" in names_in(client.search("say hello"))
        assert RICH.items() <= client.call("mock__rich").items()
        assert text_of(client.call("mock__echo", "{}")) == "{}"
        client.answer(client.start_call("mock__count", meta={"progressToken": "mine"}))
        progress = [notice["params"] for notice in client.notifications("notifications/progress")]
        assert [(notice["progressToken"], notice["progress"]) for notice in progress] == [
            ("mine", n) for n in (1, 2, 3)
        ]
        assert "mock has mock://mock" in json.dumps(client.request("resources/read", {"uri": "mock://mock"}))
    assert len(mock.journal("pids")) == 1


def test_the_official_client_can_use_it(project: Project) -> None:
    project.mock()
    url = f"http://127.0.0.1:{HttpGateway(project).port}/mcp"

    async def call() -> str:
        async with Client(url) as client:
            assert len((await client.list_tools()).tools) == 3
            return (await client.call_tool("call_tool", {"name": "mock__echo"})).content[0].text

    assert anyio.run(call) == "{}"


def test_beyond_loopback_it_does_not_start_without_tokens(project: Project) -> None:
    mock = project.mock()
    for address in ("0.0.0.0:0", "[::]:0"):
        refused = project.run(*project.arguments("serve", "--http", address))
        assert refused.returncode == 1 and "--tokens" in refused.stderr
    assert not mock.journal("pids")


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ('token = "hunter2"', "16 or more"),
        ('token = "${HUNTER2_FROM_THE_ENVIRONMENT}"', "16 or more"),
        ('token = "hunter2-0123456789"\nprofil = "reader"', "profil is not understood"),
        ('token = "hunter2-0123456789"\nprofile = "nobody"', "nobody"),
        ('token = "hunter2-0123456789"\n[users.b]\ntoken = "hunter2-0123456789"', "the same token"),
    ],
)
def test_a_bad_tokens_file_is_refused_and_never_quoted(project: Project, table: str, complaint: str) -> None:
    project.mock()
    (project.folder / "toolcue.toml").write_text("")
    (project.folder / "tokens.toml").write_text(f"[users.a]\n{table}\n")
    refused = project.run(*project.arguments("serve", "--http", "0", "--tokens", "tokens.toml"))
    assert refused.returncode == 1 and complaint in refused.stderr and "hunter2" not in refused.stderr.lower()


def test_a_request_needs_a_token_a_known_host_and_origin_and_a_bounded_body(project: Project) -> None:
    project.mock()
    options = ["--allow-host", "tools.test", "--allow-origin", "https://app.test"]
    gateway, token = HttpGateway(project, *options, users={"ann": {}}), f"Bearer {token_of('ann')}"
    for headers, status in [
        ({}, 401),
        ({"Authorization": token + "x"}, 401),
        ({"Authorization": token}, 200),
        ({"Authorization": token, "Host": "other.test"}, 403),
        ({"Authorization": token, "Host": "Tools.test:443"}, 200),
        ({"Authorization": token, "Origin": "https://other.test"}, 403),
        ({"Authorization": token, "Origin": "null"}, 403),
        ({"Authorization": token, "Origin": "https://app.test"}, 200),
    ]:
        assert gateway.post(HELLO, headers).status == status, headers
    assert gateway.post(b" " * ((4 << 20) + 1), {"Authorization": token}).status == 413


def test_one_users_sessions_and_calls_are_bounded_and_cost_another_nothing(project: Project) -> None:
    project.mock()
    gateway = HttpGateway(project, users={"ann": {}, "bo": {}})
    ann, token = HttpClient(gateway, "ann"), {"Authorization": f"Bearer {token_of('ann')}"}
    streams = [gateway.post(b"", ann.headers, "GET")]
    for _ in range(255):
        session = {"Mcp-Session-Id": gateway.post(HELLO, token).getheader("Mcp-Session-Id")}
        streams.append(gateway.post(b"", token | session, "GET"))
    assert gateway.post(HELLO, token).status == 429
    hang = {"name": "call_tool", "arguments": {"name": "mock__hang"}}
    calls = [ann.post({"id": 10 + number, "method": "tools/call", "params": hang}) for number in range(257)]
    assert [call.status for call in calls] == [200] * 256 + [429]
    assert text_of(HttpClient(gateway, "bo").call("mock__echo")) == "{}"
    ann.write({"method": "notifications/cancelled", "params": {"requestId": 10}})
    eventually(lambda: ann.post({"id": "ping", "method": "ping"}).status == 200, "a free place")


@pytest.mark.parametrize("era", ERAS)
def test_each_user_has_a_profile_and_a_history(project: Project, era: str) -> None:
    notes = project.mock("notes")
    project.mock("pay")
    (project.folder / "toolcue.toml").write_text(
        '[profiles.reader]\nallow = ["notes__echo"]\npins = ["notes__echo"]\n'
    )
    gateway = HttpGateway(project, users={"ann": {}, "bo": {"profile": "reader", "store": "bo"}})
    ann, bo = HttpClient(gateway, "ann", era), HttpClient(gateway, "bo", era)
    assert names_in(bo.request("tools/list")["result"])[3:] == ["notes__echo"]
    assert names_in(ann.request("tools/list")["result"])[3:] == []
    ann.call(
        "pay__greet", {"person": "Dana"}, conversation=(handle := ann.search("say hello")["conversation"])
    )
    assert names_in(bo.search("say hello", conversation=handle)) == []
    assert all("There is no tool" in text_of(bo.call(name)) for name in ("pay__echo", "notes__erase"))
    assert names_in({"tools": bo.request("prompts/list")["result"]["prompts"]}) == ["notes__review"]
    assert "result" in ann.request("resources/read", {"uri": "toolcue://pay/mock://pay"})
    assert "error" in bo.request("resources/read", {"uri": "toolcue://pay/mock://pay"})
    bo.search("say hello", conversation=handle)
    bo.tool("notes__echo", {})
    assert notes.calls() == ["echo"]
    assert project.turns() == []
    project.store /= "users/ann"
    assert project.turns() == [[("say hello", ["pay__greet"])]]
    project.store = project.folder / "bo"
    assert project.turns() == [[("say hello", []), ("say hello", ["notes__echo"])]]


def test_a_session_belongs_to_its_token(project: Project) -> None:
    project.mock()
    gateway = HttpGateway(project, users={"ann": {}, "bo": {}})
    ann = HttpClient(gateway, "ann")
    borrowed = {**ann.headers, "Authorization": f"Bearer {token_of('bo')}"}
    for method in ("POST", "GET", "DELETE"):
        assert gateway.post({"id": 1, "method": "ping"}, borrowed, method).status == 404
    assert text_of(ann.call("mock__echo")) == "{}"


@pytest.mark.parametrize("http", [False, True], ids=["stdio", "http"])
def test_a_question_goes_to_its_caller_or_to_nobody(project: Project, http: bool) -> None:
    mock = project.mock(http=http)
    gateway = HttpGateway(project, "--no-predict", users={"ann": {}, "bo": {}})
    ann, bo = HttpClient(gateway, "ann"), HttpClient(gateway, "bo")

    def ask(count: int) -> str:
        call = ann.start_call("mock__ask")
        eventually(lambda: call in ann.lines or len(ann.notifications("elicitation/create")) == count, "news")
        if call not in ann.lines:
            ann.write({"id": ann.notifications("elicitation/create")[-1]["id"], "result": BLUE})
        return text_of(ann.answer(call)["result"])

    assert "blue" in ask(1)
    bo.start_call("mock__hang")
    eventually(lambda: "hang" in mock.calls(), "the other user's call")
    # Only over HTTP does an old server tell which call it asks about.
    assert ("blue" in ask(2)) == http
    assert not bo.notifications("elicitation/create")


@pytest.mark.parametrize("era", ERAS)
def test_a_question_about_an_answered_call_reaches_no_other_user(project: Project, era: str) -> None:
    mock, gate = project.mock(), project.folder / "gate"
    gateway = HttpGateway(project, "--no-predict", users={"ann": {}, "bo": {}})
    ann, bo = HttpClient(gateway, "ann", era), HttpClient(gateway, "bo", era)
    assert text_of(ann.call("mock__ask", {"after": str(gate)})) == "started"
    bo.start_call("mock__hang")
    eventually(lambda: "hang" in mock.calls(), "the other user's call")
    gate.touch()
    eventually(lambda: mock.journal("error") or "colour" in json.dumps(bo.messages), "the question")
    assert "colour" not in json.dumps(bo.messages)
    assert "several users" in json.dumps(mock.journal("error"))


def test_a_server_that_only_one_user_has_called_asks_each_of_their_clients(project: Project) -> None:
    project.mock("notes")
    project.mock("pay")
    gateway = HttpGateway(project, "--no-predict", users={"ann": {}, "bo": {}})
    HttpClient(gateway, "bo").call("pay__echo")
    HttpClient(gateway, "ann").call("notes__echo")
    assert "Which colour?" in json.dumps(HttpClient(gateway, "ann", "new").call("notes__ask"))


def test_a_question_about_a_cancelled_call_reaches_no_other_client(project: Project) -> None:
    mock = project.mock()
    gateway = HttpGateway(project, "--no-predict")
    first, second = HttpClient(gateway), HttpClient(gateway)
    call = first.start_call("mock__hang")
    eventually(mock.calls, "the call")
    first.write({"method": "notifications/cancelled", "params": {"requestId": call}})
    eventually(lambda: mock.received("notifications/cancelled"), "the cancellation")
    assert text_of(second.call("mock__ask")) == "null" and not second.notifications("elicitation/create")


def test_a_modern_clients_parked_call_is_its_own(project: Project) -> None:
    project.mock()
    gateway = HttpGateway(project, users={"ann": {}, "bo": {}})
    ann, bo = HttpClient(gateway, "ann", "new"), HttpClient(gateway, "bo", "new")
    asked = ann.call("mock__ask")
    repeat = {"name": "call_tool", "arguments": {"name": "mock__ask"}, "requestState": asked["requestState"]}
    repeat["inputResponses"] = dict.fromkeys(asked["inputRequests"], BLUE)
    assert "blue" not in json.dumps(bo.request("tools/call", repeat))
    assert "blue" in text_of(ann.request("tools/call", repeat)["result"])
