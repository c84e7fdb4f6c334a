"""The history."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Literal, TypeAlias, overload

from . import _native
from ._errors import LogError, SettingError
from ._values import Seconds, StrPath, Transcript, seconds, timestamp, to_json, warn_of

Format: TypeAlias = Literal["counts", "sessions", "chainweaver", "csv", "dfg", "dot", "mermaid"]


class CoOccurrenceTracker:
    """Records tool calls and tells which tool follows which. Threads and processes may share a folder.

    Args:
        store: The folder, which the first write creates. By default history is kept in memory.
        requests: How much of each request to store.
        fsync: Wait for the disk on every write, so that it survives a loss of power.
        lock_timeout: How long a write waits for other writers, in seconds or as a `timedelta`.
        window: Score only what happened this recently.
        half_life: Halve the weight of an event each time that this passes.

    Damaged bytes in the store are passed over, with a `ToolcueWarning`.
    """

    def __init__(
        self,
        store: StrPath | None = None,
        *,
        requests: Literal["redacted", "off", "full"] = "redacted",
        fsync: bool = False,
        lock_timeout: Seconds = 30,
        window: Seconds | None = None,
        half_life: Seconds | None = None,
    ) -> None:
        self._inner = _native.Tracker(
            store,
            requests,
            fsync,
            seconds(lock_timeout),
            None if window is None else seconds(window),
            None if half_life is None else seconds(half_life),
        )
        warn_of([f"{self.path}: {damage}" for damage in self._inner.damage()])

    @property
    def path(self) -> Path | None:
        """The store's folder, or `None` in memory."""
        return self._inner.path()

    def record(self, before: str, after: str) -> None:
        """Record that `after` followed `before`, outside any session."""
        self._inner.record(before, after)

    def score(self, before: str, after: str) -> float:
        """The share of `before`'s successors that were `after`, from 0 to 1."""
        return self._inner.score(before, after)

    def top_k(self, before: str, k: int = 5) -> list[tuple[str, float]]:
        """The `k` tools that most often followed `before`, with their scores. Ties go by name."""
        return self._inner.top_k(before, k)

    def learn(self, sessions: Iterable[Transcript]) -> dict[str, int]:
        """Add sessions such as `{"session": "id", "turns": [{"query": "text", "calls": ["a", "b"]}]}`.

        A list of messages stands for a session without an id, which is new every time. One with an id
        adds only what the store lacks. Returns how many `sessions` were read, how many `calls` and
        `pairs` were new, how many calls were `known`, and how many of those were `amended` to failures.
        """
        if isinstance(sessions, (str, Path, Mapping)):
            raise TypeError("learn takes a list of sessions; for files use learn_logs")
        learned, left_out = self._inner.learn([(to_json(session, LogError), None) for session in sessions])
        warn_of(left_out)
        return learned

    def learn_messages(self, messages: Sequence[Any], *, session: str | None = None) -> dict[str, int]:
        """Learn one conversation from its OpenAI, Anthropic or LangChain messages.

        Under the same `session` id, a conversation that has grown adds only its new calls.
        """
        learned, left_out = self._inner.learn([(to_json(messages, LogError), session)])
        warn_of(left_out)
        return learned

    def learn_logs(self, *paths: StrPath, strict: bool = False) -> dict[str, int]:
        """Learn from files and folders of agent logs, as `toolcue learn` does.

        Damaged lines are skipped with a `ToolcueWarning`, or with `strict` raise `LogError`.
        """
        learned, skipped = self._inner.learn_logs(paths, strict)
        warn_of(skipped)
        return learned

    @overload
    def export(
        self,
        format: None = None,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        tools: Iterable[str] = (),
        min_count: int | None = None,
    ) -> dict[str, dict[str, int]]: ...

    @overload
    def export(
        self,
        format: Format,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        tools: Iterable[str] = (),
        min_count: int | None = None,
    ) -> str: ...

    def export(
        self,
        format: Format | None = None,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        tools: Iterable[str] = (),
        min_count: int | None = None,
    ) -> dict[str, dict[str, int]] | str:
        """The raw counts: `export()["a"]["b"]` is how often b followed a.

        Args:
            format: Return the text that `toolcue export --format` writes instead.
            since: Only calls at or after this time.
            until: Only calls before this time.
            tools: Only tools that match one of these patterns.
            min_count: Only pairs that were seen this often. Not for "sessions", "chainweaver" or "csv".
        """
        if min_count is not None and format in ("sessions", "chainweaver", "csv"):
            raise SettingError(f"min_count is for counts, dfg, dot and mermaid; {format} lists every call")
        if format is None and (since, until, tools, min_count) == (None, None, (), None):
            return self._inner.counts()
        picked = _native.Filter(timestamp(since), timestamp(until), tools, min_count)
        text = _native.export(self._inner, "counts" if format is None else format, picked)
        return dict(json.loads(text)) if format is None else text

    def chains(
        self,
        *,
        top: int = 20,
        since: datetime | None = None,
        until: datetime | None = None,
        tools: Iterable[str] = (),
        min_count: int = 2,
    ) -> dict[str, Any]:
        """The `top` frequent chains, loops and failing tools, as `toolcue chains --json` prints them."""
        picked = _native.Filter(timestamp(since), timestamp(until), tools, min_count)
        return _native.chains(self._inner, picked, top)

    def report(self, *, title: str | None = None, requests: bool = False) -> str:
        """One self-contained HTML page about the history. With `requests`, it quotes a few for each tool."""
        return _native.report(self._inner, title, requests, [])

    def stats(self) -> dict[str, Any]:
        """How many sessions, calls and bytes the store has, and the times of its `first` and `last` event."""
        stats = self._inner.stats()
        for end in ("first", "last"):
            if stats[end] is not None:
                stats[end] = datetime.fromtimestamp(stats[end], timezone.utc)
        return stats

    def verify(self) -> dict[str, Any]:
        """Check every byte of the store against its checksums. `damage` is empty in a sound one."""
        return self._inner.verify()

    def rename(self, old: str, new: str) -> int:
        """Move a tool's history to another name, and return how many events that is."""
        return self._inner.rename(old, new)

    def forget(
        self,
        *,
        session: str | None = None,
        tool: str | None = None,
        before: datetime | None = None,
        older_than: Seconds | None = None,
        dry_run: bool = False,
    ) -> dict[str, int]:
        """Remove history for good, and count what went. Name exactly one of the first four arguments.

        If the store syncs, the next sync removes the same from the database and from every other host.

        Args:
            session: Every session of this name.
            tool: Every call of this tool.
            before: Everything from before this time.
            older_than: Everything older than this.
            dry_run: Only count.
        """
        age = None if older_than is None else seconds(older_than)
        return self._inner.forget((session, tool, timestamp(before), age), dry_run)

    def __repr__(self) -> str:
        return f"CoOccurrenceTracker({'' if self.path is None else repr(str(self.path))})"


Store: TypeAlias = StrPath | CoOccurrenceTracker


def open_store(store: Store | None) -> CoOccurrenceTracker:
    return store if isinstance(store, CoOccurrenceTracker) else CoOccurrenceTracker(store)
