"""toolcue for pydantic-ai agents: `pip install "toolcue[pydantic-ai]"`.

agent = Agent(model, tools=tools, capabilities=[Toolcue(store=".toolcue")])
"""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from anyio import to_thread
from pydantic import ValidationError
from pydantic_ai import FunctionToolset, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ModelRetry, ToolFailed
from pydantic_ai.messages import ModelResponse, ToolCallPart, ToolReturn, ToolReturnPart
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.tools import ToolDefinition
from typing_extensions import Unpack

from . import _pydantic_messages as _messages
from ._adapter_backend import (
    MARK,
    SEARCH_DESCRIPTION,
    SEARCH_SCHEMA,
    SEARCH_TOOL,
    AdapterBackend,
    AdapterOptions,
    Options,
    result_start,
    resume_calls,
    running,
    states_in,
)
from ._native import Session, ToolList
from ._pydantic_model import RoutedModel, facts
from ._pydantic_request import Attempt, agent_name, definitions, is_routed
from ._router import Router

__all__ = ["Toolcue", "ToolcueSearch"]

# In the metadata of the stand-in for a tool that may not run, the answer to its call.
_DENIED = "toolcue_denied"
# For a tool that toolcue allows, and that another capability has taken away.
_GONE = "The tool is not available, and was not run."


