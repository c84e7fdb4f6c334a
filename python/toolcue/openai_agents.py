"""toolcue for the OpenAI Agents SDK: `pip install "toolcue[openai-agents]"`.

result = await ToolcueRunner(store=".toolcue").run(agent, "summarise my unread mail")
"""

from __future__ import annotations

import asyncio
import copy
import dataclasses
import functools
import inspect
import json
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from agents import (
    Agent,
    AgentBase,
    FunctionTool,
    FunctionToolResult,
    Model,
    RunConfig,
    RunContextWrapper,
    Runner,
    RunResult,
    RunResultStreaming,
    RunState,
    Tool,
    ToolsToFinalOutputFunction,
    ToolsToFinalOutputResult,
    TResponseInputItem,
)
from agents.run_config import ToolErrorFormatterArgs
from typing_extensions import Unpack

from . import _agents_items as _items
from ._adapter_backend import (
    SEARCH_DESCRIPTION,
    SEARCH_SCHEMA,
    SEARCH_TOOL,
    AdapterBackend,
    AdapterOptions,
    result_start,
    resume_calls,
)
from ._agents_model import RoutedProvider, routed_model
from ._agents_others import filtering
from ._agents_outcomes import is_inside_call, watch_server, watched
from ._agents_request import Offer
from ._agents_stored import StoredConversations
from ._agents_tools import definition, name_of
from ._native import Session
from ._router import Router

__all__ = ["ToolcueRunner"]

_AgentT = TypeVar("_AgentT", bound=Agent[Any])
_Input = str | list[TResponseInputItem] | RunState[Any]


@dataclasses.dataclass(eq=False)
class _Run:
    """What an agent cannot learn from its run context."""

    conversation_id: str | None = None
    # On resuming, the calls that wait for approval.
    pending: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    # The conversation's id, if the run has no session or id of its own.
    key: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)
    current: Session | None = None
    # Each run is a turn of its conversation.
    turn: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)


_current_run: ContextVar[_Run | None] = ContextVar("toolcue_run", default=None)


