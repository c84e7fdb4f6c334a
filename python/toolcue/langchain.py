"""toolcue for LangChain and LangGraph agents: `pip install "toolcue[langchain]"`.

agent = create_agent(model, tools, middleware=[ToolcueMiddleware(store=".toolcue")])
"""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Annotated, Any, NamedTuple

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.tool_search import SearchHit
from langchain.agents.middleware.types import PrivateStateAttr, ToolCallRequest
from langchain.tools import ToolRuntime
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.tools import tool as as_tool
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.prebuilt import ToolNode
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Command
from typing_extensions import NotRequired, Unpack

from . import _langchain_messages as _messages
from . import _langchain_model as _model
from ._adapter_backend import (
    MARK,
    SEARCH_DESCRIPTION,
    SEARCH_TOOL,
    AdapterBackend,
    AdapterOptions,
    Options,
    record_usage,
    resume_calls,
    running,
)
from ._langchain_calls import unwrap
from ._langchain_tools import (
    LANGCHAIN_SEARCH,
    OWN_SEARCH,
    AnyTool,
    ToolReader,
    is_own_search,
    is_routed,
    stand_in,
)
from ._native import Session
from ._router import Router

__all__ = ["ToolcueMiddleware", "ToolcueRetriever"]

_Result = ToolMessage | Command[Any]

# LangGraph's answer to an unknown name goes on to list every tool, denied ones too.
_UNKNOWN_TOOL = " is not a valid tool, try one of ["

# While a tool runs, the conversation that called it.
_calling: ContextVar[Session] = ContextVar("toolcue_calling")


class _State(AgentState[Any]):
    # A thread id would not do: a run may have none, and a subagent shares its parent's.
    toolcue_conversation: NotRequired[Annotated[str, PrivateStateAttr]]


class _ModelCall(NamedTuple):
    """What the model gets, and the mark for its reply."""

    model: BaseChatModel
    tools: list[AnyTool]
    messages: list[Any]
    mark: dict[str, Any]
    session: Session
    has_call_tool: bool

    def finish(self, replies: Iterable[BaseMessage]) -> None:
        for reply in replies:
            if isinstance(reply, AIMessage):
                # Later middleware may have put in another model, which has not done this.
                if self.has_call_tool:
                    unwrap(reply)
                reply.response_metadata = {**reply.response_metadata, MARK: self.mark}
                record_usage(self.session, *_messages.usage(reply))


