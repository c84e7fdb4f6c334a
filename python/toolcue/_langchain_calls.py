"""Calls through `call_tool`: the framework sees the real call, and the model sees what it wrote."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage

from ._adapter_backend import CALL_TOOL, real_call, wrapped_arguments

# In a reply's `response_metadata`, the ids of its calls that came through `call_tool`.
WRAPPED = "toolcue_wrapped"

_Calls = dict[str | None, tuple[str, dict[str, Any]]]


def unwrap(reply: BaseMessage) -> None:
    """Turn each call of `call_tool` into the real one, in place."""
    if not isinstance(reply, AIMessage):
        return
    calls = reply.tool_calls
    if isinstance(reply, AIMessageChunk):
        # A chunk's parsed arguments are a guess at how they would go on.
        texts = {call["id"]: call["args"] for call in reply.tool_call_chunks}
        calls = [{**call, "args": texts.get(call["id"], call["args"])} for call in calls]  # type: ignore[typeddict-item]
    real = {call["id"]: each for call in calls if (each := real_call(call["name"], call["args"]))}
    if real:
        _rewrite(reply, real)
        reply.response_metadata = {**reply.response_metadata, WRAPPED: list(real)}


def wrap(message: BaseMessage, ids: Collection[str]) -> None:
    """Make these calls, or the result of one, go through `call_tool` again, in place."""
    if isinstance(message, ToolMessage) and message.tool_call_id in ids:
        message.name = CALL_TOOL
    elif isinstance(message, AIMessage):
        calls = (call for call in message.tool_calls if call["id"] in ids)
        _rewrite(
            message,
            {call["id"]: (CALL_TOOL, wrapped_arguments(call["name"], call["args"])) for call in calls},
        )


def _rewrite(reply: AIMessage, calls: _Calls) -> None:
    """A reply holds a call in up to four places, each under its provider's keys."""

    def changed(part: Any) -> Any:
        call = isinstance(part, dict) and (
            calls.get(part.get("id", "")) or calls.get(part.get("call_id", ""))
        )
        if not call:
            return part
        name, arguments = call
        if "function" in part:
            return {**part, "function": {"name": name, "arguments": json.dumps(arguments)}}
        keys = part.keys() & {"args", "arguments", "input", "partial_json"}
        return {
            **part,
            "name": name,
            **{key: arguments if isinstance(part[key], dict) else json.dumps(arguments) for key in keys},
        }

    reply.tool_calls = list(map(changed, reply.tool_calls))
    if isinstance(reply, AIMessageChunk):
        reply.tool_call_chunks = list(map(changed, reply.tool_call_chunks))
    if isinstance(reply.content, list):
        reply.content = list(map(changed, reply.content))
    if isinstance(raw := reply.additional_kwargs.get("tool_calls"), list):
        reply.additional_kwargs = {**reply.additional_kwargs, "tool_calls": list(map(changed, raw))}
