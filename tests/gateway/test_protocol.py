"""What passes between a client and a server, for each protocol on either side and both transports."""

import json

import pytest
from harness import ERAS, eventually, names_in, text_of
from mock_content import QUESTION, RICH, TOOLS

ANSWER = {"action": "accept", "content": {"colour": "teal"}}


@pytest.fixture(
    params=[(client, server, via) for client in ERAS for server in ERAS for via in ("stdio", "http")],
    ids="-".join,
)
def pair(request, project):
    client, server, via = request.param
    mock = project.mock(era=server, http=via == "http")
    return project.serve("--no-predict", era=client), mock


def test_a_result_passes_whole(pair):
    client, _ = pair
    finished = {"resultType": "complete"} if client.era == "new" else {}
    assert client.call("mock__rich") == {**RICH, **finished}
    assert client.call("mock__fail")["isError"] is True


def test_progress_arrives_in_order_under_the_clients_token_and_meta_goes_up(pair):
    client, mock = pair
    answer = client.answer(
        client.start_call("mock__count", meta={"progressToken": "mine", "example.com/a": 1})
    )
    before = client.messages[: client.messages.index(answer)]
    progress = [message["params"] for message in before if message.get("method") == "notifications/progress"]
    assert [(each["progressToken"], each["progress"]) for each in progress] == [
        ("mine", n) for n in (1, 2, 3)
    ]
    assert mock.received("tools/call")[0]["params"]["_meta"]["example.com/a"] == 1


def test_cancellation_reaches_the_server(pair):
    client, mock = pair
    number = client.start_call("mock__hang")
    sent = eventually(lambda: mock.received("tools/call"), "the call")[0]
    client.write({"method": "notifications/cancelled", "params": {"requestId": number}})

    def cancelled():
        notices = [notice["params"]["requestId"] for notice in mock.received("notifications/cancelled")]
        return sent["id"] in notices or {"hung_up": "tools/call"} in mock.journal("hung_up")

    eventually(cancelled, "the cancellation")
    assert text_of(client.call("mock__echo", {"a": 1})) == '{"a": 1}'
    assert number not in client.lines


def test_a_request_for_input_is_answered_and_the_call_counts_once(pair, project):
    client, mock = pair
    number = client.start_call("mock__ask")
    if client.era == "old":
        question = eventually(lambda: client.notifications("elicitation/create"), "the question")[0]
        client.write({"id": question["id"], "result": ANSWER})
    else:
        waiting = client.answer(number)["result"]
        assert waiting["resultType"] == "input_required"
        [(key, question)] = waiting["inputRequests"].items()
        again = {"name": "call_tool", "arguments": {"name": "mock__ask"}, "inputResponses": {key: ANSWER}}
        number = client.send("tools/call", {**again, "requestState": waiting["requestState"]})
    assert question["params"]["requestedSchema"] == QUESTION["params"]["requestedSchema"]
    assert json.loads(text_of(client.answer(number)["result"])) == ANSWER
    fresh = [call for call in mock.received("tools/call") if "requestState" not in call["params"]]
    assert len(fresh) == 1
    assert project.turns() == [[("", ["mock__ask"])]]


def test_a_changed_list_is_indexed_again(pair):
    client, mock = pair
    if client.era == "new":
        client.send("subscriptions/listen", {"notifications": {"promptsListChanged": True}})
        eventually(
            lambda: client.notifications("notifications/subscriptions/acknowledged"), "the subscription"
        )
    assert client.search("plant seedling")["match"] == "none"
    if not mock.received("initialize"):
        eventually(lambda: mock.journal("subscribed"), "the gateway's subscription")
    client.call("mock__grow")
    eventually(lambda: "mock__sprout" in names_in(client.search("plant seedling")), "the new tool")
    assert "There is no tool" in text_of(client.call("mock__hang"))
    eventually(lambda: client.notifications("notifications/prompts/list_changed"), "the prompts' notice")


