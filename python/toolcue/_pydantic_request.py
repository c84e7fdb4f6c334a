"""One attempt at a model request in pydantic-ai: the step that it takes, and the tools that it sends."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from . import _pydantic_messages as _messages
from ._adapter_backend import CALL_TOOL, AdapterBackend, Definition, Message, ModelFacts, states_in
from ._native import Session

# In a response's mark, the `strict` of the tools that its step sent first. A tool that has gone must keep it.
_STRICT = "strict"


class Attempt:
    """Making one takes the step."""

    def __init__(
        self,
        backend: AdapterBackend,
        session: Session,
        ctx: RunContext[Any],
        request: ModelRequestContext,
        model: ModelFacts,
    ) -> None:
        self.session, self._backend, self._model = session, backend, model
        self._agent, self._prompt = agent_name(ctx), ctx.prompt
        self._given, self._settings = request.model_request_parameters, request.model_settings or {}
        self._take_step(request.messages)
        # Any other tool that the request comes to have was added by a later hook.
        self._seen = {tool.name for tool in (*self._given.function_tools, *self._tools)}

    @property
    def has_call_tool(self) -> bool:
        return any(tool["name"] == CALL_TOOL for tool in self.step["ownTools"])

    def messages(self, messages: Sequence[ModelMessage]) -> list[ModelMessage]:
        """The messages to send."""
        # pydantic-ai compacts the history after its hooks have run.
        if states_in(_messages.marks(messages), self._agent) != self._states:
            self._take_step(messages)
        deferred = {tool.name for tool in self._given.function_tools if tool.defer_loading}
        is_routing = bool(self.step["ownTools"])
        return _messages.for_model(
            messages, self._agent, self.step["additions"], lambda name: name in deferred or not is_routing
        )

    def parameters(self, parameters: ModelRequestParameters) -> ModelRequestParameters:
        """These parameters, with the step's tools. An added tool is deferred, and revealed where it was added."""
        later = (tool for tool in parameters.function_tools if tool.name not in self._seen)
        return replace(
            parameters,
            function_tools=[*self._tools, *later],
            revealed_tool_names=parameters.revealed_tool_names | self._added,
            introduced_tool_names=parameters.introduced_tool_names - self._routed,
            # Without this, Claude's prompt would gain a preamble with the first deferred tool.
            may_add_deferred_tools=parameters.may_add_deferred_tools or self._adds_by_reference,
        )

    def _take_step(self, messages: Sequence[ModelMessage]) -> None:
        given, search_tool = self._given, self._backend.search_tool
        tools = {tool.name: tool for tool in given.function_tools if is_routed(tool, search_tool)}
        others = [
            tool for tool in given.function_tools if tool.name not in tools and tool.name != search_tool
        ]
        choice = self._settings.get("tool_choice")
        instructions = [part.content for part in given.instruction_parts or ()]
        facts = _messages.read(messages, instructions, self._prompt, self._agent)
        facts |= {
            "passed": [name for name, tool in tools.items() if tool.defer_loading],
            "required": list(choice if isinstance(choice, list) else getattr(choice, "function_tools", ())),
            "otherTools": len(others) + len(given.output_tools) + len(given.native_tools),
            "model": self._model,
        }
        # Other capabilities may have changed the tools. The denied ones stay on offer, to be refused by name.
        offered = self._backend.tool_list(definitions(tools.values()), self.session.tools)
        step = self.step = self._backend.step(self.session, offered, facts)

        own_marks = (mark for mark in _messages.marks(messages) if mark.get("agent") == self._agent)
        known = {name: value for mark in own_marks for name, value in mark.get(_STRICT, {}).items()}
        strict = {name: tool.strict for name, tool in tools.items()} | known

        def stand_in(definition: Message, *, is_deferred: bool = False) -> ToolDefinition:
            return replace(
                tools.get(definition["name"]) or ToolDefinition(name=definition["name"]),
                description=definition["description"] or None,
                parameters_json_schema=definition["inputSchema"],
                strict=strict.get(definition["name"]),
                defer_loading=is_deferred,
            )

        kept = step["kept"]
        names = [name for name in step["send"] if name in kept or name in tools]
        listed = [stand_in(kept[name]) if name in kept else tools[name] for name in names]
        later = (tool for each in step["additions"] for tool in each["tools"] if tool["name"] not in names)
        added = [stand_in(tool, is_deferred=True) for tool in later]
        self._tools = [*others, *map(stand_in, step["ownTools"]), *listed, *added]
        self._states, self._routed, self._added = facts["states"], set(tools), {tool.name for tool in added}
        self._adds_by_reference = (
            self._model["canAddTools"] and bool(step["ownTools"]) and not self.has_call_tool
        )
        new = {
            tool.name: tool.strict
            for tool in self._tools
            if tool.strict is not None and tool.name not in known
        }
        self.mark = {"agent": self._agent, "state": step["state"], **({_STRICT: new} if new else {})}


def agent_name(ctx: RunContext[Any]) -> str | None:
    return ctx.agent.name if ctx.agent else None


def is_routed(tool: ToolDefinition, search_tool: str | None) -> bool:
    """Not the search tool, one of the framework's own, or the stand-in for a provider's built-in."""
    return tool.name != search_tool and tool.tool_kind is None and tool.unless_native is None


def definitions(tools: Iterable[ToolDefinition]) -> list[Definition]:
    return [
        (
            tool.name,
            tool.description,
            tool.parameters_json_schema,
            tool.annotations and tool.annotations.read_only,
            tool.toolset_id,
        )
        for tool in tools
    ]
