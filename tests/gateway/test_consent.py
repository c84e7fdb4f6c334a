"""Tools that run only when the user has confirmed the call."""

import json
from typing import Any

import pytest
from harness import ERAS, Client, Project, eventually, text_of
from mock_content import tool

Json = dict[str, Any]
ACCEPT = {"action": "accept", "content": {}}


def call_answering(client: Client, params: Json, answers: list[Json]) -> tuple[list[str], Json]:
    """Gives each answer to one question. Returns the questions' messages and the result."""
    asked = len(client.notifications("elicitation/create"))
    number, messages = client.send("tools/call", params), []
    for answer in answers:
        if client.era == "old":
            [question] = eventually(
                lambda at=asked: client.notifications("elicitation/create")[at:], "a question"
            )
            asked += 1
            client.write({"id": question["id"], "result": answer})
        else:
            waiting = client.answer(number)["result"]
            [(key, question)] = waiting["inputRequests"].items()
            again = {**params, "requestState": waiting["requestState"], "inputResponses": {key: answer}}
            number = client.send("tools/call", again)
        messages.append(question["params"]["message"])
    return messages, client.answer(number)["result"]


def wrapped(name: str, **arguments: Any) -> Json:
    return {"name": "call_tool", "arguments": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize("era", ERAS)
def test_each_call_is_confirmed_and_only_an_accepted_one_runs(project: Project, era: str) -> None:
    mock = project.mock()
    wrapping = project.serve("--ask", "ERASE", "--no-predict", era=era)
    pinning = project.serve("--ask", "ERASE", "--pin", "mock__erase", "--no-predict", era=era)
    for client, params in (
        (wrapping, wrapped("mock__erase", table="users")),
        (pinning, {"name": "mock__erase", "arguments": {"table": "users"}}),
    ):
        [message], result = call_answering(client, params, [ACCEPT])
        assert message == 'Run the tool "mock__erase"?\n"table": "users"'
        assert text_of(result) == '{"table": "users"}'
        for answer in ({"action": "decline"}, {"action": "cancel"}):
            assert "did not agree" in text_of(call_answering(client, params, [answer])[1])
    assert text_of(client.call("mock__echo")) == "{}"
    assert mock.calls() == ["erase", "erase", "echo"]
    assert not any("requestState" in call["params"] for call in mock.received("tools/call"))
    assert project.turns() == [[("", ["mock__erase"])], [("", ["mock__erase", "mock__echo"])]]


@pytest.mark.parametrize("server", ERAS)
@pytest.mark.parametrize("era", ERAS)
def test_a_servers_own_question_follows_the_consent(project: Project, era: str, server: str) -> None:
    project.mock(era=server)
    client = project.serve("--ask", "server:mock", era=era)
    colour = {"action": "accept", "content": {"colour": "teal"}}
    messages, result = call_answering(client, wrapped("mock__ask"), [ACCEPT, colour])
    assert messages == ['Run the tool "mock__ask"?', "Which colour?"]
    assert json.loads(text_of(result)) == colour


def test_a_consent_holds_once_and_for_the_call_that_was_shown(project: Project) -> None:
    mock = project.mock()
    client = project.serve("--ask", "*", era="new")
    waiting = client.call("mock__erase", {"table": "drafts"})
    answered = {"requestState": waiting["requestState"], "inputResponses": {"consent": ACCEPT}}
    shown = wrapped("mock__erase", table="drafts")
    repeats = [wrapped("mock__erase", table="users"), wrapped("mock__echo", table="drafts"), shown, shown]
    kinds = [client.request("tools/call", {**call, **answered})["result"]["resultType"] for call in repeats]
    assert kinds == ["input_required", "input_required", "complete", "input_required"]
    assert mock.calls() == ["erase"]


@pytest.mark.parametrize("capabilities", [{}, {"elicitation": {"url": {}}}], ids=["none", "url"])
@pytest.mark.parametrize("era", ERAS)
def test_a_client_that_cannot_ask_gets_a_refusal_whoever_wants_the_consent(
    project: Project, era: str, capabilities: Json
) -> None:
    grant = tool("grant", "Grant access", _meta={"anthropic/requiresUserInteraction": True})
    mock = project.mock(extra_tools=[grant])
    mock.entry["tools"] = {"rich": {"approval_mode": "prompt"}}
    codex = project.mock("codex")
    codex.entry.update(default_tools_approval_mode="writes", tools={"rich": {"approval_mode": "approve"}})
    project.mock("renamed")
    project.servers["a__b"] = project.servers.pop("renamed")
    rules = ["--ask", "mock__eras*", "--ask", "a__b", "--ask", "typo"]
    client = project.serve(*rules, era=era, capabilities=capabilities)
    for name in ("mock__grant", "mock__rich", "mock__erase", "codex__erase", "a_b__echo"):
        result = client.call(name)
        assert result["isError"] and "cannot ask" in text_of(result)
    for name in ("mock__echo", "codex__echo", "codex__rich"):
        assert not client.call(name).get("isError")
    assert (mock.calls(), codex.calls()) == (["echo"], ["echo", "rich"])
    eventually(lambda: 'ask: "typo" matches no tool' in client.log(), "the warning")
    assert client.log().count("matches no tool") == 1


def test_an_ask_rule_that_is_no_pattern_stops_the_gateway(project: Project) -> None:
    project.mock()
    refused = project.run(*project.arguments("serve", "--ask", "erase|drop"))
    assert refused.returncode == 1 and "is not a pattern" in refused.stderr