class ToolcueMiddleware(AgentMiddleware[_State, Any, Any]):
    """Shows the model a working set of the agent's tools, and records the calls that it makes.

    List it after any middleware that adds tools or changes the model. For a graph of your own, use `bind_tools` and `tool_node`.

    Args:
        narrow: With `False`, show every allowed tool and only record.
        search_tool: The name of the tool that the model finds more tools with.
        **options: Those of every adapter, which docs/configure-an-adapter.md lists.
            `allow`, `deny` and `store` may be functions of the run's `context`.
    """

    state_schema = _State

    def __init__(
        self, *, narrow: bool = True, search_tool: str = SEARCH_TOOL, **options: Unpack[AdapterOptions]
    ) -> None:
        super().__init__()
        self._backend = AdapterBackend(options, narrow=narrow, search_tool=search_tool)
        self._reader = ToolReader(self._backend)

        def search(query: Annotated[str, "What the tool should do, or its name"]) -> str:
            return _calling.get().search(query)[0]

        tool = StructuredTool.from_function(
            search, name=search_tool, description=SEARCH_DESCRIPTION, metadata={OWN_SEARCH: True}
        )
        self.tools = [tool] if self._backend.search_tool else []

    @property
    def router(self) -> Router:
        """The router behind it, whose `tracker` has the history."""
        return self._backend.router

    def bind_tools(
        self, model: BaseChatModel, tools: Sequence[AnyTool | Callable[..., Any]], **arguments: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """In a node of your own graph, takes the place of `model.bind_tools(tools, **arguments)`."""
        all_tools = [
            *self.tools,
            *(each if isinstance(each, BaseTool | dict) else as_tool(each) for each in tools),
        ]

        def prepare(input: LanguageModelInput, config: RunnableConfig) -> _ModelCall:
            given = input.to_messages() if isinstance(input, PromptValue) else input
            messages = convert_to_messages([given] if isinstance(given, str) else given)
            node = config.get("metadata", {}).get("langgraph_node")
            context = None if node is None else get_runtime().context
            choice = arguments.get("tool_choice")
            return self._prepare(model, all_tools, messages, None, (None, node, context), choice, 0)

        def bound(call: _ModelCall) -> Runnable[LanguageModelInput, AIMessage]:
            return call.model.bind_tools(call.tools, **arguments) if call.tools else model

        def invoke(input: LanguageModelInput, config: RunnableConfig) -> AIMessage:
            call = prepare(input, config)
            reply = bound(call).invoke(call.messages, config)
            call.finish([reply])
            return reply

        async def ainvoke(input: LanguageModelInput, config: RunnableConfig) -> AIMessage:
            call = await asyncio.to_thread(prepare, input, config)
            reply = await bound(call).ainvoke(call.messages, config)
            await asyncio.to_thread(call.finish, [reply])
            return reply

        return RunnableLambda(invoke, ainvoke, name="toolcue")

    def tool_node(self, tools: Sequence[BaseTool | Callable[..., Any]], **arguments: Any) -> ToolNode:
        """In your own graph, takes the place of `ToolNode(tools, **arguments)`."""
        key = arguments.get("messages_key", "messages")
        return ToolNode(
            [*self.tools, *tools],
            wrap_tool_call=lambda request, handler: self._call(request, handler, key),
            awrap_tool_call=lambda request, handler: self._acall(request, handler, key),
            **arguments,
        )

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        """Give a new conversation an id, which a checkpointer then keeps."""
        return None if state.get("toolcue_conversation") else {"toolcue_conversation": uuid.uuid4().hex}

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        """Narrow the tools."""
        call = self._prepare_request(request)
        response = handler(request.override(model=call.model, tools=call.tools, messages=call.messages))
        call.finish(response.result)
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        """Narrow the tools, off the event loop."""
        call = await asyncio.to_thread(self._prepare_request, request)
        response = await handler(request.override(model=call.model, tools=call.tools, messages=call.messages))
        await asyncio.to_thread(call.finish, response.result)
        return response

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        """Refuse a denied tool, and record any other call."""
        return self._call(request, handler, "messages")

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        """Refuse a denied tool, and record any other call, off the event loop."""
        return await self._acall(request, handler, "messages")

    def _session(self, key: str, agent: str | None, context: object) -> Session:
        thread = get_config().get("configurable", {}).get("thread_id")
        return self._backend.session((key, agent), None if thread is None else str(thread), context)

    def _prepare_request(self, request: ModelRequest[Any]) -> _ModelCall:
        agent = get_config().get("metadata", {}).get("lc_agent_name")
        run = (_field(request.state, "toolcue_conversation"), agent, _field(request.runtime, "context"))
        # LangChain adds a tool for each schema of a structured response.
        outputs = (
            len(getattr(request.response_format, "schema_specs", [None])) if request.response_format else 0
        )
        return self._prepare(
            request.model,
            request.tools,
            request.messages,
            request.system_message,
            run,
            request.tool_choice,
            outputs,
        )

    def _prepare(
        self,
        model: BaseChatModel,
        tools: Sequence[AnyTool],
        messages: Sequence[BaseMessage],
        system_message: BaseMessage | None,
        run: tuple[str | None, str | None, object],
        tool_choice: object,
        output_tools: int,
    ) -> _ModelCall:
        """`run` is the conversation's key if the graph keeps one, the agent's name, and the run's context."""
        key, agent, context = run
        # Agents that share their messages each have a list of their own.
        last: Mapping[str, Any] = next((m for m in _messages.marks(messages) if m.get("agent") == agent), {})
        key = key or last.get("conversation") or uuid.uuid4().hex
        session, offer = self._session(key, agent, context), self._reader.offer(tools)
        facts = _messages.read([system_message, *messages] if system_message else messages, agent)
        others = [tool for tool in offer.others if not is_own_search(tool)]
        facts |= {
            "passed": offer.deferred,
            "required": _forced(tool_choice),
            "otherTools": len(others) + output_tools,
            "model": _model.facts(model),
        }
        step = self._backend.step(session, offer.tool_list, facts)
        kept = step["kept"]
        listed = (stand_in(kept[name]) if name in kept else offer.routed[name] for name in step["send"])
        return _ModelCall(
            _model.for_step(model, step),
            [*others, *map(stand_in, step["ownTools"]), *listed],
            _messages.for_model(messages, agent, step["additions"], facts["model"]["api"]),
            {"conversation": key, "agent": agent, "state": step["state"]},
            session,
            _model.has_call_tool(step),
        )

    def _call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result], key: str
    ) -> _Result:
        session, refused = self._admit(request, _messages_of(request, key))
        if refused:
            return refused
        token = _calling.set(session)
        try:
            with running(request.tool_call["name"]):
                result = handler(request)
        except Exception as error:
            _record(session, request, error)
            raise
        finally:
            _calling.reset(token)
        return _finished(session, request, result, key)

    async def _acall(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]], key: str
    ) -> _Result:
        session, refused = await asyncio.to_thread(self._admit, request, _messages_of(request, key))
        if refused:
            return refused
        token = _calling.set(session)
        try:
            with running(request.tool_call["name"]):
                result = await handler(request)
        except Exception as error:
            await asyncio.to_thread(_record, session, request, error)
            raise
        finally:
            _calling.reset(token)
        return await asyncio.to_thread(_finished, session, request, result, key)

    def _admit(
        self, request: ToolCallRequest, messages: list[BaseMessage]
    ) -> tuple[Session, ToolMessage | None]:
        """The call's conversation, and the answer if the call may not run."""
        state, name, tool = request.state, request.tool_call["name"], request.tool
        last: Mapping[str, Any] = next(iter(_messages.marks(messages)), {})
        key = _field(state, "toolcue_conversation") or last.get("conversation") or uuid.uuid4().hex
        session = self._session(key, last.get("agent"), request.runtime.context)
        if not session.is_at(last.get("state")):
            # The run was paused, and this process has not seen its model call.
            offer = self._reader.offer(request.runtime.tools)
            resume_calls(session, _messages.read(messages, last.get("agent")), offer.tool_list)
        if tool is not None and not is_routed(tool):
            return session, None
        # Other middleware may have hidden the tool, or will supply it. The filters hold all the same.
        definition = None if tool is None or name in session.tools else self._reader.read(tool)[1]
        if session.passes_filters(name, definition):
            return session, None
        text, call_id = session.refusal(name), request.tool_call["id"]
        return session, ToolMessage(text or "", tool_call_id=call_id, name=name, status="error")


