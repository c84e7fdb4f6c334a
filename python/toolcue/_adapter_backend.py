"""What the framework adapters share: their options, and the way into the library's conversation layer."""

from __future__ import annotations

import inspect
import json
import reprlib
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, TypedDict, cast

from . import _native
from ._conversation_json import RoundTrip, call_json, readable
from ._evidence import Embeddings, Signal
from ._limits import Limits, UnfilteredLimits
from ._native import OfferedTool, ToolList
from ._router import Router
from ._step import OnStep, report
from ._tracker import CoOccurrenceTracker, Store
from ._values import StrPath, Weight

# A tool's name, description and schema, whether it is read-only, and the server that the framework knows of.
Definition = tuple[str, str | None, object, object, str | None]
Message = dict[str, Any]

_SEARCH = _native.search_tool()
SEARCH_TOOL: str = _SEARCH["name"]
CALL_TOOL = "call_tool"
SEARCH_DESCRIPTION: str = _SEARCH["description"]
SEARCH_SCHEMA: dict[str, Any] = _SEARCH["inputSchema"]

# The key under which a model's reply keeps toolcue's state, in the metadata that its framework gives it.
MARK = "toolcue"

_ROUTER_OPTIONS = ("settings", "signals", "embeddings", "token_counter")
# Several times the largest catalogs. Past it, names are being made up for each run.
_KEPT_TOOLS = 50_000
# An agent should not stand still for long behind a stuck writer.
_LOCK_TIMEOUT_SECONDS = 2
# Ranking reads only the start of a result, so the rest need not cross into the library.
_RESULT_CHARS = 1_000

# While a tool runs, a name for any agent that it starts.
_subagent: ContextVar[str | None] = ContextVar("toolcue_subagent", default=None)


