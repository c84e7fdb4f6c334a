"""toolcue for pydantic-ai agents: `pip install "toolcue[pydantic-ai]"`.

agent = Agent(model, tools=tools, capabilities=[Toolcue(store=".toolcue", working_set="list")])
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from anyio import to_thread
from pydantic import ValidationError
from pydantic_ai import FunctionToolset, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ModelRetry, ToolFailed
from pydantic_ai.messages import (
    ModelResponse,
    RetryPromptPart,
    SystemPromptPart,
    ToolAvailabilityDeltaPart,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.tools import ToolDefinition
from typing_extensions import Unpack

from ._adapter_backend import (
    MARK,
    SEARCH_DESCRIPTION,
    SEARCH_SCHEMA,
    SEARCH_TOOL,
    AdapterBackend,
    AdapterOptions,
    Definition,
    Facts,
    Message,
    Options,
    reply,
    result,
    resume_calls,
    running,
    states_in,
)
from ._native import Session
from ._router import Router

__all__ = ["Toolcue", "ToolcueSearch"]

# In the metadata of the stand-in for a denied tool, the answer to its call.
_DENIED = "toolcue_denied"


class Toolcue(AbstractCapability[Any]):
    """Shows the model a shortlist of the agent's tools at each step, and records the calls that it makes.

    Args:
        narrow: With `False`, show every allowed tool and only record.
        search_tool: The name of the tool that the model finds more tools with. If the agent has deferred
            tools, pydantic-ai keeps "search_tools" for itself, so name another.
        **options: Those of every adapter, which docs/frameworks.md lists. Start with `working_set="list"`,
            which keeps the prompt cache. `allow`, `deny` and `store` may be functions of the run's `deps`.
    """

    def __init__(
        self, *, narrow: bool = True, search_tool: str = SEARCH_TOOL, **options: Unpack[AdapterOptions]
    ) -> None:
        self._backend = AdapterBackend(options, narrow=narrow, search_tool=search_tool)
        self._search_tool = self._backend.search_tool

    # The base is a dataclass, whose comparison sees none of this one's state.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def router(self) -> Router:
        """The router behind it, whose `tracker` has the history."""
        return self._backend.router

    def get_toolset(self) -> FunctionToolset[Any] | None:
        """The search tool."""
        if self._search_tool is None:
            return None

        def search(ctx: RunContext[Any], query: object = "", **_: object) -> ToolReturn:
            session = self._calling(ctx)
            text, _names = session.search(str(query))
            # Another process may make the next model call, and must list what this search has promised.
            return ToolReturn(text, metadata={MARK: {"agent": _agent_name(ctx), "state": session.state}})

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

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Narrow what the model is shown. A hidden tool still runs if the model names it."""
        narrowed, new = await to_thread.run_sync(self._narrow, ctx, request_context)
        if new:
            ctx.enqueue(ToolAvailabilityDeltaPart(tools_added=new))
        parameters = replace(request_context.model_request_parameters, function_tools=narrowed)
        return replace(request_context, model_request_parameters=parameters)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """Keep the step's state in the response, and stand in for each denied tool that the model named."""
        session, known = self._session(ctx), ctx.tool_manager.tools if ctx.tool_manager else None
        mark = {"agent": _agent_name(ctx), "state": session.state}
        response.metadata = {**(response.metadata or {}), MARK: mark}
        # An unknown name would use up the retries.
        if known is not None and (named := {call.tool_name for call in response.tool_calls} - known.keys()):
            denied = [name for name in named if name in session.tools and not session.passes_filters(name)]
            stand_ins = [
                Tool[Any](lambda: None, name=name, metadata={_DENIED: session.refusal(name)})
                for name in denied
            ]
            known.update(await FunctionToolset(stand_ins).get_tools(ctx))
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
        key = (ctx.conversation_id or ctx.run_id, _agent_name(ctx))
        return self._backend.session(repr(key), ctx.conversation_id, ctx.deps)

    def _deny(self, ctx: RunContext[Any], tools: Iterable[ToolDefinition]) -> set[str]:
        offered = self._backend.tool_list(_definitions(filter(self._is_routed, tools)))
        return set(self._session(ctx).offer(offered))

    def _narrow(
        self, ctx: RunContext[Any], request: ModelRequestContext
    ) -> tuple[list[ToolDefinition], list[str]]:
        """The tools to send, and the names of those that are new under inline delivery."""
        parameters, session = request.model_request_parameters, self._session(ctx)
        tools = {tool.name: tool for tool in parameters.function_tools if self._is_routed(tool)}
        others = [tool for tool in parameters.function_tools if tool.name not in tools]
        choice = (request.model_settings or {}).get("tool_choice")
        instructions = [part.content for part in parameters.instruction_parts or ()]
        names, new = self._backend.step(
            session,
            # Other capabilities may have changed the tools. The denied ones stay on offer, to be refused by name.
            self._backend.tool_list(_definitions(tools.values()), session.tools),
            _history(ctx, instructions)
            | {
                "passed": [name for name, tool in tools.items() if tool.defer_loading],
                "required": list(
                    choice if isinstance(choice, list) else getattr(choice, "function_tools", ())
                ),
                "otherTools": len(others) + len(parameters.output_tools) + len(parameters.native_tools),
                "canReveal": self._backend.native.is_inline and request.model.tool_addition_mode is not None,
            },
        )
        return [*others, *(tools[name] for name in names if name in tools)], [
            name for name in new if name in tools
        ]

    def _calling(self, ctx: RunContext[Any]) -> Session:
        """The conversation of a tool call, which may have waited for approval while another process had it."""
        session = self._session(ctx)
        if not session.is_at(next(reversed(_states(ctx)), None)):
            resume_calls(session, _history(ctx, []))
        return session

    def _is_routed(self, tool: ToolDefinition) -> bool:
        """Not the search tool, one of the framework's own, or the stand-in for a provider's built-in."""
        return tool.name != self._search_tool and tool.tool_kind is None and tool.unless_native is None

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
            return session.rank(self._backend.tool_list(_definitions(tools)), ". ".join(queries), calls).names

        return await to_thread.run_sync(rank)


