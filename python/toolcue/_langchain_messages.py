"""LangChain's messages: what the library reads of them, and what toolcue keeps in and adds to them.

Each reply of the model, and each answer of the search tool, is marked, in its `response_metadata`, with the state of its step. So the state is wherever
the messages are, be that a checkpointer or a table of the user's.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from ._adapter_backend import MARK, Facts, Message, reply, result, states_in
from ._langchain_tools import AnyTool

# Makes the content blocks that add some tools in the middle of a conversation.
Revealer = Callable[[list[AnyTool]], list[Any]]


def marks(messages: Sequence[BaseMessage]) -> Iterable[Mapping[str, Any]]:
    """The latest first."""
    found = (message.response_metadata.get(MARK) for message in reversed(messages))
    return (mark for mark in found if isinstance(mark, Mapping))


def read(messages: Sequence[BaseMessage], agent: str | None) -> Facts:
    plain: list[Message] = []
    turn = None
    for message in messages:
        if isinstance(message, AIMessage):
            plain.append(reply(_text(message), [(call["id"], call["name"]) for call in message.tool_calls]))
        elif isinstance(message, ToolMessage):
            plain.append(result(message.tool_call_id, _text(message), failed=message.status == "error"))
        elif isinstance(message, SystemMessage):
            plain.append({"role": "system", "content": _text(message)})
        # A summary of earlier messages comes in the user's role, but the user did not write it.
        elif (
            isinstance(message, HumanMessage)
            and message.additional_kwargs.get("lc_source") != "summarization"
        ):
            plain.append({"role": "user", "content": _text(message)})
            turn = message.id
    states = states_in((message.response_metadata.get(MARK) for message in messages), agent)
    return {"messages": plain, "turn": turn, "states": states}


def revealer(model: object) -> Revealer | None:
    """`None` for a model that takes tools only in the request's own list."""
    if not (getattr(model, "profile", None) or {}).get("mid_conversation_tools"):
        return None
    kind = getattr(model, "_llm_type", "")
    return _for_anthropic if "anthropic" in kind else _for_openai if "openai" in kind else None


def for_model(
    messages: Iterable[BaseMessage], waiting: dict[str, AnyTool], new: list[str], reveal: Revealer | None
) -> list[Any]:
    """The messages without their marks, and with each revealed tool where it was first revealed.

    Those tools are taken out of `waiting`. One whose place is gone, as after a summary, stays there.
    """
    sent: list[BaseMessage] = []

    def add_tools(names: Iterable[str]) -> None:
        if reveal is not None and (tools := [waiting.pop(name) for name in names if name in waiting]):
            sent.append(SystemMessage(reveal(tools)))

    for message in messages:
        if MARK in message.response_metadata:
            metadata = dict(message.response_metadata)
            mark = metadata.pop(MARK)
            add_tools(mark.get("revealed", ()) if isinstance(mark, Mapping) else ())
            # A mark differs from run to run, so LangChain's cache of replies would never match.
            sent.append(message.model_copy(update={"response_metadata": metadata}))
        else:
            sent.append(message)
    add_tools(new)
    return sent


def _for_openai(tools: list[AnyTool]) -> list[Any]:
    converted = map(convert_to_openai_tool, tools)
    flat = [{"type": "function", **tool["function"]} if "function" in tool else tool for tool in converted]
    return [{"type": "additional_tools", "role": "developer", "tools": flat}]


def _for_anthropic(tools: list[AnyTool]) -> list[Any]:
    convert = importlib.import_module("langchain_anthropic").convert_to_anthropic_tool
    return [
        {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": convert(tool)}}
        for tool in tools
    ]


def _text(message: BaseMessage) -> str:
    """`message.text` would join the last word before an image to the first word after it."""
    if isinstance(message.content, str):
        return message.content
    blocks = [{"text": block} if isinstance(block, str) else block for block in message.content]
    return "\n".join(block["text"] for block in blocks if isinstance(block.get("text"), str))
