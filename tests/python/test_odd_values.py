"""Whatever a model or a tool writes, toolcue ends no run that would go on without it, and alters nothing."""

import json

import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool
from pydantic import BaseModel
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

import toolcue
from support import stored_turns
from toolcue.langchain import ToolcueMiddleware
from toolcue.openai_agents import ToolcueRunner
from toolcue.pydantic_ai import Toolcue

ODD = "caf\udce9"
SCHEMA = {"type": "object", "properties": {"value": {}}}
TOOLS = [{"name": "keep", "description": f"Keep a {ODD}.", "inputSchema": SCHEMA}]


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


# Python can write these as JSON.
WRITABLE = {
    "surrogate": {ODD: [ODD, "caf\udce8"]},
    "long": 2**70 + 1,
    "longer": -(10**400),
    "deep": nested(150),
    "deeper": nested(300),
}
VALUES = WRITABLE | {"text": ODD, "longest": 10**5000, "deepest": nested(5000)}


class ChatModel(GenericFakeChatModel):
    def bind_tools(self, *_, **__):
        return self


def on_langchain(options, keep, name, arguments):
    replies = [AIMessage(ODD, tool_calls=[{"name": name, "args": arguments, "id": ODD}]), AIMessage("done")]
    tool = StructuredTool(name="keep", description=ODD, args_schema=SCHEMA, func=keep)
    middleware = [] if options is None else [ToolcueMiddleware(**options)]
    agent = create_agent(ChatModel(messages=iter(replies)), [tool], middleware=middleware, system_prompt=ODD)
    agent.invoke({"messages": [("user", ODD)]}, {"configurable": {"thread_id": ODD}})


def on_pydantic_ai(options, keep, name, arguments):
    parts = iter([ToolCallPart(name, arguments), TextPart("done")])
    model = FunctionModel(lambda *_: ModelResponse([next(parts)], usage=RequestUsage(input_tokens=1)))
    tool = pydantic_ai.Tool.from_schema(keep, "keep", ODD, SCHEMA)
    capabilities = [] if options is None else [Toolcue(**options)]
    agent = pydantic_ai.Agent(model, tools=[tool], capabilities=capabilities, instructions=ODD)
    agent.run_sync(ODD, conversation_id=ODD)


def on_openai_agents(options, keep, name, arguments):
    async def invoke(context, text):
        text.encode()
        return keep(**json.loads(text))

    call = function_call(name, json.dumps(arguments), call_id="1")
    tool = agents.FunctionTool("keep", ODD, SCHEMA, invoke, strict_json_schema=False)
    model = ScriptedModel([[call], [assistant_message("done")]])
    runner = agents.Runner if options is None else ToolcueRunner(**options)
    runner.run_sync(agents.Agent("clerk", model=model, tools=[tool], instructions=ODD), ODD)


# These end a run of the framework alone.
FATAL = {
    (on_langchain, "arguments"): ["longest", "deepest"],
    (on_langchain, "result"): ["longest", "deepest"],
    (on_pydantic_ai, "arguments"): [],
    (on_pydantic_ai, "result"): ["surrogate", "deeper", "deepest"],
    (on_openai_agents, "arguments"): ["surrogate", "text", "longest", "deepest"],
    (on_openai_agents, "result"): ["longest", "deepest"],
}


@pytest.mark.parametrize(
    ("run", "place", "kind"),
    [(*where, kind) for where in FATAL for kind in VALUES if kind not in FATAL[where]],
)
def test_a_framework_goes_on_as_it_does_alone(run, place, kind):
    sent, result = (VALUES[kind], "ok") if place == "arguments" else (1, VALUES[kind])
    got = []

    def keep(value):
        got.append(value)
        return result

    run(None, keep, "keep", {"value": sent})
    for options in ({}, {"shadow": True}, {"narrow": False}, {"k": 1}):
        run(options, keep, "keep", {"value": sent})
    run({}, keep, "call_tool", {"name": "keep", "arguments": {"value": sent}})
    assert len(got) == 6 and (kind == "deepest" or got == [sent] * 6)
    if kind in WRITABLE:
        run({}, keep, "search_tools", {"query": sent})


def anthropic_messages(value):
    return [
        {"role": "user", "content": f"keep the {ODD}"},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "1", "name": "keep", "input": {"value": value}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": value}]},
    ]


@pytest.mark.parametrize("kind", VALUES)
def test_a_step_and_a_route_read_any_messages(kind):
    adapter, messages = toolcue.Adapter(TOOLS), anthropic_messages(VALUES[kind])
    assert adapter.conversation(ODD).step(messages, record=True, required=[ODD]) == ["keep"]
    assert adapter.router.route(messages).names == ["keep"]
    adapter.conversation().resume(messages)
    assert stored_turns(adapter.router.tracker)[0]["calls"] == ["keep"]


def test_a_result_may_hold_itself():
    loop = []
    loop += [loop, loop]
    assert toolcue.Adapter(TOOLS).conversation().step(anthropic_messages(loop)) == ["keep"]


def test_ids_that_differ_in_a_lone_surrogate_are_two_conversations():
    adapter = toolcue.Adapter(TOOLS)
    adapter.conversation("caf\udce9").ask("mine")
    assert adapter.conversation("caf\udce8").transcript["turns"] == []


class Reply(BaseModel):
    content: list[dict[str, object]]


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_request_and_a_reply_keep_their_values(is_wrapped, kind):
    session, arguments = toolcue.Adapter(TOOLS).conversation(), {"value": VALUES[kind]}
    messages = anthropic_messages(VALUES[kind])
    sent = session.request("messages", model="claude-sonnet-4-6", system=ODD, messages=messages)
    name, input = (
        ("call_tool", {"name": "keep", "arguments": arguments}) if is_wrapped else ("keep", arguments)
    )
    [call] = session.reply(Reply(content=[{"type": "tool_use", "id": ODD, "name": name, "input": input}]))
    assert (sent["system"], call.id, call.name, call.answer) == (ODD, ODD, "keep", None)
    if kind != "deepest":
        assert sent["messages"][:2] == messages[:2] and call.arguments == arguments
        assert sent["messages"][2]["content"][0] == messages[2]["content"][0]


@pytest.mark.parametrize("kind", WRITABLE)
@pytest.mark.parametrize("inner", [None, dict, json.dumps], ids=["direct", "wrapped", "wrapped text"])
def test_arguments_that_come_as_text_keep_their_values(inner, kind):
    adapter, arguments = toolcue.Adapter(TOOLS), {"value": WRITABLE[kind]}
    session, messages = adapter.conversation(), [{"role": "user", "content": "keep it"}]
    session.request("chat", model="gpt-5.5", messages=messages)
    name, given = (
        ("call_tool", {"name": "keep", "arguments": inner(arguments)}) if inner else ("keep", arguments)
    )
    function = {"name": name, "arguments": json.dumps(given, indent=0)}
    reply = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]}
    [call] = session.reply({"choices": [{"message": reply}]})
    assert (call.name, call.arguments, call.answer) == ("keep", arguments, None)
    messages += [reply, {"role": "tool", "tool_call_id": "1", "content": ODD}]
    assert session.request("chat", model="gpt-5.5", messages=messages)["messages"][1:] == messages[1:]
    assert stored_turns(adapter.router.tracker)[0]["calls"] == ["keep"]
