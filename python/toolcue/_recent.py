"""The part of a long conversation that a step needs, so that its cost does not grow with the rest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from . import _native
from ._conversation_json import readable

_T = TypeVar("_T")

# The system text stands among these.
_FIRST_MESSAGES = 16
# Enough for the 256 calls that a session keeps of a turn, each with its result.
_LAST_MESSAGES = 512
# The cut moves this many messages at a time, so that most steps find it where the one before left it.
_STRIDE = 64


def recent(messages: Sequence[_T], request_before: Callable[[int], int | None]) -> tuple[list[_T], int]:
    """The first and last messages, with the request of the turn that is cut, and how many others there are.

    `request_before` gives the place of the last request before a place.
    """
    cut = (len(messages) - _LAST_MESSAGES) // _STRIDE * _STRIDE
    if cut <= _FIRST_MESSAGES:
        return list(messages), 0
    request = request_before(cut) or 0
    # Ranking also reads the reply that a request follows.
    asked = messages[max(request - 1, _FIRST_MESSAGES) : request + 1]
    kept = [*messages[:_FIRST_MESSAGES], *asked, *messages[cut:]]
    return kept, len(messages) - len(kept)


def recent_by(messages: Sequence[_T], is_request: Callable[[_T], object]) -> tuple[list[_T], int]:
    """`recent`, for a framework's own messages."""
    return recent(
        messages, lambda end: next((at for at in reversed(range(end)) if is_request(messages[at])), None)
    )


class RecentMessages:
    """`recent`, for one conversation's messages in any format, of which only the library can tell a request.

    It remembers how far it has looked, so that a long turn is searched only once.
    """

    def __init__(self) -> None:
        # Where the last search began, the request that it found, and a hash of the messages at both places.
        self._searched: tuple[int, int | None, int] = (0, None, 0)

    def of(self, messages: Sequence[Any]) -> tuple[list[Any], int]:
        return recent(messages, lambda end: self._request_before(messages, end))

    def _request_before(self, messages: Sequence[Any], end: int) -> int | None:
        def fingerprint(end: int, request: int | None) -> int:
            return hash(readable([messages[request or 0], messages[end - 1]]))

        start, request, known = self._searched
        if not 0 < start <= end or fingerprint(start, request) != known:
            start, request = 0, None
        for at in reversed(range(start, end, _STRIDE)):
            if (found := _native.latest_request(readable(messages[at : at + _STRIDE]))) is not None:
                request = at + found
                break
        self._searched = end, request, fingerprint(end, request)
        return request
