"""Puts toolcue's cache marks into the body of a request to Anthropic's Messages, beside the application's own."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ._adapter_backend import cache_marks


def mark_cache(payload: dict[str, Any], after: str, *, takes_request_mark: bool = True) -> None:
    """Marks the tool named `after`, and the end. Some hosts of Claude take a mark only on a block."""
    blocks = [block for message in payload["messages"] for block in _blocks(message["content"])]
    inner = (each for block in blocks for each in _blocks(block.get("content")))
    holders = [payload, *_blocks(payload.get("tools")), *_blocks(payload.get("system")), *blocks, *inner]
    marks = cache_marks(holder.get("cache_control") for holder in holders)
    if marks["tools"] and payload.get("tools"):
        payload["tools"] = [
            {"cache_control": marks["tools"], **tool} if tool.get("name") == after else tool
            for tool in payload["tools"]
        ]
    end = payload if takes_request_mark else next(reversed(blocks), {})
    if marks["end"] and not end.get("cache_control"):
        end["cache_control"] = marks["end"]


def _blocks(content: object) -> Iterable[dict[str, Any]]:
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
