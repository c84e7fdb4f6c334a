"""What toolcue has no part in passes unchanged."""

import json
import socket

import pytest
from provider import call
from proxy_rig import CLAUDE, GPT, TOOLS, Agent, path_of, raw, request, search

CHAT, MESSAGES = path_of(GPT), path_of(CLAUDE)


def test_these_requests_pass_byte_for_byte(proxy, provider):
    own_search = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
    whole = json.dumps(request(GPT)).encode()
    cases = [
        ("/v1/responses?beta=true", request(GPT)),
        ("/v1/messages/count_tokens", request(CLAUDE)),
        ("/health", b""),
        (CHAT, request(GPT, TOOLS[:20])),
        (CHAT, request(GPT, [])),
        (CHAT, request(GPT, n=2)),
        (CHAT, request(GPT, [*TOOLS, TOOLS[0] | {"name": "search_tools"}])),
        (MESSAGES, request(CLAUDE, [*TOOLS[1:], TOOLS[0] | {"defer_loading": True}])),
        (MESSAGES, request(CLAUDE, [*TOOLS, own_search])),
        (MESSAGES, request(CLAUDE, [*TOOLS, 7])),
        (MESSAGES, request(CLAUDE, messages="Hello")),
        (CHAT, whole[:-1]),
        (CHAT, whole.replace(b'"object"', b"object", 1)),
        (CHAT, b'{"tools":[],"messages":' + b"[" * 500 + b"]" * 500 + b"}"),
        (CHAT, b"\xff\x00"),
    ]
    for path, body in cases:
        sent = body if isinstance(body, bytes) else json.dumps(body, indent=1).encode()
        proxy.send(path, sent)
        assert (provider.requests[-1]["path"], provider.bodies[-1]) == (path, sent)
    assert len(provider.requests) == len(cases) and not proxy.notes()


def test_odd_values_in_a_routed_request_get_the_providers_own_answer(proxy, provider):
    odd = [None, 7, "x", [], {}, [7, None, {}], [{"type": "tool_use"}], [{"function": 7}]]
    for model in (CLAUDE, GPT):
        for value in odd:
            messages = [
                value,
                {"role": "assistant", "content": value, "tool_calls": value},
                {"role": "user", "content": value},
            ]
            fields = dict.fromkeys(["model", "system", "tool_choice", "stream_options"], value)
            for body in (request(model, messages=messages), request(model, stream=True) | fields):
                before = len(provider.requests)
                assert proxy.send(path_of(model), body)[0] in (200, 400)
                assert len(provider.requests) == before + 1


def test_a_reply_that_cannot_be_read_passes(proxy, provider):
    message = {"content": 7, "tool_calls": [7, {"id": "a"}]}
    for model in (CLAUDE, GPT):
        for reply in [
            "<html>",
            "[]",
            '{"content": [7], "choices": [7]}',
            json.dumps({"choices": [{"message": message}]}),
        ]:
            provider.script([{"status": 200, "body": reply}])
            assert proxy.send(path_of(model), request(model)) == (200, reply.encode())


def test_headers_and_unknown_fields_pass_both_ways(start, provider):
    provider.script([raw(search("kiln__share")), {"text": "Hi", "headers": {"request-id": "req_2"}}])
    headers = {
        "anthropic-beta": "one,two",
        "x-api-key": "k",
        "x-own": "1",
        "Connection": "close, x-hop",
        "x-hop": "1",
    }
    proxy, more = start(upstream=f"{provider.url}/base/"), {"future": {"seed": 2**70, "share": 0.1}}
    with proxy.open(f"{MESSAGES}?beta=true", request(CLAUDE, **more), headers) as reply:
        assert reply.headers["request-id"] == "req_2"
    note = provider.requests[-1]
    assert (note["path"], note["body"]["future"]) == ("/base/v1/messages?beta=true", more["future"])
    assert note["headers"]["anthropic-beta"] == "one,two,inline-tools-2026-09-15"
    assert [note["headers"].get(name) for name in ("x-api-key", "x-own", "x-hop")] == ["k", "1", None]
    assert proxy.send("/../other")[0] == 400 and len(provider.requests) == 2


@pytest.mark.parametrize("status", [400, 429, 500, 307])
def test_errors_rate_limits_and_redirects_reach_the_client(proxy, provider, status):
    headers = {"retry-after": "7", "location": f"{provider.url}/elsewhere"}
    provider.script([{"status": status, "body": '{"error":  "no"}', "headers": headers}])
    with proxy.open(CHAT, request(GPT)) as reply:
        assert (reply.status, reply.read()) == (status, b'{"error":  "no"}')
        assert {name: reply.headers[name] for name in headers} == headers
    assert len(provider.requests) == 1


def test_an_upstream_that_is_down_gives_a_502_that_quotes_no_key(start):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = start(upstream=f"http://127.0.0.1:{closed.getsockname()[1]}")
        status, body = proxy.send(f"{CHAT}?key=sesame", request(GPT))
    assert status == 502 and "refused" in json.loads(body)["error"]["message"]
    assert "sesame" not in body.decode() + proxy.log()


@pytest.mark.parametrize("stream", [False, True])
def test_shadow_mode_changes_nothing_and_learns(start, provider, stream):
    proxy = start("--shadow")
    provider.script([call("kiln__share"), call("mail__read")])
    agent = Agent(proxy, CLAUDE, stream)
    agent.ask("Read my mail")
    assert provider.requests[-1]["body"]["messages"] == agent.messages[:-1]
    assert all(
        note["body"]["tools"] == TOOLS and "cache_control" not in note["body"] for note in provider.requests
    )
    assert proxy.learned() == [["kiln__share", "mail__read"]]
    assert json.loads(proxy.run("store", "live", "--json"))["shadow_tasks"] == 1


@pytest.mark.parametrize("options", [[], ["--shadow"]])
def test_filters_hold_for_a_few_tools_too(start, provider, options):
    provider.script([raw(("mail__list", {})), call("mail__read")])
    agent = Agent(start("--deny", "mail__list", *options), GPT, tools=TOOLS[:3])
    agent.ask("Hello")
    assert agent.names() == ["mail__read"] and b"mail__list" not in provider.bodies[0]
    provider.assert_only_appended()
