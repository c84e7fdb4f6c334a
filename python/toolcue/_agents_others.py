"""The agents that a run of the OpenAI Agents SDK reaches, and that nobody has wrapped.

A handoff's target may be chosen as the run goes, and `as_tool` keeps its agent in a closure, so they cannot be swapped
for copies. Every agent is asked for its tools by one method, though. That is hooked, and does as before outside a run.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from agents import AgentBase, RunContextWrapper, Tool

Filter = Callable[[AgentBase[Any], RunContextWrapper[Any], list[Tool]], Awaitable[list[Tool]]]

_filter: ContextVar[Filter | None] = ContextVar("toolcue_filter", default=None)
_hooked: weakref.WeakSet[object] = weakref.WeakSet()


@contextmanager
def filtering(allowed: Filter) -> Iterator[None]:
    """Around the start of a run, each of whose agents then has only the tools that `allowed` leaves."""
    _hook(AgentBase)
    token = _filter.set(allowed)
    try:
        yield
    finally:
        _filter.reset(token)


def _hook(kind: Any) -> None:
    """A subclass may add tools to those of its base, so it is hooked too."""
    own = vars(kind).get("get_all_tools")
    if own and own not in _hooked:

        @functools.wraps(own)
        async def get_all_tools(agent: AgentBase[Any], run_context: RunContextWrapper[Any]) -> list[Tool]:
            tools: list[Tool] = await own(agent, run_context)
            allowed = _filter.get()
            return await allowed(agent, run_context, tools) if allowed else tools

        _hooked.add(get_all_tools)
        kind.get_all_tools = get_all_tools
    for subclass in kind.__subclasses__():
        _hook(subclass)