class Toolcue(AbstractCapability[Any]):
    """Shows the model a working set of the agent's tools, and records the calls that it makes.

    Args:
        narrow: With `False`, show every allowed tool and only record.
        search_tool: The name of the tool that the model finds more tools with. If the agent has deferred
            tools, pydantic-ai keeps "search_tools" for itself, so name another.
        **options: Those of every adapter, which docs/configure-an-adapter.md lists.
            `allow`, `deny` and `store` may be functions of the run's `deps`.
    """

    def __init__(
        self, *, narrow: bool = True, search_tool: str = SEARCH_TOOL, **options: Unpack[AdapterOptions]
    ) -> None:
        self._backend = AdapterBackend(options, narrow=narrow, search_tool=search_tool)
        self._search_tool = self._backend.search_tool
        self._attempt: Attempt | None = None
        self._offered: ToolList | None = None

    # The base is a dataclass, whose comparison sees none of this one's state.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def router(self) -> Router:
        """The router behind it, whose `tracker` has the history."""
        return self._backend.router

    async def for_run(self, ctx: RunContext[Any]) -> Toolcue:
        """Each run has a request of its own under way."""
        return copy.copy(self)

    def get_toolset(self) -> FunctionToolset[Any] | None:
        """The search tool."""
        if self._search_tool is None:
            return None

        def search(ctx: RunContext[Any], query: object = "", **_: object) -> ToolReturn:
            session = self._calling(ctx)
            text, _names = session.search(query if isinstance(query, str) else result_start(query))
            # Another process may make the next model call, and must list what this search has promised.
            return ToolReturn(text, metadata={MARK: {"agent": agent_name(ctx), "state": session.state}})

        tool = Tool[Any].from_schema(
            search, self._search_tool, SEARCH_DESCRIPTION, SEARCH_SCHEMA, takes_ctx=True
        )
        return FunctionToolset([tool], id="toolcue")

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        """Take denied tools away, so that they cannot run."""
        denied = await to_thread.run_sync(self._deny, ctx, tool_defs)
        return [tool for tool in tool_defs if tool.name not in denied] if denied else tool_defs

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Narrow what the model is shown. A hidden tool still runs if the model names it."""
        model = facts(request_context.model)
        attempt = self._attempt = await to_thread.run_sync(
            lambda: Attempt(self._backend, self._session(ctx), ctx, request_context, model)
        )
        parameters = attempt.parameters(request_context.model_request_parameters)
        return replace(request_context, model_request_parameters=parameters)

    def get_wrapper_model(self, model: Model) -> Model | None:
        """Put the later tools into the messages, and turn a call of `call_tool` into the real one."""
        return RoutedModel(model, self._attempt) if self._attempt else None

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """Stand in for each tool that the model named and that is denied, gone or made up."""
        attempt, manager = self._attempt, ctx.tool_manager
        if attempt is None or manager is None or manager.tools is None:
            return response
        # An unknown name would use up the retries, and its answer would list every tool.
        names = {call.tool_name for call in response.tool_calls} - manager.tools.keys()
        stand_ins = [
            Tool[Any](lambda: None, name=name, metadata={_DENIED: attempt.session.refusal(name) or _GONE})
            for name in names
        ]
        manager.tools.update(await FunctionToolset(stand_ins).get_tools(ctx))
        # Later releases refuse a tool that has left before any hook is asked, which uses up the retries too.
        if names and (withdrawn := getattr(manager, "_withdrawn", None)):
            vars(manager)["_withdrawn_tool_names"] = withdrawn() - names
        return response

    async def before_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: str | dict[str, Any],
    ) -> str | dict[str, Any]:
        """Refuse a denied tool."""
        if refusal := (tool_def.metadata or {}).get(_DENIED):
            raise ToolFailed(refusal)
        return args

    async def on_tool_validate_error(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: str | dict[str, Any],
        error: ValidationError | ModelRetry,
    ) -> dict[str, Any]:
        """Record a call with bad arguments as failed."""
        await self._record(ctx, tool_def, failed=True)
        raise error

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        """Record the call with its outcome."""
        try:
            with running(tool_def.name):
                output = await handler(args)
        except (ApprovalRequired, CallDeferred):
            raise  # It has not happened yet.
        except Exception:
            await self._record(ctx, tool_def, failed=True)
            raise
        await self._record(ctx, tool_def, failed=False)
        return output

    def _session(self, ctx: RunContext[Any]) -> Session:
        # Agents that delegate to each other may share a conversation id.
        key = (ctx.conversation_id or ctx.run_id, agent_name(ctx))
        session = self._backend.session(key, ctx.conversation_id, ctx.deps)
        # The adapter may not have kept the conversation since the last hook.
        if self._offered is not None:
            session.offer(self._offered)
        return session

    def _deny(self, ctx: RunContext[Any], tools: Iterable[ToolDefinition]) -> set[str]:
        self._offered = self._backend.tool_list(definitions(filter(self._is_routed, tools)))
        return set(self._session(ctx).offer(self._offered))

    def _calling(self, ctx: RunContext[Any]) -> Session:
        """The conversation of a tool call, which may have waited for approval while another process had it."""
        session = self._session(ctx)
        states = states_in(_messages.marks(ctx.messages), agent_name(ctx))
        if not session.is_at(next(reversed(states), None)):
            resume_calls(session, _messages.read(ctx.messages, [], ctx.prompt, agent_name(ctx)))
        return session

    def _is_routed(self, tool: ToolDefinition) -> bool:
        return is_routed(tool, self._search_tool)

    async def _record(self, ctx: RunContext[Any], tool: ToolDefinition, *, failed: bool) -> None:
        if self._is_routed(tool):
            await to_thread.run_sync(lambda: self._calling(ctx).record(tool.name, failed))


class ToolcueSearch:
    """A ranker for pydantic-ai's own search: `ToolSearch(strategy=ToolcueSearch(store=...))`.

    It reads history and does not write any. To learn, add `Toolcue(store=..., narrow=False)`.

    Args:
        **options: Those of `Toolcue` but `shadow` and `on_step`. The `toolcue.Limits` are those of each search.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        self._backend = AdapterBackend.for_search(options)

    @property
    def router(self) -> Router:
        """The router behind it, whose `tracker` has the history."""
        return self._backend.router

    async def __call__(
        self, ctx: RunContext[Any], queries: Sequence[str], tools: Sequence[ToolDefinition]
    ) -> list[str]:
        """The names of the best of `tools` for the model's `queries`, given the calls that the run has made."""
        results = [
            part for message in ctx.messages for part in message.parts if isinstance(part, ToolReturnPart)
        ]
        calls = [
            part.tool_name
            for part in results
            if part.outcome == "success" and part.tool_name != ctx.tool_name
        ]

        def rank() -> list[str]:
            session = self._backend.session(None, None, ctx.deps)
            # As separate sentences, each query gets its own best matches.
            return session.rank(self._backend.tool_list(definitions(tools)), ". ".join(queries), calls).names

        return await to_thread.run_sync(rank)
