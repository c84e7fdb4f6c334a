"""The items of the OpenAI Agents SDK: what the library reads of them, and what toolcue keeps in and adds to them.

An item's `provider_data` is the SDK's place for what one provider must not be sent. A session stores it, so each
reply keeps the state of its step there.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ._adapter_backend import (
    CALL_TOOL,
    MARK,
    Addition,
    Facts,
    Message,
    result_start,
    states_in,
    wrapped_arguments,
)
from ._recent import recent_by

# In a call's mark, the name that the model gave `call_tool`.
WRAPPED = "wrapped"


class History(NamedTuple):
    """What toolcue needs of some items."""

    messages: list[Message]
    marks: list[Mapping[str, Any]]
    size: int

    def then(self, later: History) -> History:
        return History(self.messages + later.messages, self.marks + later.marks, self.size + later.size)

    def facts(self, instructions: str | None, agent: str, turn: str) -> Facts:
        kept, omitted = recent_by(self.messages, lambda message: message.get("role") == "user")
        return {
            "messages": [{"role": "system", "content": instructions or ""}, *kept],
            "omitted": omitted,
            "turn": turn,
            "states": states_in(self.marks, agent),
            "messageBytes": self.size + len(instructions or ""),
        }


def mark(items: Iterable[Any], values: Mapping[str, Any]) -> None:
    """Every call gets the mark, since a run that waits for approval gives only the calls that wait."""
    for item in items:
        # The SDK drops reasoning that has any `provider_data`.
        if item.type != "reasoning":
            known = getattr(item, "provider_data", None) or {}
            item.provider_data = {**known, MARK: {**known.get(MARK, {}), **values}}


def plain(item: Any) -> dict[str, Any]:
    return item if isinstance(item, dict) else item.model_dump(exclude_unset=True)


def read(items: Iterable[Any]) -> History:
    messages: list[Message] = []
    marks, size = [], 0
    for item in map(plain, items):
        kind, call_id, text = item.get("type"), item.get("call_id"), _text(item.get("content"))
        if kind == "function_call":
            text, name = item.get("arguments") or "", {key: item.get(key) for key in ("name", "namespace")}
            messages.append({"type": kind, "call_id": call_id, **name})
        elif kind == "function_call_output":
            text = _text(item.get("output"))
            messages.append({"type": kind, "call_id": call_id, "output": result_start(text)})
        elif item.get("role") in ("user", "assistant", "system", "developer") and "content" in item:
            messages.append({"role": item["role"], "content": text})
        size += len(text)
        if own := _mark_of(item):
            marks.append(own)
    return History(messages, marks, size)


def for_model(
    items: Sequence[Any],
    agent: str,
    additions: Iterable[Addition],
    place: int,
    declare: Callable[[list[Message]], Message],
) -> list[Any]:
    """The items as the model has seen them: without their marks, and with each addition in its place.

    `place` counts the states that the provider keeps, with their additions. `declare` makes an item of tools.
    """
    given = list(map(plain, items))
    # The model reads nothing before a compaction, so what was added there comes again after it.
    compacted = max((at for at, item in enumerate(given) if item.get("type") == "compaction"), default=-1)
    waiting = [addition for addition in additions if addition["before"] >= place]
    sent: list[Message] = []
    reply_start, is_read = 0, compacted < 0
    for at, item in enumerate(given):
        if states_in([_mark_of(item)], agent):
            if is_read and (due := [each for each in waiting if each["before"] <= place]):
                # Reasoning has no mark, and must stay next to the item that follows it.
                sent = _with(sent[:reply_start], due, declare) + sent[reply_start:]
                waiting = waiting[len(due) :]
            place += 1
        sent.append(_as_seen(item))
        if item.get("type") != "reasoning":
            reply_start = len(sent)
        is_read = is_read or (at > compacted and _is_input(item))
    return _with(sent, waiting, declare)


def _with(
    sent: list[Message], additions: list[Addition], declare: Callable[[list[Message]], Message]
) -> list[Message]:
    if text := "\n".join(addition["text"] for addition in additions if addition["text"]):
        last = sent[-1] if sent else {}
        # Some models refuse a user's message after a result, or two in a row.
        if last.get("role") == "user" or last.get("type") == "function_call_output":
            key = "content" if "role" in last else "output"
            own, part = last[key], {"type": "input_text", "text": text}
            sent[-1] = {**last, key: f"{own}\n\n{text}" if isinstance(own, str) else [*own, part]}
        else:
            sent.append({"role": "user", "content": text})
    if tools := [tool for addition in additions for tool in addition["tools"]]:
        sent.append(declare(tools))
    return sent


def _as_seen(item: Message) -> Message:
    if not (own := _mark_of(item)):
        return item
    seen = {key: value for key, value in item.items() if key != "provider_data"}
    if others := {key: value for key, value in item["provider_data"].items() if key != MARK}:
        seen["provider_data"] = others
    if WRAPPED in own:
        seen |= {"name": CALL_TOOL, "arguments": wrapped_arguments(own[WRAPPED], item["arguments"])}
        seen.pop("namespace", None)
    return seen


def _mark_of(item: Message) -> Mapping[str, Any]:
    own = (item.get("provider_data") or {}).get(MARK)
    return own if isinstance(own, Mapping) else {}


def _is_input(item: Message) -> bool:
    return item.get("role") == "user" or str(item.get("type")).endswith("_output")


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text") or "" for part in content or () if isinstance(part, Mapping))