class ToolcueRetriever:
    """A ranker for LangChain's own search: `ToolSearchMiddleware(retriever=ToolcueRetriever(store=...))`.

    It reads history and does not write any. To learn, add `ToolcueMiddleware(store=..., narrow=False)`.

    Args:
        **options: Those of `ToolcueMiddleware` but `shadow` and `on_step`. The `toolcue.Limits` are those of
            each search.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        self._backend = AdapterBackend.for_search(options)
        self._reader = ToolReader(self._backend)

    @property
    def router(self) -> Router:
        """The router behind it, whose `tracker` has the history."""
        return self._backend.router

    def retrieve(self, query: str, tools: Sequence[BaseTool], runtime: ToolRuntime) -> list[SearchHit]:
        """The best of `tools` for the model's `query`, given the calls that the run has made."""
        by_name = {tool.name: tool for tool in tools}
        messages = runtime.state.get("messages", ())
        results = [each for each in messages if isinstance(each, ToolMessage) and each.status != "error"]
        searched_with = {tool.name for tool in runtime.tools if (tool.metadata or {}).get(LANGCHAIN_SEARCH)}
        calls = [result.name for result in results if result.name and result.name not in searched_with]
        session = self._backend.session(None, None, runtime.context)
        hits = session.rank(self._reader.offer(tools).tool_list, query, calls)
        return [SearchHit(by_name[hit.name], hit.score) for hit in hits]

    async def aretrieve(self, query: str, tools: Sequence[BaseTool], runtime: ToolRuntime) -> list[SearchHit]:
        """The same, off the event loop."""
        return await asyncio.to_thread(self.retrieve, query, tools, runtime)


def _field(state: object, key: str) -> Any:
    """A graph's state is a dict, a dataclass or a pydantic model."""
    return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)


def _messages_of(request: ToolCallRequest, key: str) -> list[BaseMessage]:
    messages = request.state if isinstance(request.state, list) else _field(request.state, key) or []
    return [message for message in messages if isinstance(message, BaseMessage)]


def _finished(session: Session, request: ToolCallRequest, result: _Result, key: str) -> _Result:
    _record(session, request, result)
    if is_own_search(request.tool) and isinstance(result, ToolMessage):
        # Another process may make the next model call, and must list what this search has promised.
        result.response_metadata[MARK] = {
            **next(iter(_messages.marks(_messages_of(request, key))), {}),
            "state": session.state,
        }
    if request.tool is None and isinstance(result, ToolMessage) and _UNKNOWN_TOOL in result.text:
        return result.model_copy(update={"content": session.refusal(request.tool_call["name"])})
    return result


def _record(session: Session, request: ToolCallRequest, outcome: _Result | Exception) -> None:
    # An interrupt pauses the call, which is made again on resuming.
    if isinstance(outcome, GraphBubbleUp) and not isinstance(outcome, ParentCommand):
        return
    name, failed = request.tool_call["name"], _has_failed(outcome, request.tool_call["id"])
    is_made_up = request.tool is None and failed and name not in session.tools
    if not is_made_up and (request.tool is None or is_routed(request.tool)):
        session.record(name, failed)


def _has_failed(outcome: object, call_id: str | None) -> bool:
    if isinstance(outcome, Command):
        outcome = outcome.update.get("messages") if isinstance(outcome.update, Mapping) else None
    if isinstance(outcome, list):
        return any(_has_failed(item, call_id) for item in outcome)
    if isinstance(outcome, ToolMessage):
        return outcome.tool_call_id == call_id and outcome.status == "error"
    return isinstance(outcome, Exception) and not isinstance(outcome, ParentCommand)


def _forced(tool_choice: object) -> list[str]:
    """The names in a `tool_choice`. Providers nest them in many ways, and `allowed_tools` has several."""
    if isinstance(tool_choice, Mapping):
        tool_choice = [value for key, value in tool_choice.items() if key not in ("type", "mode")]
    if isinstance(tool_choice, (list, tuple)):
        return [name for item in tool_choice for name in _forced(item)]
    return [tool_choice] if isinstance(tool_choice, str) else []
