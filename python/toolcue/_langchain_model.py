"""LangChain's chat models: what the library must know of one, and what is changed next to its provider."""

from __future__ import annotations

import functools
import operator
from collections.abc import AsyncIterator, Iterator
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult

from ._adapter_backend import CALL_TOOL, ModelFacts, Step
from ._cache_marks import mark_cache
from ._langchain_calls import unwrap

_ModelT = TypeVar("_ModelT")


def facts(model: Any) -> ModelFacts:
    names = (getattr(model, key, None) for key in ("model_name", "model", "model_id"))
    kind, uses_responses = getattr(model, "_llm_type", ""), getattr(model, "_use_responses_api", None)
    return {
        "name": next((name for name in names if isinstance(name, str)), ""),
        "api": "messages"
        if kind == "anthropic-chat"
        else "responses"
        if uses_responses and uses_responses({})
        else "chat",
        "canAddTools": bool((getattr(model, "profile", None) or {}).get("mid_conversation_tools")),
    }


def has_call_tool(step: Step) -> bool:
    return any(tool["name"] == CALL_TOOL for tool in step["ownTools"])


def for_step(model: _ModelT, step: Step) -> _ModelT:
    """A copy that marks the cache, and shows callbacks and streams the real calls.

    Both need a place below all middleware: later middleware may add marks, and callbacks run inside the model.
    """
    if not isinstance(model, BaseChatModel) or not (step["markAfter"] or has_call_tool(step)):
        return model
    copy = model.model_copy()
    object.__setattr__(copy, "__class__", _subclass(type(model), has_call_tool(step)))
    vars(copy)["_toolcue_mark_after"] = step["markAfter"]
    return copy


@functools.cache
def _subclass(base: Any, unwraps: bool) -> type:
    def _get_request_payload(self: Any, *arguments: Any, **keywords: Any) -> dict[str, Any]:
        payload: dict[str, Any] = base._get_request_payload(self, *arguments, **keywords)
        if after := vars(self)["_toolcue_mark_after"]:
            mark_cache(payload, after)
        return payload

    @functools.wraps(base._generate)
    def _generate(self: Any, *arguments: Any, **keywords: Any) -> ChatResult:
        return _unwrapped(base._generate(self, *arguments, **keywords))

    @functools.wraps(base._agenerate)
    async def _agenerate(self: Any, *arguments: Any, **keywords: Any) -> ChatResult:
        return _unwrapped(await base._agenerate(self, *arguments, **keywords))

    def _stream(self: Any, *arguments: Any, **keywords: Any) -> Iterator[ChatGenerationChunk]:
        held: list[ChatGenerationChunk] = []
        for chunk in base._stream(self, *arguments, **keywords):
            yield from _passed(chunk, held)
        yield from _released(held)

    async def _astream(self: Any, *arguments: Any, **keywords: Any) -> AsyncIterator[ChatGenerationChunk]:
        held: list[ChatGenerationChunk] = []
        async for chunk in base._astream(self, *arguments, **keywords):
            for passed in _passed(chunk, held):
                yield passed
        for released in _released(held):
            yield released

    methods: dict[str, Any] = {"_get_request_payload": _get_request_payload}
    if unwraps:
        methods |= {
            "_generate": _generate,
            "_agenerate": _agenerate,
            "_stream": _stream,
            "_astream": _astream,
        }
    # LangChain goes by which methods a model has of its own, and its traces by the class's name.
    own = {
        name: method
        for name, method in methods.items()
        if getattr(base, name, None) is not getattr(BaseChatModel, name, None)
    }
    subclass: type = type(base)(base.__name__, (base,), {"__module__": base.__module__, **own})
    return subclass


def _unwrapped(result: ChatResult) -> ChatResult:
    for generation in result.generations:
        unwrap(generation.message)
    return result


def _passed(chunk: ChatGenerationChunk, held: list[ChatGenerationChunk]) -> list[ChatGenerationChunk]:
    """The real name comes among the arguments, so a stream is held back from the first `call_tool` on."""
    calls = chunk.message.tool_call_chunks if isinstance(chunk.message, AIMessageChunk) else []
    if held or any(call["name"] == CALL_TOOL for call in calls):
        held.append(chunk)
        return []
    return [chunk]


def _released(held: list[ChatGenerationChunk]) -> list[ChatGenerationChunk]:
    whole = [functools.reduce(operator.add, held)] if held else []
    for chunk in whole:
        unwrap(chunk.message)
    return whole
