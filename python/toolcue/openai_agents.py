"""toolcue for the OpenAI Agents SDK: `pip install "toolcue[openai-agents]"`.

result = await ToolcueRunner(store=".toolcue", working_set="list").run(agent, "summarise my unread mail")
"""

from __future__ import annotations

import asyncio
import copy
import dataclasses
import inspect
import json
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from agents import (
    Agent,
    FunctionTool,
    FunctionToolResult,
    ModelResponse,
    ProgrammaticToolCallingTool,
    RunConfig,
    RunContextWrapper,
    Runner,
    RunResult,
    RunResultStreaming,
    RunState,
    Tool,
    ToolSearchTool,
    ToolsToFinalOutputFunction,
    ToolsToFinalOutputResult,
    TResponseInputItem,
    UserError,
)
from agents.run_config import ToolErrorFormatterArgs
from agents.tool import (
    get_function_tool_origin,
    validate_responses_programmatic_tool_calling_configuration,
    validate_responses_tool_search_configuration,
)
from typing_extensions import Unpack

from . import _agents_replies as _replies
from ._adapter_backend import (
    SEARCH_DESCRIPTION,
    SEARCH_SCHEMA,
    SEARCH_TOOL,
    AdapterBackend,
    AdapterOptions,
    Definition,
    result_start,
    resume_calls,
)
from ._agents_outcomes import is_inside_call, watch_server, watched
from ._errors import SettingError
from ._native import Session
from ._router import Router

__all__ = ["ToolcueRunner"]

_AgentT = TypeVar("_AgentT", bound=Agent[Any])
_Input = str | list[TResponseInputItem] | RunState[Any]


@dataclasses.dataclass(eq=False)
class _Run:
    """What an agent cannot learn from its run context."""

    conversation_id: str | None = None
    # On resuming, the tools that wait for approval.
    pending: list[str] = dataclasses.field(default_factory=list)
    # What the models have replied in this run, which its input lacks.
    items: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    # By agent, the instructions that a function has written for the coming model call.
    instructions: dict[str, str | None] = dataclasses.field(default_factory=dict)
    # That of the run's config, which overrides each agent's.
    tool_choice: object = None
    # The conversation's id, if the run has no session or id of its own.
    key: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)
    current: Session | None = None
    # Each run is a turn of its conversation.
    turn: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)


_current_run: ContextVar[_Run | None] = ContextVar("toolcue_run", default=None)


