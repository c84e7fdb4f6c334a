"""pydantic-ai's models: what the library must know of one, and what is changed next to its provider."""

from __future__ import annotations

import copy
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any

from anyio import to_thread
from pydantic_ai import RunContext
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    ToolCallPart,
)
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage

from ._adapter_backend import CALL_TOOL, MARK, ModelFacts, real_call, record_usage
from ._cache_marks import mark_cache
from ._conversation_json import call_json
from ._pydantic_messages import WRAPPED
from ._pydantic_request import Attempt


def facts(model: Model) -> ModelFacts:
    """A `FallbackModel` goes by its first model. Its later tools come as text, which all of its models take."""
    is_alone = True
    while isinstance(model, WrapperModel | FallbackModel):
        is_alone = is_alone and isinstance(model, WrapperModel)
        model = model.wrapped if isinstance(model, WrapperModel) else model.models[0]
    is_responses = _is_a(model, "OpenAIResponsesModel")
    return {
        "name": model.model_name,
        "api": "messages" if _is_a(model, "AnthropicModel") else "responses" if is_responses else "chat",
        "canAddTools": is_alone and model.tool_addition_mode is not None,
    }


class RoutedModel(WrapperModel):
    """Sends what a step says, and gives back the real calls, before any hook or stream sees them."""

    def __init__(self, wrapped: Model, attempt: Attempt) -> None:
        super().__init__(wrapped)
        self._attempt = attempt
        self._has_sent = False

    def prepare_messages(
        self, messages: list[ModelMessage], model_request_parameters: ModelRequestParameters | None = None
    ) -> list[ModelMessage]:
        # A response that the provider suspended goes on from messages that have their additions already.
        if not self._has_sent:
            messages = self._attempt.messages(messages)
        parameters = model_request_parameters and self._attempt.parameters(model_request_parameters)
        return self.wrapped.prepare_messages(messages, parameters)

    async def count_tokens(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> RequestUsage:
        parameters = self._attempt.parameters(model_request_parameters)
        return await self.wrapped.count_tokens(messages, model_settings, parameters)

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        parameters = self._attempt.parameters(model_request_parameters)
        response = await self._sender().request(messages, model_settings, parameters)
        self._mark(response, self._unwrap(response.parts))
        await self._record(response.usage)
        return response

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        parameters = self._attempt.parameters(model_request_parameters)
        async with self._sender().request_stream(messages, model_settings, parameters, run_context) as stream:
            self._watch(stream)
            yield stream

    def _watch(self, stream: StreamedResponse) -> None:
        if "_get_event_iterator" not in vars(stream):
            # A stream that is cut short is kept in the history too.
            self._mark(stream, [])
            events = stream._get_event_iterator
            vars(stream)["_get_event_iterator"] = lambda: self._real_events(stream, events())

    async def _real_events(
        self, stream: StreamedResponse, events: AsyncIterator[ModelResponseStreamEvent]
    ) -> AsyncIterator[ModelResponseStreamEvent]:
        """The real name comes among the arguments, so a stream is held back from the first `call_tool` on."""
        held: list[ModelResponseStreamEvent] = []
        async for event in events:
            if held or (isinstance(event, PartStartEvent) and self._is_wrapped(event.part)):
                held.append(event)
            else:
                yield event
        # The stream's own parts are changed, since its response is made of them. Asking for them completes them.
        stream._parts_manager.get_parts()
        parts = stream._parts_manager._parts
        wrapped = self._unwrap(parts)
        self._mark(stream, wrapped)
        await self._record(stream.usage)
        for event in held:
            part = parts[event.index] if isinstance(event, PartStartEvent | PartDeltaEvent) else None
            if not (isinstance(part, ToolCallPart) and part.tool_call_id in wrapped):
                yield event
            elif isinstance(event, PartStartEvent):
                yield PartStartEvent(index=event.index, part=part)

    def _sender(self) -> Model:
        self._has_sent = True
        return _rebuilt(self.wrapped, self._attempt.step["markAfter"], self._watch)

    def _is_wrapped(self, part: object) -> bool:
        return isinstance(part, ToolCallPart) and part.tool_name == CALL_TOOL and self._attempt.has_call_tool

    def _unwrap(self, parts: Iterable[Any]) -> list[str]:
        """Turns each call of `call_tool` into the real one, in place, and returns their ids."""
        ids = []
        for part in filter(self._is_wrapped, parts):
            if real := real_call(part.tool_name, part.args):
                # Text stays text, which pydantic-ai can send again even if it cannot parse it.
                part.tool_name, part.args = (
                    real[0],
                    call_json(real[1]) if isinstance(part.args, str) else real[1],
                )
                ids.append(part.tool_call_id)
        return ids

    def _mark(self, response: ModelResponse | StreamedResponse, wrapped: list[str]) -> None:
        mark = {**self._attempt.mark, **({WRAPPED: wrapped} if wrapped else {})}
        response.metadata = {**(response.metadata or {}), MARK: mark}

    async def _record(self, usage: RequestUsage) -> None:
        tokens = usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens, usage.output_tokens
        await to_thread.run_sync(record_usage, self._attempt.session, *tokens)


class _Candidate(WrapperModel):
    """A `FallbackModel` starts to read a stream before it hands it on, so each of its models is watched itself."""

    def __init__(self, wrapped: Model, watch: Callable[[StreamedResponse], None]) -> None:
        super().__init__(wrapped)
        self._watch = watch

    @asynccontextmanager
    async def request_stream(self, *arguments: Any, **keywords: Any) -> AsyncGenerator[StreamedResponse]:
        async with self.wrapped.request_stream(*arguments, **keywords) as stream:
            self._watch(stream)
            yield stream


def _rebuilt(model: Model, mark_after: str | None, watch: Callable[[StreamedResponse], None]) -> Model:
    """A copy that marks the cache. pydantic-ai's settings can mark only the last tool, and add no mark unasked."""
    if isinstance(model, WrapperModel):
        changes: dict[str, Any] = {"wrapped": _rebuilt(model.wrapped, mark_after, watch)}
        if changes["wrapped"] is model.wrapped:
            return model
    elif isinstance(model, FallbackModel):
        changes = {"models": [_Candidate(_rebuilt(each, mark_after, watch), watch) for each in model.models]}
    elif mark_after and (build := getattr(model, "_messages_create_params", None)):

        def marked(*arguments: Any, **keywords: Any) -> dict[str, Any]:
            payload: dict[str, Any] = build(*arguments, **keywords)
            mark_cache(payload, mark_after, takes_request_mark=bool(model.profile.get("supports_auto_cache")))
            return payload

        changes = {"_messages_create_params": marked}
    else:
        return model
    rebuilt = copy.copy(model)
    vars(rebuilt).update(changes)
    return rebuilt


def _is_a(model: Model, name: str) -> bool:
    """A model's class cannot be imported without its provider's client."""
    return any(base.__name__ == name for base in type(model).__mro__)
