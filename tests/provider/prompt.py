"""A request and a reply, in one form for all three APIs."""

import hashlib
import json
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

Json = dict[str, Any]


class Refusal(Exception):
    """The provider answers with a 400."""


def require(condition: Any, message: str) -> None:
    if not condition:
        raise Refusal(message)


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def tokens(value: Any) -> int:
    return -(-len(compact(value).encode()) // 4)


def digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:24]


def parts(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if content and isinstance(content, str) else content or []


def rendered(part: Json) -> Json:
    """What the model reads of a part. Marks are left out, and only the order of nested keys matters."""
    if "text" in part:
        return {"text": part["text"]}
    marks = ("cache_control", "prompt_cache_breakpoint")
    return {key: part[key] for key in sorted(part) if key not in marks and part[key] is not None}


def pieces(text: str) -> list[str]:
    """A text in about three deltas, so that even `{}` has to be put together."""
    size = max(len(text) // 3, 1)
    return [text[at : at + size] for at in range(0, len(text), size)]


@dataclass
class Block:
    path: str
    # A tool's definition has the role `tools`, and a call's result has `tool`.
    role: str
    # This is `content`, `thinking`, `call` or `result`.
    kind: str
    body: Any
    text: str = ""
    call_id: str = ""
    # The life in seconds of each cache mark on the block.
    marks: list[int] = field(default_factory=list)


@dataclass
class Prompt:
    blocks: list[Block] = field(default_factory=list)
    # The names in `tools`, with those that are deferred.
    declared: list[str] = field(default_factory=list)
    # The names that the model can call directly.
    offered: set[str] = field(default_factory=set)
    chosen: list[str] = field(default_factory=list)
    has_implicit_breakpoint: bool = False
    # The signature for the reply's thinking, if the model binds it.
    signature: str = ""

    def prefixes(self) -> list[str]:
        """For each block, a digest of the prompt up to its end."""
        return list(accumulate((digest(block.role, compact(block.body)) for block in self.blocks), digest))


class Usage(NamedTuple):
    fresh: int
    cached: int
    written: int
    # The part of `written` that lives for an hour or more.
    written_long: int

    @property
    def total(self) -> int:
        return self.fresh + self.cached + self.written


class Call(NamedTuple):
    id: str
    name: str
    arguments: str


class Reply(NamedTuple):
    number: int
    model: str
    text: str
    calls: list[Call]
    usage: Usage
    signature: str

    @property
    def output_tokens(self) -> int:
        return tokens([self.text, *(call.name + call.arguments for call in self.calls)])