class ToolcueRunner:
    """Takes the place of `agents.Runner`: shows the model a shortlist at each step, and records its calls.

    Runs with the same `session` or `conversation_id` are one conversation.

    Args:
        narrow: With `False`, show every allowed tool and only record.
        search_tool: The name of the tool that the model finds more tools with.
        **options: Those of every adapter, which docs/frameworks.md lists. Start with `working_set="list"`,
            which keeps the prompt cache. `allow`, `deny` and `store` may be functions of the run's `context`.
    """

    def __init__(
        self, *, narrow: bool = True, search_tool: str = SEARCH_TOOL, **options: Unpack[AdapterOptions]
    ) -> None:
        self._backend = AdapterBackend(options, narrow=narrow, search_tool=search_tool)
        if self._backend.native.is_inline:
            raise SettingError(
                "working_set: in the OpenAI Agents SDK only OpenAI's own search reveals a tool; use list"
            )
        self._search_tool = self._backend.search_tool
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

        Do it yourself for the target of a handoff, and for the agent that you give `RunState.from_json`.
        """
        if self._is_wrapped(agent):
            return agent
        base: Any = type(agent)
        if base not in self._classes:

            async def get_all_tools(agent: Agent[Any], run_context: RunContextWrapper[Any]) -> list[Tool]:
                tools = await base.get_all_tools(agent, run_context)
                run = self._run_of(run_context)
                # The SDK asks for these only after the tools. The user's function still runs once a step.
                if callable(agent.instructions) and run_context.turn_input:
                    run.instructions[agent.name] = await base.get_system_prompt(agent, run_context)
                return await asyncio.to_thread(self._narrowed, agent, run_context, run, tools)

            async def get_system_prompt(agent: Agent[Any], run_context: RunContextWrapper[Any]) -> Any:
                written = self._run_of(run_context).instructions
                if agent.name in written:
                    return written.pop(agent.name)
                return await base.get_system_prompt(agent, run_context)

            methods = {"get_all_tools": get_all_tools, "get_system_prompt": get_system_prompt}
            self._classes.setdefault(base, type(base.__name__, (base,), methods))
        routed = copy.copy(agent)
        routed.__class__ = self._classes[base]
        routed.hooks = _replies.with_reply_hook(agent.hooks, self._note_reply)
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
        if isinstance(input, RunState):
            waiting = input.get_interruptions()
            run.pending = [item.tool_name for item in waiting if item.tool_name]
            run.items = [_replies.plain(item.raw_item) for item in waiting]
        config = arguments["run_config"] = _forgiving(arguments.get("run_config"), run)
        run.tool_choice = getattr(config.model_settings, "tool_choice", None)
        token = _current_run.set(run)
        try:
            yield
        finally:
            _current_run.reset(token)

    def _run_of(self, context: RunContextWrapper[Any]) -> _Run:
        # An agent that is used as a tool has a run of its own, inside its parent's.
        run, earlier = None if is_inside_call() else _current_run.get(), self._runs.get(context)
        if run is not None and earlier is not None:
            run.key = earlier.key
        # Such a run inherits its parent's config.
        inherited = getattr(_current_run.get(), "tool_choice", None)
        run = self._runs[context] = run or earlier or _Run(tool_choice=inherited)
        return run

    def _note_reply(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        run = self._run_of(context)
        if run.current is not None:
            _replies.mark(response.output, agent.name, run.current.state)
        run.items += map(_replies.plain, response.output)

    def _narrowed(
        self, agent: Agent[Any], context: RunContextWrapper[Any], run: _Run, all_tools: list[Tool]
    ) -> list[Tool]:
        for server in agent.mcp_servers:
            watch_server(server)
        tools = {_name(tool): tool for tool in all_tools if isinstance(tool, FunctionTool)}
        shown: list[Tool] = [tool for tool in all_tools if not isinstance(tool, FunctionTool)]
        key = repr((run.conversation_id or run.key, agent.name))
        session = run.current = self._backend.session(key, run.conversation_id, context.context)
        offered = self._backend.tool_list([_definition(name, tool) for name, tool in tools.items()])
        if self._search_tool is not None:
            shown.append(_search_tool(self._search_tool, session, agent.name))
        # Without input there is no model call to come: a saved state is looking its tools up.
        if not context.turn_input:
            denied = set(session.offer(offered))
            names = [name for name in tools if name not in denied]
        else:
            instructions = (
                run.instructions.get(agent.name) if callable(agent.instructions) else agent.instructions
            )
            so_far = _replies.read(instructions, [*context.turn_input, *run.items], agent.name, run.turn)
            if run.pending:
                resume_calls(session, so_far, offered)
            choice = run.tool_choice or agent.model_settings.tool_choice
            required = [name for name, tool in tools.items() if tool.name in (choice, *run.pending)]
            if choice == "programmatic_tool_calling":
                # The program that the model has to write needs a tool to call.
                denied = set(session.offer(offered))
                eligible = [
                    name for name, tool in tools.items() if "programmatic" in (tool.allowed_callers or ())
                ]
                required += [name for name in eligible if name not in denied][:1]
            passed = [name for name, tool in tools.items() if tool.defer_loading]
            so_far |= {"passed": passed, "required": required, "otherTools": len(shown) + len(agent.handoffs)}
            names, _ = self._backend.step(session, offered, so_far)
        shown += [_recorded(tools[name], session) for name in names]
        # A stored prompt may bring tools of its own.
        return shown if agent.prompt else _without_idle_hosted_tools(shown, all_tools)


def _without_idle_hosted_tools(shown: list[Tool], all_tools: list[Tool]) -> list[Tool]:
    """The SDK refuses a tool that searches or calls others, if narrowing has left it none to work on."""
    for kind, validate in (
        (ToolSearchTool, validate_responses_tool_search_configuration),
        (ProgrammaticToolCallingTool, validate_responses_programmatic_tool_calling_configuration),
    ):
        is_present = any(isinstance(tool, kind) for tool in shown)
        # A fault in the agent's own list is left for the SDK to report.
        if is_present and not _passes(validate, shown) and _passes(validate, all_tools):
            shown = [tool for tool in shown if not isinstance(tool, kind)]
    return shown


def _passes(validate: Callable[[list[Tool]], None], tools: list[Tool]) -> bool:
    try:
        validate(tools)
    except UserError:
        return False
    return True


def _forgiving(config: RunConfig | dict[str, Any] | None, run: _Run) -> RunConfig:
    """By default the SDK ends the run when the model names a tool that it was not shown."""
    config = config if isinstance(config, RunConfig) else RunConfig(**(config or {}))
    own_formatter = config.tool_error_formatter

    async def explain(error: ToolErrorFormatterArgs[Any]) -> str | None:
        session, name = run.current, error.tool_name.replace(".", "__")
        if (
            error.kind == "tool_not_found"
            and session
            and await asyncio.to_thread(session.refusal, name) is None
        ):
            return await asyncio.to_thread(session.answer_unlisted, name)
        message = own_formatter(error) if own_formatter else None
        return await message if inspect.isawaitable(message) else message

    config = copy.copy(config)
    config.tool_not_found_behavior, config.tool_error_formatter = "return_error_to_model", explain
    return config


def _past_searches(behavior: Any, search_tool: str) -> ToolsToFinalOutputFunction:
    """A `tool_use_behavior` that never takes the answer of the search tool for the run's output."""

    def decide(context: RunContextWrapper[Any], results: list[FunctionToolResult]) -> Any:
        results = [result for result in results if _name(result.tool) != search_tool]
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
        except (ValueError, KeyError, TypeError):
            query = arguments
        text, _ = await asyncio.to_thread(session.search, query)
        # Another process may make the next model call, and must list what this search has promised.
        _replies.mark(filter(None, [context.tool_call]), agent, session.state)
        return text

    return FunctionTool(name, SEARCH_DESCRIPTION, SEARCH_SCHEMA, search)


def _recorded(tool: FunctionTool, session: Session) -> FunctionTool:
    async def record(failed: bool, output: object) -> None:
        await asyncio.to_thread(session.record, _name(tool), failed, result_start(output))

    return watched(tool, record)


def _name(tool: FunctionTool) -> str:
    """A namespace counts as a server."""
    return tool.name if tool.qualified_name == tool.name else tool.qualified_name.replace(".", "__")


def _definition(name: str, tool: FunctionTool) -> Definition:
    read_only = getattr(tool.mcp_annotations, "read_only_hint", None)
    server = getattr(get_function_tool_origin(tool), "mcp_server_name", None)
    return name, tool.description, tool.params_json_schema, read_only, server
