"""Conversations that OpenAI keeps. Their requests hold only the new items, and so none of toolcue's states."""

from __future__ import annotations

import threading
from collections import OrderedDict

from ._agents_items import History

# A history shares most of its text with the one before it, so the true size is far less.
_KEPT_CHARS = 64 << 20
# About what a message takes beside its text.
_MESSAGE_CHARS = 300


class StoredConversations:
    """The latest histories, by the id of a response or a conversation."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._histories: OrderedDict[str, tuple[History, int]] = OrderedDict()
        self._size = 0

    def get(self, id: str | None) -> History:
        with self._lock:
            known = self._histories.get(id or "")
        return known[0] if known else History([], [], 0)

    def keep(self, id: str, history: History) -> None:
        texts = (message.get("content") or message.get("output") or "" for message in history.messages)
        size = sum(len(text) + _MESSAGE_CHARS for text in texts)
        size += sum(len(mark.get("state", "")) for mark in history.marks)
        with self._lock:
            self._size += size - self._histories.pop(id, (history, 0))[1]
            self._histories[id] = history, size
            while self._size > _KEPT_CHARS:
                self._size -= self._histories.popitem(last=False)[1][1]
