"""Sharing history between hosts through PostgreSQL."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

from . import _native
from ._errors import ToolcueError
from ._tracker import Store, open_store
from ._values import Seconds, seconds

if TYPE_CHECKING:
    from typing_extensions import Self

_MOVED = ("pushed", "pulled", "erased", "unreadable")

# A task runs until it is stopped, whether or not its caller keeps it.
_running: set[SyncTask] = set()
_lock = threading.RLock()


class Fleet:
    """The hosts that share history through one scope of one PostgreSQL database. It does not connect yet.

    Args:
        url: A `postgres://` URL or libpq's `key=value` form. By default, `$TOOLCUE_POSTGRES_URL`.
        scope: History is shared only with hosts that name the same one.
        timeout: How long to wait for any one answer from the server.
    """

    def __init__(self, url: str | None = None, *, scope: str = "default", timeout: Seconds = 60) -> None:
        self._inner = _native.Fleet(url, scope, seconds(timeout))
        self._scope = scope

    def sync(self, store: Store) -> dict[str, int]:
        """Push the store's new events and pull those of the other hosts.

        Returns how many were `pushed`, `pulled`, `erased` by another host's `forget`, and `unreadable`.
        """
        tracker = open_store(store)
        return dict(zip(_MOVED, self._inner.sync(tracker._inner), strict=True))

    def spawn(self, store: Store, *, interval: Seconds = 30) -> SyncTask:
        """Sync now and then about once per `interval`, on a thread of its own. Routing never waits for it."""
        tracker = open_store(store)
        return SyncTask(lambda: self._inner.spawn(tracker._inner, seconds(interval)))

    def __repr__(self) -> str:
        return f"<Fleet of scope {self._scope!r}>"


class SyncTask:
    """A sync that repeats until `stop` or the end of a `with` block. Made by `Fleet.spawn`.

    A fork waits for one last sync. The task then goes on in the parent, and is stopped in the child.
    """

    def __init__(self, start: Callable[[], _native.SyncTask], /) -> None:
        self._start = start
        self._earlier: Counter[str] = Counter()
        self._error: ToolcueError | None = None
        with _lock:
            self._inner: _native.SyncTask | None = start()
            _running.add(self)

    @property
    def total(self) -> dict[str, int]:
        """All that the task has moved so far, as `Fleet.sync` counts it."""
        inner = self._inner
        moved = (0, 0, 0, 0) if inner is None else inner.status()[0]
        return {key: self._earlier[key] + count for key, count in zip(_MOVED, moved, strict=True)}

    @property
    def last_error(self) -> ToolcueError | None:
        """Why the latest sync failed, or `None` if it did not."""
        inner = self._inner
        return self._error if inner is None else inner.status()[1]

    def stop(self) -> dict[str, int]:
        """Sync one last time, end the task, and return its `total`. Raises if that sync fails."""
        with _lock:
            if self in _running:
                _running.remove(self)
                self._end_thread()
                if self._error is not None:
                    raise self._error
        return self.total

    def _end_thread(self) -> None:
        inner, self._inner = self._inner, None
        if inner is not None:
            moved, self._error = inner.stop()
            self._earlier.update(dict(zip(_MOVED, moved, strict=True)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<SyncTask, {'running' if self in _running else 'stopped'}: {self.total}>"


def pause_tasks() -> None:
    """A child must not inherit a store that a sync thread has locked."""
    _lock.acquire()
    for task in _running:
        task._end_thread()


def resume_tasks() -> None:
    try:
        for task in _running:
            task._inner = task._inner or task._start()
    finally:
        _lock.release()


def abandon_tasks() -> None:
    global _lock
    _lock = threading.RLock()
    _running.clear()
