"""The models of the OpenAI Agents SDK, wrapped so that they send what a step says and give back the real calls."""

from __future__ import annotations

import asyncio
import dataclasses
import inspect
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, cast

from agents import Model, ModelProvider, ModelResponse, ModelSettings, OpenAIResponsesModel
from openai import AsyncAzureOpenAI

from ._adapter_backend import ModelFacts
from ._agents_request import Offer, Request

_POSITIONAL = list(inspect.signature(Model.get_response).parameters)[1:]
_LITELLM_MARKS = "cache_control_injection_points"


def routed_model(model: Model) -> Model:
    return model if type(model) is _RoutedModel else cast(Model, _RoutedModel(model))  # type: ignore[comparison-overlap]


class RoutedProvider(ModelProvider):
    """For a model that an agent gives by name. The name must stay, since the SDK's default settings go by it."""

    def __init__(self, provider: ModelProvider) -> None:
        self._provider = provider

    def get_model(self, model_name: str | None) -> Model:
        return routed_model(self._provider.get_model(model_name))

    async def aclose(self) -> None:
        await self._provider.aclose()

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_provider"), name)


class _RoutedModel:
    """The SDK asks a model for its class and for private methods, so this passes for the model in all else."""

    def __init__(self, model: Model) -> None:
        self._model = model

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._model)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_model"), name)

    async def get_response(self, *arguments: Any, **keywords: Any) -> ModelResponse:
        request = await self._request(arguments, keywords)
        response: ModelResponse = await _call(self._model.get_response, request, arguments, keywords)
        if request:
            await asyncio.to_thread(request.finish, response.response_id, response.output, response.usage)
        return response

    async def stream_response(self, *arguments: Any, **keywords: Any) -> AsyncIterator[Any]:
        request = await self._request(arguments, keywords)
        events = _call(self._model.stream_response, request, arguments, keywords)
        stream = request and _Stream(request)
        try:
            async for event in events:
                if request and event.type in ("response.completed", "response.incomplete"):
                    whole = event.response
                    await asyncio.to_thread(request.finish, whole.id, whole.output, whole.usage)
                for passed in stream.passed(event) if stream else [event]:
                    yield passed
        finally:
            if close := getattr(events, "aclose", None):
                await close()

    async def _request(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Request | None:
        """`None` for an agent that is not routed."""
        call = dict(zip(_POSITIONAL, arguments), **keywords)
        offer = Offer.of(call["tools"])
        if offer is None:
            return None
        request = await asyncio.to_thread(Request, offer, _facts(self._model), call)
        if request.needs_cache_marks:
            request.arguments["model_settings"] = _with_cache_marks(call)
        return request


class _Stream:
    """The real name comes among the arguments, so events are held back while a call of `call_tool` is open."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._held: list[Any] = []
        # By their place in the output, the calls of `call_tool`. One that is still open is `None`.
        self._calls: dict[int, Any] = {}

    def passed(self, event: Any) -> Iterator[Any]:
        self._held.append(event)
        if event.type == "response.output_item.added" and self._request.is_wrapped(event.item):
            self._calls[event.output_index] = None
        elif event.type == "response.output_item.done":
            self._request.take(event.item)
            if event.output_index in self._calls:
                self._calls[event.output_index] = event.item
        # An error and the end of a response belong to no item.
        is_end = not hasattr(event, "output_index") and (event.type == "error" or hasattr(event, "response"))
        if is_end or all(self._calls.values()):
            yield from self._released()

    def _released(self) -> Iterator[Any]:
        held, calls, self._held, self._calls = self._held, self._calls, [], {}
        has_arguments = set()
        for event in held:
            call = calls.get(getattr(event, "output_index", -1))
            if call is None or event.type == "response.output_item.done":
                yield event
            elif event.type == "response.output_item.added":
                names = call.model_dump(include={"name", "namespace"}, exclude_none=True)
                yield event.model_copy(
                    update={"item": event.item.model_copy(update=names | {"arguments": ""})}
                )
            elif event.type == "response.function_call_arguments.done":
                yield event.model_copy(update={"name": call.name, "arguments": call.arguments})
            elif event.output_index not in has_arguments:
                has_arguments.add(event.output_index)
                yield event.model_copy(update={"delta": call.arguments})


def _call(
    method: Callable[..., Any], request: Request | None, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """Each argument goes the way that it came, since a model of the user's may have other names for them."""
    if request is None:
        return method(*arguments, **keywords)
    sent = request.arguments
    return method(
        *(sent[name] for name in _POSITIONAL[: len(arguments)]), **{key: sent[key] for key in keywords}
    )


def _is_litellm(model: Model) -> bool:
    # Importing it takes seconds, and fails without LiteLLM.
    module = sys.modules.get("agents.extensions.models.litellm_model")
    return module is not None and isinstance(model, module.LitellmModel)


def _with_cache_marks(call: dict[str, Any]) -> ModelSettings:
    """Has LiteLLM mark the instructions, which follow the tools, and the end. The application's own marks win."""
    settings: ModelSettings = call["model_settings"]
    start = [{"location": "message", "index": 0}] if call["system_instructions"] else []
    marks = {_LITELLM_MARKS: [*start, {"location": "message", "index": -1}]}
    return dataclasses.replace(settings, extra_args=marks | (settings.extra_args or {}))


def _facts(model: Model) -> ModelFacts:
    name, is_responses = getattr(model, "model", None), isinstance(model, OpenAIResponsesModel)
    # It is not known whether Azure takes `additional_tools`.
    is_azure = isinstance(getattr(model, "_client", None), AsyncAzureOpenAI)
    name = name if isinstance(name, str) else ""
    if _is_litellm(model) and "claude" in name.lower():
        return {"name": name, "api": "messages", "canAddTools": False}
    return {
        "name": name,
        "api": "responses" if is_responses else "chat",
        "canAddTools": is_responses and not is_azure,
    }
