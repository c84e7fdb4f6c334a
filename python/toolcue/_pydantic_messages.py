"""pydantic-ai's messages: what the library reads of them, and what toolcue keeps in and adds to them.

Each response, and each answer of the search tool, has the state of its step in its `metadata`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RetryPromptPart,
    SystemPromptPart,
    ToolAvailabilityDeltaPart,
    ToolReturnPart,
    UserPromptPart,
    post_compaction_window,
)

from ._adapter_backend import (
    CALL_TOOL,
    MARK,
    Addition,
    Facts,
    Message,
    reply,
    result,
    states_in,
    wrapped_arguments,
)
from ._conversation_json import readable
from ._recent import recent_by

# In a response's mark, the ids of its calls that came through `call_tool`.
WRAPPED = "wrapped"


def marks(messages: Iterable[ModelMessage]) -> list[Mapping[str, Any]]:
    holders = (holder for message in messages for holder in (message, *message.parts))
    metadata = (getattr(holder, "metadata", None) for holder in holders)
    found = (each.get(MARK) for each in metadata if isinstance(each, dict))
    return [mark for mark in found if isinstance(mark, Mapping)]


def read(
    history: Sequence[ModelMessage], instructions: list[str], prompt: object, agent: str | None
) -> Facts:
    """`prompt` is that of the run."""
    messages: list[Message] = [{"role": "system", "content": text} for text in instructions]
    turn, (kept, omitted) = None, recent_by(history, lambda message: _requests(message, prompt))
    for message in kept:
        if isinstance(message, ModelResponse):
            calls = [(call.tool_call_id, call.tool_name) for call in message.tool_calls]
            messages.append(reply(message.text or "", calls))
            continue
        requests = _requests(message, prompt)
        for part in message.parts:
            if isinstance(part, ToolReturnPart):
                messages.append(result(part.tool_call_id, part.content, failed=part.outcome != "success"))
            elif isinstance(part, RetryPromptPart):
                messages.append(result(part.tool_call_id, part.content, failed=True))
            elif isinstance(part, SystemPromptPart):
                messages.append({"role": "system", "content": part.content})
            elif isinstance(part, UserPromptPart) and part in requests:
                messages.append({"role": "user", "content": _text(part)})
                turn = str(part.timestamp)
    states = states_in(marks(history), agent)
    size = sum(map(len, instructions)) + sum(_size(part) for message in history for part in message.parts)
    return {"messages": messages, "omitted": omitted, "turn": turn, "states": states, "messageBytes": size}


def _requests(message: ModelMessage, prompt: object) -> list[UserPromptPart]:
    """A tool's extra content also arrives as a prompt, beside its result."""
    prompts = [part for part in message.parts if isinstance(part, UserPromptPart)]
    has_results = prompts and any(isinstance(part, ToolReturnPart) for part in message.parts)
    return [part for part in prompts if not has_results or part.content == prompt]


def for_model(
    messages: Sequence[ModelMessage],
    agent: str | None,
    additions: Sequence[Addition],
    withdraws: Callable[[str], bool],
) -> list[ModelMessage]:
    """The messages as the model has seen them, with each addition in its place.

    `withdraws` says whether pydantic-ai may tell the model that a tool has left.
    """
    added = {tool["name"] for addition in additions for tool in addition["tools"]}
    # The model reads nothing before a compaction, so what was added there comes again after it.
    first_read = len(messages) - len(post_compaction_window(messages))
    sent: list[ModelMessage] = []
    waiting, place = list(additions), 0
    wrapped: Collection[str] = ()
    for message in messages:
        own = marks([message])
        if isinstance(message, ModelResponse):
            wrapped = own[0].get(WRAPPED, ()) if own else ()
            if states_in(own, agent) and len(sent) > first_read:
                _add(sent, [each for each in waiting if each["before"] <= place])
                waiting = [each for each in waiting if each["before"] > place]
        place += len(states_in(own, agent))
        sent.append(_as_seen(message, wrapped, added, withdraws))
    _add(sent, waiting)
    return sent


def _as_seen(
    message: Any, wrapped: Collection[str], added: set[str], withdraws: Callable[[str], bool]
) -> Any:
    parts: list[Any] = []
    for part in message.parts:
        if part.part_kind == "tool-call" and part.tool_call_id in wrapped:
            arguments = wrapped_arguments(part.tool_name, part.args)
            parts.append(replace(part, tool_name=CALL_TOOL, args=arguments))
        elif part.part_kind in ("tool-return", "retry-prompt") and part.tool_call_id in wrapped:
            parts.append(replace(part, tool_name=CALL_TOOL))
        elif isinstance(part, ToolAvailabilityDeltaPart):
            parts += _own_changes(part, added, withdraws)
        else:
            parts.append(part)
    is_same = len(parts) == len(message.parts) and all(a is b for a, b in zip(parts, message.parts))
    return message if is_same else replace(message, parts=parts)


def _own_changes(part: Any, added: set[str], withdraws: Callable[[str], bool]) -> list[Any]:
    """What is left of pydantic-ai's note of the tools that joined or left, without those that toolcue sends.

    A tool may have joined long before the model got it. The first word of a removal changes the system prompt.
    """
    changes = {"tools_added": [name for name in part.tools_added if name not in added]}
    if removed := getattr(part, "tools_removed", None):
        changes["tools_removed"] = list(filter(withdraws, removed))
    return [replace(part, **changes)] if any(changes.values()) else []


def _add(sent: list[ModelMessage], additions: list[Addition]) -> None:
    if not additions:
        return
    last: Any = sent.pop() if sent and isinstance(sent[-1], ModelRequest) else ModelRequest([])
    parts: list[Any] = list(last.parts)
    if text := "\n".join(addition["text"] for addition in additions if addition["text"]):
        _append_text(parts, text)
    if names := [tool["name"] for addition in additions for tool in addition["tools"]]:
        parts.append(ToolAvailabilityDeltaPart(tools_added=names))
    sent.append(replace(last, parts=parts))


def _append_text(parts: list[Any], text: str) -> None:
    """Some models refuse a user's message after a result, or two in a row."""
    for at, part in reversed(list(enumerate(parts))):
        if isinstance(part, UserPromptPart):
            own = part.content
            parts[at] = replace(part, content=f"{own}\n\n{text}" if isinstance(own, str) else [*own, text])
            return
        # A failure is sent as JSON, which would quote the text.
        if type(part) is ToolReturnPart and part.outcome == "success" and not part.files:
            parts[at] = replace(part, content=f"{_result_text(part)}\n\n{text}")
            return
    parts.append(UserPromptPart(text))


def _size(part: object) -> int:
    if isinstance(part, ToolReturnPart):
        return len(_result_text(part))
    if isinstance(part, UserPromptPart):
        return len(_text(part))
    content = getattr(part, "args", None) or getattr(part, "content", "")
    return len(content if isinstance(content, str) else readable({"content": content}))


def _result_text(part: ToolReturnPart) -> str:
    """pydantic-ai cannot write every result as JSON, and a model of the user's need not."""
    try:
        return part.model_response_str()
    except (ValueError, RecursionError):
        return readable({"return_value": part.content})


def _text(prompt: UserPromptPart) -> str:
    items = [prompt.content] if isinstance(prompt.content, str) else prompt.content
    texts = [item if isinstance(item, str) else getattr(item, "content", None) for item in items]
    return "\n".join(text for text in texts if isinstance(text, str))
