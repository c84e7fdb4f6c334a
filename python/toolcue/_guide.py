"""What the framework adapters share: one router, many conversations, and a tool list that changes."""

from __future__ import annotations

import os
import re
import threading
import warnings
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

from ._errors import SettingError, StoreError, ToolcueWarning
from ._limits import Limits
from ._native import Hit, Shortlist
from ._router import Router, Signal
from ._tracker import CoOccurrenceTracker, Store
from ._values import StrPath, Weight

# Tools by name, each in the shape that `define` gives.
Definitions = dict[str, dict[str, Any]]

SEARCH_TOOL = "search_tools"
SEARCH_DESCRIPTION = "Find more tools when none of the listed ones fits. What it finds can be called next."
SEARCH_SCHEMA = {
    "type": "object",
    "properties": {"query": {"type": "string", "description": "What the tool should do, or its name"}},
    "required": ["query"],
    "additionalProperties": False,
}

_MOST_CONVERSATIONS = 10_000
_MOST_FOUND = 5
# A session keeps no more finds than this.
_MOST_FOUND_IN_A_STEP = 20
_ENDLESS_BUDGET = 2**40
_LONGEST_SUMMARY = 200
# A conversation that is met midway starts from its latest requests, since "yes, do it" says little alone.
_REQUESTS_RECALLED = 3
# An agent should not stand still for long behind a stuck writer.
_LOCK_TIMEOUT_SECONDS = 2


class Options(Limits, total=False):
    """The keyword arguments of an adapter: those of `Router`, then the `Limits` of each step."""

    store: Store | None
    co_occurrence_weight: Weight
    settings: StrPath | None
    signals: Mapping[str, Signal] | None
    token_counter: Callable[[str], int] | None


def define(name: str, description: str | None, schema: object, *, read_only: object) -> dict[str, Any]:
    hints = {"annotations": {"readOnlyHint": True}} if read_only is True else {}
    return {"name": name, "description": description or "", "inputSchema": schema, **hints}


def refusal(name: str) -> str:
    return f"The tool {name!r} is not available, and was not run."


def search_name(name: str, *, narrow: bool) -> str | None:
    """The name of an adapter's search tool, if it has one."""
    if not isinstance(name, str):
        raise TypeError(f"search_tool= must be a name, not {name!r}")
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise SettingError(f"search_tool= must be 1 to 64 letters, digits, _ or -, not {name!r}")
    return name if narrow else None


def name_taken(name: str) -> SettingError:
    return SettingError(f"the agent has its own tool {name!r}; give toolcue's another name with search_tool=")


class Guide:
    """A router behind an agent. Its catalog is whatever the conversation being served has on offer."""

    def __init__(self, options: Options) -> None:
        rest: dict[str, Any] = dict(options)
        self._warned: set[str] = set()
        self.router = Router(
            store=self._open(rest.pop("store", None)),
            co_occurrence_weight=rest.pop("co_occurrence_weight", "auto"),
            **{key: rest.pop(key, None) for key in ("settings", "signals", "token_counter")},
        )
        for key in ("pins", "allow", "deny"):
            if rest.get(key) is not None:
                rest[key] = [rest[key]] if isinstance(rest[key], str) else list(rest[key])
        self._pins = self.router._inner.pins(cast(Limits, rest))
        self._limits = cast(Limits, {**rest, "pins": [], "_without_profile_pins": True})
        # Bad limits are refused now, and not in the middle of a run.
        self.router.route("", **self._limits)
        self._served: tuple[Definitions, Limits] | None = None
        self._is_fitted = False
        self._conversations: OrderedDict[Hashable, Conversation] = OrderedDict()
        self._make_locks()
        _guides.add(self)

    def conversation(self, key: Hashable, name: str | None = None) -> Conversation:
        """The conversation of this key. The one that was idle longest makes room for a new one."""
        with self._registry_lock:
            found = self._conversations.pop(key, None) or Conversation(self, name)
            self._conversations[key] = found
            if len(self._conversations) > _MOST_CONVERSATIONS:
                self._conversations.popitem(last=False)
            return found

    @contextmanager
    def serving(self, tools: Definitions) -> Iterator[Limits]:
        """Holds the catalog at `tools`, and gives the limits that go with it."""
        with self._catalog_lock:
            if self._served is None or self._served[0] != tools:
                self._served = None
                self.router.set_catalog(list(tools.values()))
                limits = self._limits.copy()
                limits["pins"] = [pin for pin in self._pins if self._can_pin(pin)]
                self._served = (tools, limits)
                if not self._is_fitted:
                    self._is_fitted = True
                    self.router.refit()
            yield self._served[1]

    def allowed(self, tools: Definitions, names: Iterable[str]) -> set[str]:
        """Those of `names` that the filters let through."""
        with self.serving(tools) as limits:
            return {name for name in names if self.router.allows(name, **limits)}

    def search(self, tools: Definitions, query: str, calls: Sequence[str]) -> Shortlist:
        """Ranks for a framework's own search tool, which keeps no session."""
        with self.serving(tools) as limits:
            # The calls belong to earlier words, as in `Session.search`.
            earlier = [{"query": "", "calls": calls}] if calls else []
            return self.router.route({"turns": [*earlier, {"query": query}]}, **limits)

    def warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            warnings.warn(message, ToolcueWarning, stacklevel=2)

    def _open(self, store: Store | None) -> CoOccurrenceTracker:
        if isinstance(store, CoOccurrenceTracker):
            return store
        try:
            return CoOccurrenceTracker(store, lock_timeout=_LOCK_TIMEOUT_SECONDS)
        except StoreError as error:
            self.warn_once("store", f"toolcue goes on with history in memory: {error}")
            return CoOccurrenceTracker()

    def _can_pin(self, pin: str) -> bool:
        """A pinned tool may leave the list, which must not end the run."""
        limits = self._limits.copy()
        limits["pins"] = [pin]
        try:
            self.router.allows(pin, **limits)
        except SettingError as error:
            self.warn_once(f"pin {pin}", f"toolcue goes on without a pin: {error}")
            return False
        return True

    def _make_locks(self) -> None:
        self._catalog_lock = threading.RLock()
        self._registry_lock = threading.Lock()


