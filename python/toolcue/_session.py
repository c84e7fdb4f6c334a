"""One conversation."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import LogError
from ._evidence import warn_if_model_failed
from ._limits import Limits
from ._native import Shortlist
from ._values import Transcript, to_json

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Session:
    """Routes each step of one conversation, and records its calls. Made by `Router.session`.

    Threads may share one. A forked child goes on with it, and records it as a new session.
    """

    def __init__(self, inner: _native.Session, name: str | None, /) -> None:
        self._inner = inner
        self._name = name
        # Set if it has an embedding model, whose failures are passed on as warnings.
        self._router: _native.Router | None = None

    def ask(self, request: str) -> None:
        """Start a turn with what the user asked."""
        self._inner.ask(request)

    def resume(self, conversation: Transcript, *, shown: Iterable[str] = ()) -> None:
        """Take up a conversation that began elsewhere, as before a restart, in place of what this one held.

        Args:
            conversation: Its messages, or a session, as for `Router.route`. The calls in it are taken to
                be in the store already, with the requests before them.
            shown: The names on the list of its last model call, in order.
        """
        self._inner.resume(to_json(conversation, LogError), shown)

    def route(self, **limits: Unpack[Limits]) -> Shortlist:
        """The shortlist for the next step, by `working_set`, `k`, `budget` and the other `Limits`."""
        shortlist = self._inner.route(limits)
        if self._router is not None:
            warn_if_model_failed(self._router)
        return shortlist

    def search(self, query: str, **limits: Unpack[Limits]) -> Shortlist:
        """Search for a model that lacks the tool it needs, with its own words in place of the request.

        What it finds is on every shortlist for the rest of the turn, and the first call to such a tool is
        recorded as a miss of the shortlist. Under a working set it finds up to five tools, which the next
        route takes in.
        """
        return self._inner.search(query, limits)

    def record(self, tool: str, *, failed: bool = False, together: bool = False) -> None:
        """Record a call. The next route knows of it.

        Args:
            tool: The tool's name.
            failed: It returned an error. Such a call is tallied, and skipped in the chain.
            together: The model made it in the same step as the call before.

        Raises:
            StoreError: The call was not stored. This session still goes by it.
        """
        self._inner.record(tool, failed, together)

    @property
    def transcript(self) -> dict[str, Any]:
        """The latest turns and calls, as `{"turns": [{"query": "text", "calls": ["a"]}]}`."""
        return self._inner.transcript()

    def __repr__(self) -> str:
        turns = self.transcript["turns"]
        name = "" if self._name is None else f" {self._name!r}"
        return f"<Session{name}: {len(turns)} turns, {sum(len(turn['calls']) for turn in turns)} calls>"
