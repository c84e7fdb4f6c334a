"""The router."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._catalog import Catalog, Tools, read_catalog
from ._conversation_json import readable
from ._errors import CatalogError
from ._evidence import Embeddings, Signal, evidence, warn_if_model_failed
from ._limits import Limits, StepOptions
from ._native import Shortlist
from ._session import Session
from ._tracker import CoOccurrenceTracker, Store, open_store
from ._values import StrPath, Transcript, Weight, to_json

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Router:
    """Picks the tools for each step of an agent. Threads may share one, and it survives a fork.

    Args:
        tools: A `Catalog`, or anything that one can be made from: a path, or a list of definitions.
        store: The folder that history is kept in, or a `CoOccurrenceTracker`. By default, memory.
        co_occurrence_weight: From 0 (text alone) to 1 (only what followed the last tool), or "auto"
            for a blend of many signals that is fitted to the history. By default 0, or "auto" if there are
            `signals` or `embeddings`.
        settings: The path of a toolcue.toml with profiles, aliases and tags.
        signals: Evidence of your own for "auto", by name. Each function takes the session so far and
            the catalog, and returns scores from 0 to 1 by tool name. Fitting calls it for up to 1,500
            past steps, from another thread, so cache what is expensive.
        embeddings: Also rank by meaning, under "auto". "english", "multilingual", a Hugging Face id or a
            folder, which the first use downloads. Or a function from a list of texts to their vectors.
        token_counter: Counts the tokens of a text, in place of the o200k tokenizer.
    """

    def __init__(
        self,
        tools: Tools = (),
        *,
        store: Store | None = None,
        co_occurrence_weight: Weight | None = None,
        settings: StrPath | None = None,
        signals: Mapping[str, Signal] | None = None,
        token_counter: Callable[[str], int] | None = None,
        embeddings: Embeddings | None = None,
    ) -> None:
        if token_counter is not None and not callable(token_counter):
            raise TypeError(f"token_counter must be a function, not {token_counter!r}")
        catalog = read_catalog(tools)
        self._tracker = open_store(store)
        default: Weight = "auto" if signals or embeddings is not None else 0
        self._weight = default if co_occurrence_weight is None else co_occurrence_weight
        self._has_model = embeddings is not None
        self._inner = _native.Router(
            catalog,
            self._tracker._inner,
            str(self._weight),
            _native.Settings(settings),
            evidence(signals, embeddings),
            token_counter,
        )

    def route(
        self, request: str | Transcript, *, after: Iterable[str] = (), **limits: Unpack[StepOptions]
    ) -> Shortlist:
        """The shortlist for the next step. It records nothing.

        Args:
            request: What the user asked. Or the conversation so far: a list of OpenAI, Anthropic or
                LangChain messages, or a session such as `{"turns": [{"query": "hi", "calls": ["a"]}]}`.
            after: The tools called since, in order.
            **limits: `working_set`, `k`, `budget`, `deny` and the other `Limits`. Also `shown`, the names on
                the previous model call's list, which a working set goes on from, and `found`, the names
                that a search has just turned up.
        """
        if isinstance(request, str):
            shortlist = self._inner.route(request, False, after, limits)
        else:
            shortlist = self._inner.route(readable(request), True, after, limits)
        if self._has_model:
            warn_if_model_failed(self._inner)
        return shortlist

    def route_batch(self, requests: Iterable[str | Transcript], **limits: Unpack[Limits]) -> list[Shortlist]:
        """Route many requests on all cores. The shortlists are in the same order."""
        if isinstance(requests, (str, Mapping)):
            raise TypeError("route_batch takes a list of requests; use route for one")
        items = [(each, False) if isinstance(each, str) else (readable(each), True) for each in requests]
        shortlists = self._inner.route_batch(items, limits)
        warn_if_model_failed(self._inner)
        return shortlists

    def session(self, name: str | None = None) -> Session:
        """Start a session, which routes and records one conversation.

        `name` is for forgetting it, and is stored as a hash. It is a new session even if the name is not.
        """
        return Session(self._inner.session(name), name)

    @property
    def tracker(self) -> CoOccurrenceTracker:
        """The history."""
        return self._tracker

    @property
    def co_occurrence_weight(self) -> Weight:
        """How history is blended with text."""
        return self._weight

    @property
    def catalog(self) -> Catalog:
        """A copy of the catalog as it is now."""
        return Catalog._wrapping(self._inner.catalog())

    def set_catalog(self, tools: Tools) -> None:
        """Replace the catalog. Only the tools that differ are analysed, and routing goes on meanwhile."""
        self._inner.set_catalog(read_catalog(tools))

    def insert(self, tool: Any) -> bool:
        """Add one definition, and tell whether it replaced a tool of the same name."""
        return self._inner.insert(to_json(tool, CatalogError))

    def remove(self, name: str) -> bool:
        """Remove a tool, and tell whether there was one. Its history stays."""
        return self._inner.remove(name)

    def allows(self, name: str, **limits: Unpack[Limits]) -> bool:
        """Whether a tool of exactly this name passes the filters. Check it before running a model's call."""
        return self._inner.allows(name, limits)

    def suggest(self, name: str, **limits: Unpack[Limits]) -> list[str]:
        """Up to three allowed tools that `name` could be a slip for, the likeliest first."""
        return self._inner.suggest(name, limits)

    def refit(self) -> None:
        """Bring the weights of "auto" up to date now. Otherwise that happens in the background."""
        self._inner.refit()

    @property
    def fit_warning(self) -> str | None:
        """What went wrong in the latest fit of "auto", such as a signal that failed for past steps."""
        return self._inner.fit_warning()

    def deferred_tools(self, **limits: Unpack[Limits]) -> list[dict[str, Any]]:
        """Every allowed tool, all but the pins with `defer_loading`. `Shortlist.reveal` shows some later.

        `provider` must be "anthropic" or "openai-responses".
        """
        return self._inner.deferred_tools(limits)

    def digest(self, *, max_chars: int = 500, **limits: Unpack[Limits]) -> str:
        """An "## Available Tools" section for a system prompt, the most used first."""
        return self._inner.digest(max_chars, limits)

    def audit(self, **limits: Unpack[Limits]) -> dict[str, Any]:
        """Each tool's cost against its use, as `toolcue audit --json` prints it."""
        return self._inner.audit(limits)

    def report(self, *, title: str | None = None, requests: bool = False) -> str:
        """The page of `CoOccurrenceTracker.report`, with a chart of each tool's cost against its use."""
        costs = [(row["name"], row["tokens"], row["session_share"]) for row in self.audit()["tools"]]
        return _native.report(self._tracker._inner, title, requests, costs)

    def __repr__(self) -> str:
        store = self._tracker.path and str(self._tracker.path)
        return f"Router(<{len(self.catalog)} tools>, store={store!r}, co_occurrence_weight={self._weight!r})"