@pytest.mark.parametrize("era", ERAS)
def test_prompts_and_resources_stay_reachable(project, era):
    project.mock("a", era="old")
    project.mock("b", era="new")
    client = project.serve(era=era)

    def read(uri):
        [content] = client.request("resources/read", {"uri": uri})["result"]["contents"]
        assert content["uri"] == uri
        return content["text"]

    assert read("notes://b/7") == "b has notes://b/7"
    prompts = client.request("prompts/list")["result"]
    assert [prompt["name"] for prompt in prompts["prompts"]] == ["a__review", "b__review"]
    assert ("ttlMs" in prompts) == (era == "new")
    prompt = client.request("prompts/get", {"name": "b__review", "arguments": {"file": "x.rs"}})["result"]
    assert prompt["messages"][0]["content"]["text"] == "b review x.rs"
    reference = {
        "ref": {"type": "ref/prompt", "name": "a__review"},
        "argument": {"name": "file", "value": ""},
    }
    assert client.request("completion/complete", reference)["result"]["completion"]["values"] == ["a review"]

    uris = [resource["uri"] for resource in client.request("resources/list")["result"]["resources"]]
    expected = ["a has mock://shared", "a has mock://a", "b has mock://shared", "b has mock://b"]
    assert [read(uri) for uri in uris] == expected
    assert "error" in client.request("resources/read", {"uri": "unlisted://picture"})
    client.call("b__rich")
    assert read("unlisted://picture") == "b has unlisted://picture"


@pytest.mark.parametrize(
    "spec", [{"page": 3}, {"page": 3, "fault": "repeats_cursor"}], ids=["ends", "repeats"]
)
def test_every_page_is_read_and_a_repeating_cursor_stops(project, spec):
    extra = [{"name": f"extra_{number}", "inputSchema": {"type": "object"}} for number in range(300)]
    project.mock(extra_tools=extra, **spec)
    listed = project.catalog()
    assert listed.returncode == 0, listed.stderr
    expected = sorted(
        ({**tool, "name": f"mock__{tool['name']}"} for tool in TOOLS + extra), key=lambda t: t["name"]
    )
    assert json.loads(listed.stdout)["tools"] == expected


def test_headers_are_sent_and_a_server_that_wants_a_login_says_so(project):
    project.mock("keyed", http=True, token="sesame-123").entry["headers"] = {"Authorization": "Bearer ${KEY}"}
    project.mock("locked", http=True, token="other")
    project.env["KEY"] = "sesame-123"
    client = project.serve()
    assert text_of(client.call("keyed__echo")) == "{}"
    assert "run `toolcue login locked`" in text_of(client.call("locked__echo"))


def test_a_server_that_exits_on_discovery_gets_the_old_handshake(project):
    project.mock(fault="dies_on_discover")
    assert text_of(project.serve().call("mock__echo")) == "{}"


def test_an_unreadable_line_gets_an_error_and_the_gateway_goes_on(project):
    project.mock()
    client = project.serve()
    client.write(b"{not json")
    assert client.answer(None)["error"]["code"] == -32700
    assert client.request("tools/call", {"name": 5})["error"]["code"] == -32602
    assert client.request("no/such")["error"]["code"] == -32601
    assert text_of(client.call("mock__half_emoji")) == "cut \ufffd"


def test_a_used_request_state_does_not_send_the_call_again(project):
    mock = project.mock()
    client = project.serve(era="new")
    waiting = client.call("mock__ask")
    again = {"name": "call_tool", "arguments": {"name": "mock__ask"}, "requestState": waiting["requestState"]}
    again["inputResponses"] = dict.fromkeys(waiting["inputRequests"], ANSWER)
    assert "teal" in text_of(client.request("tools/call", again)["result"])
    assert "not sent again" in text_of(client.request("tools/call", again)["result"])
    assert mock.calls() == ["ask"]
