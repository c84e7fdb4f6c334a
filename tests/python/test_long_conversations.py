"""A step reads only the recent messages, and chooses as if it had read them all."""

import pytest
from langchain_core.messages import convert_to_messages
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

import toolcue
from support import many_tools, stored_turns
from toolcue import _agents_items, _langchain_messages, _pydantic_messages, _recent

TOOLS = toolcue.Catalog([{"name": name, "description": about} for name, about in many_tools().items()])
NAMES = list(TOOLS)
MAIL = "search my emails for the invoice"


def chat_step(number, result="ok"):
    function = {"name": NAMES[number % 7], "arguments": "{}"}
    return [
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": str(number), "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": str(number), "content": result},
    ]


def anthropic_step(number, result="ok"):
    return [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": str(number), "name": NAMES[number % 7]}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": str(number), "content": result}]},
    ]


def conversation(step, steps, requests, result="ok"):
    messages = [{"role": "system", "content": "Be brief."}]
    for number in range(steps):
        if number in requests:
            messages.append({"role": "user", "content": requests[number]})
        messages += step(number, result)
    return messages


class Counted:
    """A result that counts how often it is read."""

    reads = 0

    def model_dump(self, **_):
        self.reads += 1
        return "ok"


@pytest.mark.parametrize("step", [chat_step, anthropic_step])
def test_a_step_reads_the_system_text_the_request_and_the_end_of_a_long_turn(step):
    seen, result = [], Counted()
    adapter = toolcue.Adapter(TOOLS, k=5, signals={"look": lambda session, _: seen.append(session) or {}})
    messages = conversation(step, 3000, {0: "hello", 100: MAIL}, result)
    adapter.conversation("ann").step(messages)
    assert (seen[-1]["system"], seen[-1]["turns"][-1]["query"]) == ("Be brief.", MAIL)
    result.reads = 0
    adapter.conversation("ann").step(messages)
    assert result.reads < 320
    adapter.conversation("ann").step(conversation(step, 3000, {0: "hello", 200: "weigh the pallet"}))
    assert seen[-1]["turns"][-1]["query"] == "weigh the pallet"


@pytest.mark.parametrize("turn_length", [3, 1000])
def test_the_lists_and_the_record_are_those_of_the_whole_conversation(turn_length, monkeypatch):
    messages = conversation(chat_step, 130, dict.fromkeys(range(0, 130, turn_length), MAIL))

    def play(last_messages):
        monkeypatch.setattr(_recent, "_LAST_MESSAGES", last_messages)
        adapter = toolcue.Adapter(TOOLS, k=5, co_occurrence_weight=0.5)
        session = adapter.conversation()
        ends = [at + 1 for at, message in enumerate(messages) if message["role"] in ("user", "tool")]
        lists = [session.step(messages[:end], record=True) for end in ends]
        return lists, [(turn["query"], turn["calls"]) for turn in stored_turns(adapter.router.tracker)]

    assert play(64) == play(10_000)


MARK = {"toolcue": {"agent": "clerk", "state": "saved"}}


def of_langchain():
    messages = convert_to_messages(conversation(chat_step, 1000, {0: "hello", 100: MAIL}))
    messages[50].response_metadata = MARK
    return _langchain_messages.read(messages, "clerk")


def of_pydantic_ai():
    messages = [ModelRequest([SystemPromptPart("Be brief."), UserPromptPart("hello")])]
    for number in range(1000):
        if number == 100:
            messages.append(ModelRequest([UserPromptPart(MAIL)]))
        messages.append(ModelResponse([ToolCallPart("ping")], metadata=MARK if number == 50 else None))
        messages.append(ModelRequest([ToolReturnPart("ping", "ok")]))
    return _pydantic_messages.read(messages, [], MAIL, "clerk")


def of_openai_agents():
    def step(number, result):
        call = {"type": "function_call", "call_id": str(number), "name": "ping"}
        output = {"type": "function_call_output", "call_id": str(number), "output": result}
        return [{**call, "provider_data": MARK if number == 50 else None}, output]

    return _agents_items.read(conversation(step, 1000, {0: "hello", 100: MAIL})).facts(None, "clerk", "1")


@pytest.mark.parametrize("read", [of_langchain, of_pydantic_ai, of_openai_agents])
def test_a_framework_passes_the_recent_messages_with_the_states_and_the_size_of_all(read):
    facts = read()
    texts = [message.get("content") for message in facts["messages"]]
    assert len(texts) < 600 and facts["omitted"] > 1400 and {"Be brief.", MAIL} <= set(texts)
    assert facts["states"] == ["saved"] and facts["messageBytes"] == len(
        f"Be brief.hello{MAIL}" + "ok" * 1000
    )