class Conversation:
    """One conversation's session, with the tools that it was last offered."""

    def __init__(self, guide: Guide, name: str | None) -> None:
        self.tools: Definitions = {}
        self._guide = guide
        self._session = guide.router.session(name)
        self.turn: object = None
        self._step_has_calls = False
        self._budget: int | None = None
        # What this step's searches said that the next step will show, with the tokens of each.
        self._promised: dict[str, int] = {}
        self._recording = (os.getpid(), threading.Lock())

    def begin_step(self, tools: Definitions, requests: Sequence[str], turn: object) -> None:
        """Call before each model call. `turn` is any value that changes with each of the user's `requests`."""
        served = self._guide._served
        # Conversations with equal lists share one copy.
        self.tools = served[0] if served is not None and served[0] == tools else tools
        self._step_has_calls = False
        self._promised = {}
        if requests and turn != self.turn:
            for request in requests[-_REQUESTS_RECALLED if self.turn is None else -1 :]:
                self._session.ask(request)
            self.turn = turn

    def narrow(self, *, passed: Iterable[str] = (), required: Iterable[str] = ()) -> list[str]:
        """The names to show: those `passed` through, the shortlist, then what the run has `required`."""
        with self._guide.serving(self.tools) as limits:
            passed, required = (
                [name for name in names if self._guide.router.allows(name, **limits)]
                for names in (passed, required)
            )
            shortlist = self._session.route(**limits)
        self._budget = shortlist.budget
        return [name for name in dict.fromkeys([*passed, *shortlist.names, *required]) if name in self.tools]

    def search(self, query: str) -> str:
        """The answer of the search tool."""
        found, left_out = self._find(query)
        lines = [f"- {hit.name}: {' '.join(hit.description.split())[:_LONGEST_SUMMARY]}" for hit in found]
        heading = ["These tools can now be called:"] if found else []
        return "\n".join([*heading, *lines, *left_out.values()]) or "No tool matches. Try other words."

    def reveal(self, name: str) -> str | None:
        """Shows an allowed tool that the model named, as a search would, and says how that went."""
        if not self._guide.allowed(self.tools, [name]):
            return None
        found, left_out = self._find(name)
        if any(hit.name == name for hit in found):
            return "The tool was not loaded, and is now. Call it again."
        return left_out.get(name)

    def suggest(self, name: str) -> list[str]:
        """The allowed tools that `name` could be a slip for."""
        with self._guide.serving(self.tools) as limits:
            return [other for other in self._guide.router.suggest(name, **limits) if other != name]

    def _find(self, query: str) -> tuple[list[Hit], dict[str, str]]:
        """The matches that the next step will show, and for each that it has no room for, why.

        The latest finds come first on a shortlist, so a search may spend only what those before it left.
        """
        with self._guide.serving(self.tools) as served:
            limits: Limits = {**served, "k": _MOST_FOUND}
            best = self._guide.router.route(query, **limits)
            room = left = _ENDLESS_BUDGET
            if best.budget is not None:
                limits["budget"] = _ENDLESS_BUDGET
                budget = best.budget if self._budget is None else self._budget
                best = self._guide.router.route(query, **limits)
                pinned = sum(hit.tokens or 0 for hit in best if hit.pinned)
                room = max(budget - pinned, 0)
                left = max(room - sum(self._promised.values()), 0)
                limits["budget"] = pinned + left
            limits["k"] = min(_MOST_FOUND, _MOST_FOUND_IN_A_STEP - len(self._promised))
            found = {hit.name: hit for hit in self._session.search(query, **limits) if not hit.pinned}
            found |= {hit.name: hit for hit in best if hit.name in self._promised}
            left -= sum(hit.tokens or 0 for hit in found.values() if hit.name not in self._promised)
            self._promised |= {name: hit.tokens or 0 for name, hit in found.items()}
            is_full = len(self._promised) >= _MOST_FOUND_IN_A_STEP
        left_out = {}
        for hit in (hit for hit in best if not hit.pinned and hit.name not in found):
            if (hit.tokens or 0) > room:
                left_out[hit.name] = f"{hit.name} is too large for the tool budget, and cannot be shown."
            elif (hit.tokens or 0) > left or is_full:
                left_out[hit.name] = (
                    f"There is no room for {hit.name} now. Search for it by name in a later step."
                )
        return [hit for hit in found.values() if hit.name in self.tools], left_out

    def record(self, name: str, *, failed: bool) -> None:
        """Records a call. Those since the last model call count as one step."""
        if self._recording[0] != os.getpid():
            self._recording = (os.getpid(), threading.Lock())
        try:
            with self._recording[1]:
                together, self._step_has_calls = self._step_has_calls, True
                self._session.record(name, failed=failed, together=together)
        except StoreError as error:
            self._guide.warn_once("store", f"toolcue goes on without storing calls: {error}")


_guides: weakref.WeakSet[Guide] = weakref.WeakSet()


def _after_fork_in_child() -> None:
    """A thread that held a lock is gone, perhaps halfway through a change of catalog."""
    for guide in _guides:
        guide._make_locks()
        guide._served = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child)
