"""The mock itself, through the providers' real clients."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import anthropic
import openai
import pytest

from . import Provider, call
from .messages import BY_REFERENCE, INLINE
from .thinking import CONTROLS

CLAUDE, GPT = "claude-sonnet-5-5", "gpt-5.6-terra"
LONG = "word " * 1000
HI = {"role": "user", "content": "Hi"}
MARK, HOUR = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}
DEFINED = {"type": "tool_definition", "definition": {"name": "b", "input_schema": {"type": "object"}}}
REFERRED = {"type": "tool_reference", "name": "b"}


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


def claude(provider, messages=(HI,), model=CLAUDE, stream=False, **request):
    request |= {"model": model, "messages": messages, "max_tokens": 100}
    with anthropic.Anthropic(base_url=provider.url, api_key="none", max_retries=0) as client:
        if not stream:
            return client.beta.messages.create(**request)
        with client.beta.messages.stream(**request) as events:
            return events.get_final_message()


def chat(provider, messages=(HI,), model=GPT, stream=False, **request):
    request |= {"model": model, "messages": messages}
    with openai.OpenAI(base_url=provider.url, api_key="none", max_retries=0) as client:
        if not stream:
            return client.chat.completions.create(**request)
        with client.chat.completions.stream(**request, stream_options={"include_usage": True}) as events:
            return events.get_final_completion()


def respond(provider, items=(HI,), model=GPT, stream=False, **request):
    request |= {"model": model, "input": items}
    with openai.OpenAI(base_url=provider.url, api_key="none", max_retries=0) as client:
        if not stream:
            return client.responses.create(**request)
        with client.responses.stream(**request) as events:
            deltas = [event for event in events if event.type.endswith(".delta")]
            reply = events.get_final_response()
        # The last event repeats the whole reply, so the client never has to add up the deltas.
        for at, item in enumerate(reply.output):
            whole = item.content[0].text if item.type == "message" else item.arguments
            assert "".join(event.delta for event in deltas if event.output_index == at) == whole
        return reply


def tool(name, **more):
    return {"name": name, "input_schema": {"type": "object"}} | more


def function(name):
    return {"type": "function", "function": {"name": name}}


def text(words, **more):
    return {"type": "text", "text": words} | more


def addition(target, role="system"):
    return {"role": role, "content": [{"type": "tool_addition", "tool": target}]}


def additional(role="developer"):
    return {"type": "additional_tools", "role": role, "tools": [{"type": "function", "name": "b"}]}


def after(reply):
    return [HI, {"role": "assistant", "content": reply.content}, HI]


def last_usage(provider):
    usage = provider.requests[-1]["usage"]
    return [kind for kind in ("fresh", "cached", "written") if usage[kind]]


USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "a", "input": {}}]}
CALLED = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "a", "arguments": "{}"}}]}
BROKEN = [
    (claude, "maximum of 4", {"system": [text("a", cache_control=MARK)] * 5}),
    (claude, "maximum of 4", {"system": [text("a", cache_control=MARK)] * 4, "cache_control": MARK}),
    (claude, "1h must not", {"tools": [tool("a", cache_control=MARK)], "cache_control": HOUR}),
    (
        claude,
        "differ in ttl",
        {"messages": [HI | {"content": [text("a", cache_control=HOUR)]}], "cache_control": MARK},
    ),
    (claude, "deferred tool", {"tools": [tool("a", defer_loading=True, cache_control=MARK)]}),
    (claude, "not found", {"messages": [HI, addition(REFERRED)], "betas": [BY_REFERENCE]}),
    (claude, BY_REFERENCE, {"messages": [HI, addition(REFERRED)], "tools": [tool("b")]}),
    (claude, INLINE, {"messages": [HI, addition(DEFINED)], "betas": [BY_REFERENCE]}),
    (claude, "this model", {"messages": [HI, addition(DEFINED)], "model": "claude-sonnet-5"}),
    (claude, "role system", {"messages": [addition(DEFINED, "user")], "betas": [INLINE]}),
    (claude, "must follow", {"messages": [addition(DEFINED)], "betas": [INLINE]}),
    (claude, "must follow", {"messages": [HI, addition(DEFINED), HI], "betas": [INLINE]}),
    (claude, "pattern", {"tools": [tool("a.b")]}),
    (claude, "unique", {"tools": [tool("a"), tool("a")]}),
    (claude, "no result", {"messages": [HI, USE, HI]}),
    (claude, "not sent", {"tool_choice": {"type": "tool", "name": "a"}, "model": "claude-opus-5"}),
    (claude, "cannot force", {"tools": [tool("a")], "tool_choice": {"type": "any"}}),
    (chat, "maximum of 128", {"tools": [function(f"t{at}") for at in range(129)]}),
    (chat, "pattern", {"tools": [function("a" * 65)]}),
    (chat, "unique", {"tools": [function("a"), function("a")]}),
    (chat, "no result", {"messages": [HI, CALLED]}),
    (chat, "answers no call", {"messages": [HI, {"role": "tool", "tool_call_id": "1", "content": "a"}]}),
    (chat, "not sent", {"tools": [function("a")], "tool_choice": function("b")}),
    (chat, "only allowed", {"tool_choice": "auto"}),
    (chat, "has no tool_addition", {"messages": [HI, addition(DEFINED)]}),
    (respond, "this model", {"items": [HI, additional()], "model": "qwen3"}),
    (respond, "developer", {"items": [HI, additional("user")]}),
    (
        respond,
        "no result",
        {"items": [{"type": "function_call", "call_id": "1", "name": "a", "arguments": ""}]},
    ),
    (respond, "not sent", {"tool_choice": {"type": "function", "name": "a"}}),
    (respond, "Nothing is stored", {"previous_response_id": "resp_9"}),
]


@pytest.mark.parametrize(("send", "why", "fields"), BROKEN, ids=[why for _, why, _ in BROKEN])
def test_a_broken_rule_is_a_400(provider, send, why, fields):
    with pytest.raises((anthropic.BadRequestError, openai.BadRequestError), match=why):
        send(provider, **fields)
    assert len(provider.refusals) == 1


@pytest.mark.parametrize("edit", [{"tools": [tool("a")]}, {"system": "New"}, {"first": "Hello"}], ids=str)
def test_thinking_is_bound_to_the_prompt(provider, edit):
    edit, messages = dict(edit), after(claude(provider))
    messages[0] = HI | {"content": edit.pop("first", "Hi")}
    with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
        claude(provider, messages, **edit)
    dropping = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    claude(provider, messages, thinking=dropping, betas=[CONTROLS], **edit)
    assert [note["edit"] for note in provider.edits] == ["messages.0.content.0"] * 2


def test_marks_deferred_tools_and_additions_are_no_edit(provider):
    provider.script(["Hello", call("b")])
    messages = [*after(claude(provider, tools=[tool("a")])), addition(REFERRED)]
    tools = [tool("a", cache_control=MARK), tool("b", defer_loading=True)]
    assert claude(provider, messages, tools=tools, betas=[BY_REFERENCE]).content[-1].name == "b"
    assert not provider.edits


def test_a_tool_that_is_added_natively_is_called_directly(provider):
    provider.script([call("b"), call("b")])
    assert claude(provider, [HI, addition(DEFINED)], betas=[INLINE]).content[-1].name == "b"
    assert respond(provider, [HI, additional()]).output[0].name == "b"


def test_the_model_searches_and_then_goes_through_call_tool(provider):
    provider.script([call("b", x=1)])
    tools = [function("search_tools"), function("call_tool")]
    chat(provider, [HI | {"content": 'Use "name": "b"'}], tools=tools)
    chat(provider, [HI | {"content": 'Found: [{"name": "b", "parameters": {}}]'}], tools=tools)
    assert [note["calls"] for note in provider.requests] == [
        [{"name": "search_tools", "arguments": {"query": "b"}}],
        [{"name": "call_tool", "arguments": {"name": "b", "arguments": {"x": 1}}}],
    ]


def test_conversations_are_kept_apart(provider):
    provider.script(["One"], when="first")
    provider.script(["Two"], when="second")
    assert respond(provider, "The second").output_text == "Two"
    assert respond(provider, "The first").output_text == "One"
    assert not provider.edits


def test_claude_caches_at_marks_for_five_minutes(provider):
    for mark, wait, expected in [
        (None, 0, "fresh"),
        (MARK, 0, "written"),
        (MARK, 299, "cached"),
        (MARK, 301, "written"),
    ]:
        provider.wait(wait)
        claude(provider, system=LONG, cache_control=mark)
        assert last_usage(provider) == [expected]


@pytest.mark.parametrize(("added", "is_hit"), [(19, True), (20, False)])
def test_a_mark_looks_back_twenty_blocks(provider, added, is_hit):
    claude(provider, system=LONG, cache_control=MARK)
    claude(provider, [HI] * (1 + added), system=LONG, cache_control=MARK)
    assert ("cached" in last_usage(provider)) == is_hit


@pytest.mark.parametrize(
    ("model", "mark", "expected"),
    [
        (GPT, {}, ["written"]),
        (GPT, {"prompt_cache_breakpoint": {"mode": "explicit"}}, ["cached", "written"]),
        ("deepseek-v4-pro", {}, ["fresh", "cached"]),
    ],
)
def test_what_two_chats_share(provider, model, mark, expected):
    for words in ("One", "Two"):
        chat(provider, [{"role": "system", "content": [text(LONG, **mark)]}, HI | {"content": words}], model)
    assert last_usage(provider) == expected


def holds(whole, part):
    """The clients add fields of their own to a reply, so only those that were sent are compared."""
    if isinstance(part, dict):
        return all(holds(whole.get(key), value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("send", [claude, chat, respond])
def test_streamed_and_plain_replies_agree(send):
    calls = [{"name": "a", "arguments": {"city": "Zürich", "days": [1, 2]}}, {"name": "b"}]
    steps = [{"text": "Let me look.", "calls": calls, "raw": True}]
    with Provider(steps) as plain, Provider(steps) as streamed:
        for reply in (send(plain), send(streamed, stream=True)):
            assert holds(reply.model_dump(warnings=False), plain.requests[0]["reply"])


def test_a_step_can_be_an_http_error(provider):
    provider.script([{"status": 429, "body": {"error": {"message": "Slow down."}}}])
    with pytest.raises(openai.RateLimitError, match="Slow down"):
        chat(provider)


def test_it_runs_as_a_subprocess():
    command, tests = [sys.executable, "-m", "provider"], Path(__file__).parents[1]
    with subprocess.Popen(command, cwd=tests, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.url = child.stdout.readline().decode().strip()
        urlopen(f"{child.url}/control/script", b'{"steps": ["Hello"]}').close()
        assert respond(child).output_text == "Hello"
        with urlopen(f"{child.url}/control/notes") as notes:
            assert [note["api"] for note in json.load(notes)["requests"]] == ["responses"]
    assert child.returncode == 0