class _Brief(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to write an integer of thousands of digits.
        return super().repr_int(x, level) if x.bit_length() < 1000 else "..."


_brief = _Brief()
_brief.maxlevel, _brief.maxdict, _brief.maxstring, _brief.maxother = 3, 12, 200, 200


class Options(UnfilteredLimits, total=False):
    """The keyword arguments of whatever ranks for a framework: those of `Router`, then the `Limits`."""

    store: Store | Callable[[Any], Store | None] | None
    allow: Iterable[str] | Callable[[Any], Iterable[str] | None] | None
    deny: Iterable[str] | Callable[[Any], Iterable[str] | None] | None
    max_stores: int | None
    requests: Literal["redacted", "off", "full"] | None
    co_occurrence_weight: Weight
    settings: StrPath | None
    signals: Mapping[str, Signal] | None
    embeddings: Embeddings | None
    token_counter: Callable[[str], int] | None


class AdapterOptions(Options, total=False):
    """The `Options`, and those of an adapter that sees each step."""

    shadow: bool
    unrouted: float
    on_step: OnStep | None


class ModelFacts(TypedDict):
    name: str
    api: Literal["chat", "responses", "messages"]
    canAddTools: bool


class Facts(TypedDict, total=False):
    """What a framework knows before a model call. The keys are the fields of the library's `StepInput`."""

    messages: list[Message]
    omitted: int
    turn: str | None
    states: list[str]
    passed: list[str]
    required: list[str]
    otherTools: int
    model: ModelFacts
    messageBytes: int


class Addition(TypedDict):
    """Tools that stand before the reply whose state is `states[before]`, or at the end of the messages."""

    before: int
    names: list[str]
    tools: list[Message]
    text: str | None


class Step(TypedDict):
    """What a request must hold. The keys are the fields of the library's `Step`, and the state for its reply."""

    ownTools: list[Message]
    send: list[str]
    kept: dict[str, Message]
    additions: list[Addition]
    markAfter: str | None
    state: str


def real_call(name: str, arguments: object) -> tuple[str, dict[str, Any]] | None:
    """The call that a call of `call_tool` stands for. `arguments` are an object, or its JSON."""
    if name != CALL_TOOL:
        return None
    try:
        given = json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return None
    trip = RoundTrip()
    real = _native.real_call(trip.send(given)) if isinstance(given, Mapping) else None
    return real and (trip.receive(json.dumps(real[0], ensure_ascii=False)), trip.receive(real[1]))


def wrapped_arguments(name: str, arguments: object) -> Any:
    """The arguments of the `call_tool` that stands for this call. JSON stays JSON, and is not parsed."""
    if isinstance(arguments, str):
        return f'{{"name":{call_json(name)},"arguments":{arguments or "{}"}}}'
    return {"name": name, "arguments": arguments or {}}


def cache_marks(own: Iterable[object]) -> dict[str, Any]:
    """The `cache_control` for the `tools` and the `end` of a request that has these already. Each may be `None`."""
    marks: dict[str, Any] = json.loads(_native.cache_marks(readable([mark for mark in own if mark])))
    return marks


def record_usage(session: _native.Session, total: int, cached: int, written: int, output: int) -> None:
    """`total` is the whole input, of which some tokens were read from the cache and some written to it."""
    usage = {
        "fresh": max(total - cached - written, 0),
        "cached": cached,
        "written": written,
        "output": output,
    }
    session.record_usage(json.dumps(usage))


def states_in(marks: Iterable[object], agent: str | None) -> list[str]:
    """Agents that share their messages each have a list, and so states, of their own."""
    own = (mark for mark in marks if isinstance(mark, Mapping) and mark.get("agent") == agent)
    return [mark["state"] for mark in own if isinstance(mark.get("state"), str)]


@contextmanager
def running(tool: str) -> Iterator[None]:
    """Around a tool's call. An agent that it starts then reports under a name of its own."""
    token = _subagent.set(f"{tool}:{uuid.uuid4().hex[:8]}")
    try:
        yield
    finally:
        _subagent.reset(token)


def resume_calls(session: _native.Session, facts: Facts, tools: ToolList | None = None) -> None:
    session.resume_calls(_facts_json(facts), tools)


def reply(text: str, calls: Iterable[tuple[str | None, str]]) -> Message:
    """The assistant's message. Each call is an id and a tool's name."""
    return {
        "role": "assistant",
        "content": text,
        "tool_calls": [{"id": id, "name": name} for id, name in calls],
    }


def result(call_id: str | None, content: object, *, failed: bool) -> Message:
    return {"role": "tool", "tool_call_id": call_id, "content": result_start(content), "is_error": failed}


def result_start(content: object) -> str:
    return (content if isinstance(content, str) else _brief.repr(content))[:_RESULT_CHARS]


class AdapterBackend:
    """A router behind an agent. `allow`, `deny` and `store` may be functions of a run's context."""

    def __init__(self, options: Options, *, narrow: bool = True, search_tool: str = SEARCH_TOOL) -> None:
        if not isinstance(search_tool, str):
            raise TypeError(f"search_tool= must be a name, not {search_tool!r}")
        limits: dict[str, Any] = dict(options)
        self._of_context = {
            key: limits.pop(key) for key in ("store", "allow", "deny") if callable(limits.get(key))
        }
        for key, function in self._of_context.items():
            _function(key, function)
        self.on_step = _function("on_step", limits.pop("on_step", None))
        shadow, max_stores = bool(limits.pop("shadow", False)), limits.pop("max_stores", None)
        unrouted, requests = limits.pop("unrouted", 0), limits.pop("requests", None)
        store = limits.pop("store", None)
        self.router = Router(
            store=store
            if isinstance(store, CoOccurrenceTracker)
            else CoOccurrenceTracker(store, lock_timeout=_LOCK_TIMEOUT_SECONDS),
            co_occurrence_weight=limits.pop("co_occurrence_weight", "auto"),
            **{key: limits.pop(key, None) for key in _ROUTER_OPTIONS},
        )
        self.native = _native.Adapter(
            self.router._inner,
            cast(Limits, limits),
            (bool(narrow), shadow, unrouted),
            search_tool,
            max_stores,
            requests,
        )
        self.search_tool = self.native.search_tool
        self._tools: dict[str, tuple[Definition, OfferedTool]] = {}

    @classmethod
    def for_search(cls, options: Options) -> AdapterBackend:
        """For a framework's own search, which has no steps."""
        if unused := options.keys() & {"shadow", "unrouted", "on_step"}:
            raise TypeError(f"unexpected keyword argument {unused.pop()!r}; give it to the adapter instead")
        return cls(options)

    def session(self, key: object, name: str | None, context: object) -> _native.Session:
        """The conversation of this key, recorded under `name`. Without a key, a new one for the caller."""
        results = {option: function(context) for option, function in self._of_context.items()}
        if isinstance(store := results.get("store"), CoOccurrenceTracker):
            results["store"] = store._inner
        # `repr` keeps keys apart that differ only in their lone surrogates.
        return self.native.session((None if key is None else repr(key), name), results)

    def tool(self, definition: Definition) -> OfferedTool:
        """Reading a definition takes far longer than a route, so the latest of each name is kept."""
        known = self._tools.get(definition[0])
        if known is None or known[0] != definition:
            name, description, schema, read_only, server = definition
            hints = {"annotations": {"readOnlyHint": True}} if read_only is True else {}
            tool = {"name": name, "description": description or "", "inputSchema": schema, **hints}
            if len(self._tools) >= _KEPT_TOOLS:
                self._tools = {}
            known = self._tools[name] = (definition, self.native.tool(readable(tool), server))
        return known[1]

    def tool_list(self, tools: Iterable[Definition], base: ToolList | None = None) -> ToolList:
        """`tools`, and the other tools of `base`."""
        return self.native.tool_list(list(map(self.tool, tools)), base)

    def step(self, session: _native.Session, tools: ToolList, facts: Facts) -> Step:
        step = json.loads(session.step(_facts_json({**facts, "subagent": _subagent.get()}), tools))
        report(step, self.on_step)
        return cast(Step, step)


def _facts_json(facts: Mapping[str, object]) -> str:
    """The compiled module replaces a lone surrogate in its input, but refuses the escape of one."""
    return json.dumps(facts, ensure_ascii=False)


def _function(key: str, function: object) -> Callable[[Any], Any] | None:
    if function is not None and (not callable(function) or inspect.iscoroutinefunction(function)):
        raise TypeError(f"{key} must be a plain function, not {function!r}")
    return function
