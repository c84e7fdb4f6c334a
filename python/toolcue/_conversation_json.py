"""Messages and calls as JSON for the library, whatever a model or a tool has put into them.

The library's JSON has no lone surrogates, no integers past 64 bits, and a bounded depth. Python's values have all three.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from typing import Any

from ._errors import LogError
from ._values import plain, plain_items

# The library reads 128 levels, and puts a few of its own around what it was given.
_MOST_LEVELS = 100
_EXACT_INTEGERS = range(-(2**63), 2**64)
_SURROGATE = re.compile("[\ud800-\udfff]")
# A surrogate crosses as the replacement character and one of private use, so that text can be added around it.
_SHIFT = 0xF0000
_SHIFTED = re.compile("\ufffd([\U000fd800-\U000fdfff])")


def readable(value: object) -> str:
    """For what the library only reads. A part that cannot cross is left out."""

    def nearest(part: object) -> object:
        # The library reads a large integer as a float.
        return part if isinstance(part, int) and part.bit_length() < 1000 else None

    return _dumps(_fitted(plain_items(value, LogError), nearest))


def call_json(value: object) -> str:
    """A call's arguments as a model writes them. A lone surrogate is escaped, or no client could send it."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace").decode()


class RoundTrip:
    """For what the library hands back. A part that cannot cross waits here, and a placeholder goes for it."""

    def __init__(self) -> None:
        self._waiting: dict[str, object] = {}
        self._surrogates = 0

    def send(self, value: object) -> str:
        text = _dumps(_fitted(plain_items(value, LogError), self._placeholder, self._arguments))
        if not text.isascii():
            text, count = _SURROGATE.subn(lambda found: "\ufffd" + chr(ord(found[0]) + _SHIFT), text)
            self._surrogates += count
        return text

    def receive(self, text: str) -> Any:
        if self._surrogates:
            text = _SHIFTED.sub(lambda found: chr(ord(found[1]) - _SHIFT), text)
        return self._restored(json.loads(text)) if self._waiting else json.loads(text)

    def _placeholder(self, part: object) -> str:
        # Unicode keeps this character for a program's own use.
        name = f"\ufdd0{len(self._waiting)}"
        self._waiting[name] = part
        return name

    def _arguments(self, text: str) -> str:
        """The library parses arguments that come as text, so what is in them must be able to cross too."""
        before = len(self._waiting)
        try:
            fitted = _dumps(_fitted(json.loads(text), self._placeholder, self._arguments))
        except (ValueError, RecursionError):
            return text
        if len(self._waiting) == before and not _SURROGATE.search(fitted):
            return text
        # White space tells it from any other text that says the same.
        fitted += "\r" + f"{len(self._waiting):b}".replace("0", " ").replace("1", "\t")
        self._waiting[fitted] = text
        return fitted

    def _restored(self, value: object) -> object:
        if isinstance(value, dict):
            return {key: self._restored(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._restored, value))
        return self._waiting.get(value, value) if isinstance(value, str) else value


def _dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _fitted(
    whole: object, stand_in: Callable[[object], object], arguments: Callable[[str], str] = str
) -> object:
    """`whole` as plain data, with a stand-in for each part that cannot cross."""
    around: set[int] = set()

    def fit(value: Any) -> object:
        if value is None or isinstance(value, str):
            return value
        if isinstance(value, int):
            return value if int(value) in _EXACT_INTEGERS else stand_in(value)
        if isinstance(value, float):
            return value if math.isfinite(value) else stand_in(value)
        if len(around) >= _MOST_LEVELS or id(value) in around:
            return stand_in(value)
        around.add(id(value))
        try:
            if isinstance(value, dict):
                return {fit_key(key): fit_field(key, item) for key, item in value.items()}
            if isinstance(value, (list, tuple)):
                return list(map(fit, value))
            data = plain(value)
            return stand_in(value) if data is None else fit(data)
        except (TypeError, ValueError, OverflowError):
            return stand_in(value)
        finally:
            around.remove(id(value))

    def fit_key(key: object) -> str:
        return key if isinstance(key, str) else json.dumps(key)

    def fit_field(key: object, value: object) -> object:
        return arguments(value) if key == "arguments" and isinstance(value, str) else fit(value)

    return fit(whole)
