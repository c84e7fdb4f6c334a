"""LangChain's messages: what the library reads of them, and what toolcue keeps in and adds to them.

Each reply of the model, and each answer of the search tool, is marked, in its `response_metadata`, with the state of its step. So the state is wherever
the messages are, be that a checkpointer or a table of the user's.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from ._adapter_backend import MARK, Addition, Facts, Message, reply, result, states_in
from ._langchain_calls import WRAPPED, wrap
from ._recent import recent_by


def marks(messages: Sequence[BaseMessage]) -> Iterable[Mapping[str, Any]]:
    """The latest first."""
    found = (message.response_metadata.get(MARK) for message in reversed(messages))
    return (mark for mark in found if isinstance(mark, Mapping))


def read(messages: Sequence[BaseMessage], agent: str | None) -> Facts:
    plain: list[Message] = []
    turn, (kept, omitted) = None, recent_by(messages, _is_request)
    for message in kept:
        text = _text(message)
        if isinstance(message, AIMessage):
            plain.append(reply(text, [(call["id"], call["name"]) for call in message.tool_calls]))
        elif isinstance(message, ToolMessage):
            plain.append(result(message.tool_call_id, text, failed=message.status == "error"))
        elif isinstance(message, SystemMessage):
            plain.append({"role": "system", "content": text})
        elif _is_request(message):
            plain.append({"role": "user", "content": text})
            turn = message.id
    states = states_in((message.response_metadata.get(MARK) for message in messages), agent)
    size = sum(map(len, map(_text, messages)))
    return {"messages": plain, "omitted": omitted, "turn": turn, "states": states, "messageBytes": size}


def _is_request(message: BaseMessage) -> bool:
    """A summary of earlier messages comes in the user's role, but the user did not write it."""
    return isinstance(message, HumanMessage) and message.additional_kwargs.get("lc_source") != "summarization"


def for_model(
    messages: Iterable[BaseMessage], agent: str | None, additions: Iterable[Addition], api: str
) -> list[Any]:
    """The messages as the model has seen them: without their marks, and with each addition in its place."""
    sent: list[BaseMessage] = []
    wrapped: set[str] = set()
    by_place, place = {addition["before"]: addition for addition in additions}, 0
    for message in messages:
        metadata = message.response_metadata
        if states_in([metadata.get(MARK)], agent):
            _add(sent, by_place.get(place), api)
            place += 1
        if message.type == "ai":
            wrapped = set(metadata.get(WRAPPED, ()))
        if wrapped or MARK in metadata:
            # A mark differs from run to run, so LangChain's cache of replies would never match.
            own = {key: value for key, value in metadata.items() if key not in (MARK, WRAPPED)}
            message = message.model_copy(update={"response_metadata": own})
            wrap(message, wrapped)
        sent.append(message)
    _add(sent, by_place.get(place), api)
    return sent


def _add(sent: list[BaseMessage], addition: Addition | None, api: str) -> None:
    if addition is None:
        return
    # Some models refuse a user's message after a result, or two in a row.
    if (text := addition["text"]) and sent and sent[-1].type in ("human", "tool"):
        own = sent[-1].content
        content = f"{own}\n\n{text}" if isinstance(own, str) else [*own, {"type": "text", "text": text}]
        sent[-1] = sent[-1].model_copy(update={"content": content})
    elif text:
        sent.append(HumanMessage(text))
    if tools := addition["tools"]:
        sent.append(SystemMessage(_for_anthropic(tools) if api == "messages" else _for_openai(tools)))


def _for_openai(tools: list[Message]) -> list[Any]:
    functions = [{"type": "function", **_renamed(tool, "parameters"), "strict": False} for tool in tools]
    return [{"type": "additional_tools", "role": "developer", "tools": functions}]


def _for_anthropic(tools: list[Message]) -> list[Any]:
    definitions = (_renamed(tool, "input_schema") for tool in tools)
    return [
        {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": each}}
        for each in definitions
    ]


def _renamed(tool: Message, schema_key: str) -> Message:
    return {"name": tool["name"], "description": tool["description"], schema_key: tool["inputSchema"]}


def usage(reply: AIMessage) -> tuple[int, int, int, int]:
    """The tokens of the input, those that were read from the cache and written to it, and those of the output."""
    counts: Any = reply.usage_metadata or {}
    details = counts.get("input_token_details") or {}

    def total(*endings: str) -> int:
        return sum(tokens or 0 for key, tokens in details.items() if key.endswith(endings))

    written = total("cache_creation") or total("5m_input_tokens", "1h_input_tokens")
    return counts.get("input_tokens", 0), total("cache_read"), written, counts.get("output_tokens", 0)


def _text(message: BaseMessage) -> str:
    """`message.text` would join the last word before an image to the first word after it."""
    if isinstance(message.content, str):
        return message.content
    blocks = [{"text": block} if isinstance(block, str) else block for block in message.content]
    return "\n".join(block["text"] for block in blocks if isinstance(block.get("text"), str))
