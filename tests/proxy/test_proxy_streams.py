"""Streams stay streams, whichever server writes them."""

import http.client
import json
import socket

import pytest
from proxy_rig import CLAUDE, GPT, LOCAL, PATIENCE, Agent, eventually, path_of, raw, request, search


def read_until(reply, wanted):
    text = b""
    while wanted not in text:
        line = reply.readline()
        assert line, f"the stream ended without {wanted}: {text}"
        text += line
    return text


def chunks(*deltas, reason="tool_calls", end="data: [DONE]\r\n\r\n"):
    """A step that sends just these deltas. The last also has the reason."""
    choices = [{"index": 0, "delta": delta} for delta in deltas]
    choices[-1]["finish_reason"] = reason
    head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": LOCAL}
    events = "".join(f"data:{json.dumps(head | {'choices': [choice]})}\r\n\r\n" for choice in choices)
    return {
        "status": 200,
        "headers": {"content-type": "text/event-stream"},
        "body": f": hello\r\n\r\n{events}{end}",
    }


def piece(name=None, arguments="", **more):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}} | more]}


@pytest.mark.parametrize(
    ("model", "first"),
    [(CLAUDE, "ping"), (CLAUDE, "Let"), (CLAUDE, "AAA"), (CLAUDE, "BBB"), (GPT, "AAA"), (GPT, "BBB")],
)
def test_pings_reasoning_text_and_arguments_come_before_the_upstream_goes_on(proxy, provider, model, first):
    provider.script([raw(search("kiln"), text="AAA" * 3), raw(("mail__read", {"field0": "B" * 30}))])
    provider.stops_after = first
    with proxy.open(path_of(model), request(model, stream=True)) as reply:
        start = read_until(reply, first.encode())
        provider.gate.set()
        whole = start + reply.read()
    assert b"mail__read" in whole and b"search_tools" not in whole and b"kiln" not in whole
    ends = [b"event: message_start", b"event: message_delta", b"event: message_stop"]
    assert {whole.count(end) for end in (ends if model == CLAUDE else [b"[DONE]", b'"role"'])} == {1}


def test_the_client_gets_pings_while_a_call_is_held(proxy, provider):
    provider.script([raw(search("kiln " * 9), pause=0.6)])
    assert b": ping\n\n" in proxy.send(path_of(GPT), request(GPT, stream=True))[1]


@pytest.mark.parametrize("tools", [[], None])
@pytest.mark.parametrize("model", [CLAUDE, GPT])
def test_a_client_that_hangs_up_ends_the_upstream_request(proxy, provider, model, tools):
    hidden = [raw(search("kiln"))] if tools is None else []
    provider.script([*hidden, {"text": "AAA" * 3, "pause": 0.3}])
    body = request(model, stream=True) | ({} if tools is None else {"tools": tools})
    with proxy.open(path_of(model), body) as reply:
        read_until(reply, b"AAA")
    eventually(lambda: provider.requests[-1]["hung_up"], "the end of the upstream request")


def test_calls_are_put_together_however_a_server_cuts_them(proxy, provider):
    signed = {"extra_content": {"google": {"thought_signature": "abc"}}}
    hidden = chunks(
        {"role": "assistant", "reasoning_content": "I need "},
        {"reasoning_content": "a tool."},
        piece("search", index=0, id="a", **signed),
        piece("_tools", '{"query":', index=0, id="a", type="function"),
        piece(None, '"kiln"}', index=0),
        # This one has the same index, and the next no id.
        piece("search_tools", '{"query":"wine"}', index=0, id="b"),
        piece("search_tools", '{"query":"map"}', index=1),
        end="",
    )
    own = chunks(piece("mail__read", "{}", id="c"), piece("mail__list", "{}", id="d") | {"content": "Both."})
    provider.script([hidden, own])
    agent = Agent(proxy, LOCAL, stream=True)
    agent.ask("Hello")
    assert agent.names() == ["mail__read", "mail__list"] and not provider.refusals
    assert (agent.messages[1]["content"], agent.messages[1]["reasoning_content"]) == (
        "Both.",
        "I need a tool.",
    )
    second, third = (note["body"]["messages"] for note in provider.requests[1:])
    assert third[: len(second)] == second and second[1]["reasoning_content"] == "I need a tool."
    function = {"name": "search_tools", "arguments": '{"query":"kiln"}'}
    assert second[1]["tool_calls"][0] == {"type": "function", "id": "a", "function": function} | signed
    assert len(second[1]["tool_calls"]) == 3


@pytest.mark.parametrize(
    ("ending", "told"),
    [
        ({"reason": None, "end": ""}, b"before the end of the reply"),
        ({"reason": None, "end": 'data: {"error": {"message": "Out of memory"}}\n\n'}, b"Out of memory"),
        ({"reason": "length"}, b"ran out of tokens"),
    ],
)
def test_a_stream_that_breaks_off_says_so_and_leaks_no_search(proxy, provider, ending, told):
    provider.script([chunks({"content": "Well"}, piece("search_tools", '{"que', index=0, id="a"), **ending)])
    _, body = proxy.send(path_of(LOCAL), request(LOCAL, stream=True))
    assert b"Well" in body and told in body and b"search_tools" not in body and len(provider.requests) == 1


def test_a_client_that_hangs_up_before_any_reply_ends_the_upstream_request(start):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        proxy = start(upstream=f"http://127.0.0.1:{silent.getsockname()[1]}")
        client = http.client.HTTPConnection("127.0.0.1", proxy.port)
        client.request("POST", path_of(GPT), json.dumps(request(GPT)))
        silent.settimeout(PATIENCE)
        with silent.accept()[0] as connection:
            connection.settimeout(PATIENCE)
            client.close()
            # This times out unless the proxy closes its side.
            connection.makefile("rb").read()