def _definitions(tools: Iterable[ToolDefinition]) -> list[Definition]:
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


def _agent_name(ctx: RunContext[Any]) -> str | None:
    return ctx.agent.name if ctx.agent else None


def _states(ctx: RunContext[Any]) -> list[str]:
    """Those of this agent's responses and searches."""
    holders = (holder for message in ctx.messages for holder in (message, *message.parts))
    metadata = (getattr(holder, "metadata", None) for holder in holders)
    return states_in((each.get(MARK) for each in metadata if isinstance(each, dict)), _agent_name(ctx))


def _history(ctx: RunContext[Any], instructions: list[str]) -> Facts:
    messages: list[Message] = [{"role": "system", "content": text} for text in instructions]
    turn = None
    for message in ctx.messages:
        if isinstance(message, ModelResponse):
            calls = [(call.tool_call_id, call.tool_name) for call in message.tool_calls]
            messages.append(reply(message.text or "", calls))
            continue
        has_results = any(isinstance(part, ToolReturnPart) for part in message.parts)
        for part in message.parts:
            if isinstance(part, ToolReturnPart):
                messages.append(result(part.tool_call_id, part.content, failed=part.outcome != "success"))
            elif isinstance(part, RetryPromptPart):
                messages.append(result(part.tool_call_id, part.content, failed=True))
            elif isinstance(part, SystemPromptPart):
                messages.append({"role": "system", "content": part.content})
            # A tool's extra content also arrives as a prompt, beside its result.
            elif isinstance(part, UserPromptPart) and (not has_results or part.content == ctx.prompt):
                messages.append({"role": "user", "content": _text(part)})
                turn = str(part.timestamp)
    return {"messages": messages, "turn": turn, "states": _states(ctx)}


def _text(prompt: UserPromptPart) -> str:
    items = [prompt.content] if isinstance(prompt.content, str) else prompt.content
    texts = [item if isinstance(item, str) else getattr(item, "content", None) for item in items]
    return "\n".join(text for text in texts if isinstance(text, str))
