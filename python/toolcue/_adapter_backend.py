"""What the framework adapters share: their options, and the way into the library's conversation layer."""

from __future__ import annotations

import inspect
import json
import logging
import reprlib
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, cast

from . import _native
from ._errors import CatalogError, StoreError, ToolcueWarning
from ._evidence import Embeddings, Signal
from ._limits import Limits, UnfilteredLimits
from ._native import Conversation, OfferedTool, StepReport, ToolList
from ._router import Router
from ._tracker import CoOccurrenceTracker, Store
from ._values import StrPath, Weight, to_json

# A tool's name, description and schema, whether it is read-only, and the server that the framework knows of.
Definition = tuple[str, str | None, object, object, str | None]
Message = dict[str, Any]

_SEARCH = _native.search_tool()
SEARCH_TOOL: str = _SEARCH["name"]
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

_logger = logging.getLogger("toolcue")
_brief = reprlib.Repr()
_brief.maxlevel, _brief.maxdict, _brief.maxstring, _brief.maxother = 3, 12, 200, 200


class Options(UnfilteredLimits, total=False):
    """The keyword arguments of whatever ranks for a framework: those of `Router`, then the `Limits`."""

    store: Store | Callable[[Any], Store | None] | None
    allow: Iterable[str] | Callable[[Any], Iterable[str] | None] | None
    deny: Iterable[str] | Callable[[Any], Iterable[str] | None] | None
    max_stores: int | None
    co_occurrence_weight: Weight
    settings: StrPath | None
    signals: Mapping[str, Signal] | None
    embeddings: Embeddings | None
    token_counter: Callable[[str], int] | None


class AdapterOptions(Options, total=False):
    """The `Options`, and those of an adapter that sees each step."""

    shadow: bool
    on_step: Callable[[StepReport], object] | None


class History(NamedTuple):
    """A conversation's messages as JSON, the id of their latest request, and their latest state."""

    messages: str
    turn: str | None
    state: str | None


def history(messages: Sequence[Message], turn: str | None, state: object) -> History:
    return History(json.dumps(messages), turn, state if isinstance(state, str) else None)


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
        self._store, self._allow, self._deny = (
            _function(key, limits.pop(key)) if callable(limits.get(key)) else None
            for key in ("store", "allow", "deny")
        )
        self._on_step = _function("on_step", limits.pop("on_step", None))
        shadow, max_stores = bool(limits.pop("shadow", False)), limits.pop("max_stores", None)
        self.router = Router(
            store=_open(limits.pop("store", None)),
            co_occurrence_weight=limits.pop("co_occurrence_weight", "auto"),
            **{key: limits.pop(key, None) for key in _ROUTER_OPTIONS},
        )
        self.native = _native.Adapter(
            self.router._inner, cast(Limits, limits), (bool(narrow), shadow), search_tool, max_stores
        )
        self.search_tool = self.native.search_tool
        self._tools: dict[str, tuple[Definition, OfferedTool]] = {}

    @classmethod
    def for_search(cls, options: Options) -> AdapterBackend:
        """For a framework's own search, which has no steps."""
        if unused := options.keys() & {"shadow", "on_step"}:
            raise TypeError(f"unexpected keyword argument {unused.pop()!r}; give it to the adapter instead")
        return cls(options)

    def conversation(self, key: str | None, name: str | None, context: object) -> Conversation:
        """The conversation of this key, recorded under `name`. Without a key, a new one for the caller."""
        store = self._store and self._store(context)
        return self.native.conversation(
            (key, name),
            store._inner if isinstance(store, CoOccurrenceTracker) else store,
            self._allow and self._allow(context),
            self._deny and self._deny(context),
        )

    def tool(self, definition: Definition) -> OfferedTool:
        """Reading a definition takes far longer than a route, so the latest of each name is kept."""
        known = self._tools.get(definition[0])
        if known is None or known[0] != definition:
            name, description, schema, read_only, server = definition
            hints = {"annotations": {"readOnlyHint": True}} if read_only is True else {}
            tool = {"name": name, "description": description or "", "inputSchema": schema, **hints}
            if len(self._tools) >= _KEPT_TOOLS:
                self._tools = {}
            known = self._tools[name] = (definition, self.native.tool(to_json(tool, CatalogError), server))
        return known[1]

    def tool_list(self, tools: Iterable[Definition], base: ToolList | None = None) -> ToolList:
        """`tools`, and the other tools of `base`."""
        return self.native.tool_list(list(map(self.tool, tools)), base)

    def step(
        self,
        conversation: Conversation,
        tools: ToolList,
        so_far: History,
        *,
        passed: Iterable[str] = (),
        required: Iterable[str] = (),
        other_tools: int = 0,
        can_reveal: bool = False,
    ) -> tuple[list[str], list[str]]:
        """The names to send, and those among them to reveal inside the conversation."""
        send, reveal, step = conversation.step(tools, so_far, (passed, required), other_tools, can_reveal)
        if step is not None:
            self._report(step)
        return send, reveal

    def _report(self, step: StepReport) -> None:
        _logger.info("%s", step)
        # Where nothing has imported OpenTelemetry, there is no span.
        trace = sys.modules.get("opentelemetry.trace")
        if trace is not None and (span := trace.get_current_span()).is_recording():
            span.set_attributes(step._attributes())
        if self._on_step is not None:
            try:
                self._on_step(step)
            except Exception:
                _logger.exception("on_step failed, and the run goes on")


def _function(key: str, function: object) -> Callable[[Any], Any] | None:
    if function is not None and (not callable(function) or inspect.iscoroutinefunction(function)):
        raise TypeError(f"{key} must be a plain function, not {function!r}")
    return function


def _open(store: Store | None) -> CoOccurrenceTracker:
    if isinstance(store, CoOccurrenceTracker):
        return store
    try:
        return CoOccurrenceTracker(store, lock_timeout=_LOCK_TIMEOUT_SECONDS)
    except StoreError as error:
        warnings.warn(f"toolcue goes on with history in memory: {error}", ToolcueWarning, stacklevel=2)
        return CoOccurrenceTracker()