class ToolcueRunner:
    """Takes the place of `agents.Runner`: shows the model a working set of tools, and records its calls.

    Runs with the same `session` or `conversation_id` are one conversation.

    Args:
        narrow: With `False`, show every allowed tool and only record.
        search_tool: The name of the tool that the model finds more tools with.
        **options: Those of every adapter, which docs/configure-an-adapter.md lists.
            `allow`, `deny` and `store` may be functions of the run's `context`.
    """

    def __init__(
        self, *, narrow: bool = True, search_tool: str = SEARCH_TOOL, **options: Unpack[AdapterOptions]
    ) -> None:
        self._backend = AdapterBackend(options, narrow=narrow, search_tool=search_tool)
        self._search_tool = self._backend.search_tool
        self._stored = StoredConversations()
        self._classes: dict[type, type] = {}
        self._runs: weakref.WeakKeyDictionary[RunContextWrapper[Any], _Run] = weakref.WeakKeyDictionary()

    @property
    def router(self) -> Router:
        """The router behind it, whose `tracker` has the history."""
        return self._backend.router

    async def run(self, starting_agent: Agent[Any], input: _Input, **arguments: Any) -> RunResult:
        """`Runner.run`, with the same arguments."""
        with self._running(input, arguments):
            return await Runner.run(self.wrap(starting_agent), input, **arguments)

    def run_sync(self, starting_agent: Agent[Any], input: _Input, **arguments: Any) -> RunResult:
        """`Runner.run_sync`, with the same arguments."""
        with self._running(input, arguments):
            return Runner.run_sync(self.wrap(starting_agent), input, **arguments)

    def run_streamed(self, starting_agent: Agent[Any], input: _Input, **arguments: Any) -> RunResultStreaming:
        """`Runner.run_streamed`, with the same arguments."""
        with self._running(input, arguments):
            return Runner.run_streamed(self.wrap(starting_agent), input, **arguments)

    def wrap(self, agent: _AgentT) -> _AgentT:
        """A copy of `agent` whose tools are routed. A run does this to its starting agent.

        Do it yourself for the target of a handoff, an agent that is a tool, and the one that you give
        `RunState.from_json`. An agent that is not wrapped is shown all of its tools that the filters allow.
        """
        if self._is_wrapped(agent):
            return agent
        base: Any = type(agent)
        if base not in self._classes:

            async def get_all_tools(agent: Agent[Any], run_context: RunContextWrapper[Any]) -> list[Tool]:
                tools = await base.get_all_tools(agent, run_context)
                run = self._run_of(run_context)
                return await asyncio.to_thread(self._offered, agent, run_context, run, tools)

            def as_tool(agent: Agent[Any], *arguments: Any, **keywords: Any) -> Any:
                # Without a config of its own, it inherits that of its parent's run.
                if keywords.get("run_config") is not None:
                    keywords["run_config"] = self._config(keywords["run_config"])
                return base.as_tool(agent, *arguments, **keywords)

            methods = {"get_all_tools": get_all_tools, "as_tool": as_tool}
            self._classes.setdefault(base, type(base.__name__, (base,), methods))
        routed = copy.copy(agent)
        routed.__class__ = self._classes[base]
        if isinstance(agent.model, Model):
            routed.model = routed_model(agent.model)
        behavior = agent.tool_use_behavior
        if self._search_tool is not None and (behavior == "stop_on_first_tool" or callable(behavior)):
            routed.tool_use_behavior = _past_searches(behavior, self._search_tool)
        return routed

    def _is_wrapped(self, agent: object) -> bool:
        return type(agent) in list(self._classes.values())

    @contextmanager
    def _running(self, input: _Input, arguments: dict[str, Any]) -> Iterator[None]:
        session = arguments.get("session")
        run = _Run(arguments.get("conversation_id") or getattr(session, "session_id", None))
        context = arguments.get("context")
        if isinstance(input, RunState):
            context = input._context if context is None else context
            run.pending = [_items.plain(item.raw_item) for item in input.get_interruptions()]
        arguments["run_config"] = self._config(arguments.get("run_config"))
        token = _current_run.set(run)
        context = context.context if isinstance(context, RunContextWrapper) else context
        try:
            with filtering(functools.partial(self._allowed, context)):
                yield
        finally:
            _current_run.reset(token)

    async def _allowed(
        self, context: object, agent: AgentBase[Any], own: RunContextWrapper[Any], tools: list[Tool]
    ) -> list[Tool]:
        """For an agent that is not wrapped. `context` is the run's, since a tool may start an agent without it."""
        if self._is_wrapped(agent):
            return tools
        # The refusals of the agent before it would tell of tools that this one lacks.
        if run := self._runs.get(own):
            run.current = None

        def passes(session: Session, tool: Tool) -> bool:
            # Another runner's tools have been here already, before it added its search.
            if not isinstance(tool, FunctionTool) or Offer.of([tool]):
                return True
            return session.passes_filters(name_of(tool), self._backend.tool(definition(tool)))

        def allowed() -> list[Tool]:
            session = self._backend.session(None, None, context)
            return [tool for tool in tools if passes(session, tool)]

        return await asyncio.to_thread(allowed)

    def _run_of(self, context: RunContextWrapper[Any]) -> _Run:
        # An agent that is used as a tool has a run of its own, inside its parent's.
        run, earlier = None if is_inside_call() else _current_run.get(), self._runs.get(context)
        if run is not None and earlier is not None:
            run.key = earlier.key
        run = self._runs[context] = run or earlier or _Run()
        return run

    def _config(self, given: RunConfig | dict[str, Any] | None) -> RunConfig:
        """Routes the models. By default the SDK also ends the run when the model names a tool that is denied."""
        config = copy.copy(given) if isinstance(given, RunConfig) else RunConfig(**(given or {}))
        own_formatter = config.tool_error_formatter

        async def explain(error: ToolErrorFormatterArgs[Any]) -> str | None:
            message = own_formatter(error) if own_formatter else None
            text = await message if inspect.isawaitable(message) else message
            run = self._runs.get(error.run_context)
            if text is None and error.kind == "tool_not_found" and run and run.current:
                return await asyncio.to_thread(run.current.refusal, error.tool_name.replace(".", "__"))
            return text

        config.tool_not_found_behavior, config.tool_error_formatter = "return_error_to_model", explain
        config.model_provider = RoutedProvider(config.model_provider)
        if isinstance(config.model, Model):
            config.model = routed_model(config.model)
        return config

    def _offered(
        self, agent: Agent[Any], context: RunContextWrapper[Any], run: _Run, all_tools: list[Tool]
    ) -> list[Tool]:
        """The SDK gets every allowed tool, so that it can run any. Its model is then sent only some."""
        for server in agent.mcp_servers:
            watch_server(server)
        tools = {name_of(tool): tool for tool in all_tools if isinstance(tool, FunctionTool)}
        key = (run.conversation_id or run.key, agent.name)
        session = run.current = self._backend.session(key, run.conversation_id, context.context)
        offered = self._backend.tool_list(map(definition, tools.values()))
        denied = set(session.offer(offered))
        # Without input there is no call to come: a saved state is looking its tools up.
        if run.pending and context.turn_input:
            so_far = _items.read([*context.turn_input, *run.pending])
            resume_calls(session, so_far.facts(None, agent.name, run.turn), offered)
            run.pending = []
        allowed = {name: _recorded(tool, session) for name, tool in tools.items() if name not in denied}
        own = [_search_tool(self._search_tool, session, agent.name)] if self._search_tool else []
        offer = Offer(self._backend, self._stored, session, offered, agent.name, run.turn, all_tools)
        for tool in (*own, *allowed.values()):
            offer.attach(tool)
        return [*(tool for tool in all_tools if not isinstance(tool, FunctionTool)), *own, *allowed.values()]


def _past_searches(behavior: Any, search_tool: str) -> ToolsToFinalOutputFunction:
    """A `tool_use_behavior` that never takes the answer of the search tool for the run's output."""

    def decide(context: RunContextWrapper[Any], results: list[FunctionToolResult]) -> Any:
        results = [result for result in results if name_of(result.tool) != search_tool]
        if not results:
            return ToolsToFinalOutputResult(is_final_output=False)
        if callable(behavior):
            return behavior(context, results)
        return ToolsToFinalOutputResult(is_final_output=True, final_output=results[0].output)

    return decide


def _search_tool(name: str, session: Session, agent: str) -> FunctionTool:
    async def search(context: Any, arguments: str) -> str:
        try:
            query = str(json.loads(arguments)["query"])
        except (ValueError, KeyError, TypeError, RecursionError):
            query = arguments
        text, _ = await asyncio.to_thread(session.search, query)
        # Another process may make the next model call, and must list what this search has promised.
        _items.mark(filter(None, [context.tool_call]), {"agent": agent, "state": session.state})
        return text

    return FunctionTool(name, SEARCH_DESCRIPTION, SEARCH_SCHEMA, search)


def _recorded(tool: FunctionTool, session: Session) -> FunctionTool:
    async def record(failed: bool, output: object) -> None:
        await asyncio.to_thread(session.record, name_of(tool), failed, result_start(output))

    return watched(tool, record)
