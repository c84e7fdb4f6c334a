"""The model's replies in the OpenAI Agents SDK, and the state that toolcue keeps in them.

An item's `provider_data` is the SDK's place for what one provider must not be sent. A session stores it, and the
models take it out of their requests.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from agents import Agent, AgentHooks, ModelResponse, RunContextWrapper

from ._adapter_backend import MARK, Facts, Message, result_start, states_in

_OnReply = Callable[[RunContextWrapper[Any], Agent[Any], ModelResponse], None]


def with_reply_hook(own: Any, on_reply: _OnReply) -> AgentHooks[Any]:
    """An agent's `own` hooks, after `on_reply`."""
    own, hooks = own or AgentHooks(), AgentHooks[Any]()

    async def on_llm_end(context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse) -> None:
        on_reply(context, agent, response)
        await own.on_llm_end(context, agent, response)

    vars(hooks).update({name: getattr(own, name) for name in dir(hooks) if name.startswith("on_")})
    vars(hooks)["on_llm_end"] = on_llm_end
    return hooks


def mark(items: Iterable[Any], agent: str, state: str | None) -> None:
    """Every call gets the mark, since a run that waits for approval gives only the calls that wait."""
    for item in items:
        if item.type in ("message", "function_call"):
            known = getattr(item, "provider_data", None) or {}
            item.provider_data = {**known, MARK: {"agent": agent, "state": state}}


def plain(item: Any) -> dict[str, Any]:
    return item if isinstance(item, dict) else item.model_dump(exclude_unset=True)


def read(instructions: str | None, items: Sequence[Any], agent: str, turn: str) -> Facts:
    messages: list[Message] = [{"role": "system", "content": instructions or ""}]
    marks = []
    for item in items:
        if not isinstance(item, Mapping):
            continue
        kind, call_id = item.get("type"), item.get("call_id")
        if kind == "function_call":
            name = {key: item.get(key) for key in ("name", "namespace")}
            messages.append({"type": kind, "call_id": call_id, **name})
        elif kind == "function_call_output":
            messages.append({"type": kind, "call_id": call_id, "output": result_start(item.get("output"))})
        elif item.get("role") in ("user", "assistant", "system", "developer"):
            messages.append({"role": item["role"], "content": _text(item.get("content"))})
        marks.append((item.get("provider_data") or {}).get(MARK))
    return {"messages": messages, "turn": turn, "states": states_in(marks, agent)}


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text") or "" for part in content or () if isinstance(part, Mapping))
