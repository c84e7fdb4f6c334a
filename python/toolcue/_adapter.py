"""The adapters' own layer, for a framework that has no adapter."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from . import _native
from ._adapter_backend import (
    SEARCH_DESCRIPTION,
    SEARCH_SCHEMA,
    SEARCH_TOOL,
    AdapterBackend,
    AdapterOptions,
    History,
)
from ._catalog import Tools, read_catalog
from ._errors import LogError
from ._router import Router
from ._values import Transcript, to_json

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Adapter:
    """What the framework adapters do, for any other framework or a loop of your own. Threads may share one.

    Args:
        tools: All the tools of all users: a `Catalog`, or anything that one can be made from.
        narrow: With `False`, show every allowed tool and only record.
        search_tool: The name of the tool that the model finds more tools with.
        **options: Those of every adapter, which docs/frameworks.md lists. Start with `working_set="list"`.
    """

    def __init__(
        self,
        tools: Tools,
        *,
        narrow: bool = True,
        search_tool: str = SEARCH_TOOL,
        **options: Unpack[AdapterOptions],
    ) -> None:
        self._backend = AdapterBackend(options, narrow=narrow, search_tool=search_tool)
        self.set_catalog(tools)

    @property
    def router(self) -> Router:
        """The router behind it, whose `tracker` has the history."""
        return self._backend.router

    @property
    def search_tool(self) -> dict[str, Any] | None:
        """The search tool's definition, in MCP's shape. `None` if the model is shown every tool."""
        name, schema = self._backend.search_tool, copy.deepcopy(SEARCH_SCHEMA)
        return (
            None if name is None else {"name": name, "description": SEARCH_DESCRIPTION, "inputSchema": schema}
        )

    def set_catalog(self, tools: Tools) -> None:
        """Replace the tools. Conversations have them from their next step on."""
        self._tools = self._backend.native.catalog_list(read_catalog(tools))

    def conversation(
        self, id: str | None = None, *, context: Any = None, state: str | None = None
    ) -> Conversation:
        """The conversation of this id, for one run. Without an id, a new one.

        Args:
            id: What it is known and recorded by, such as a thread id.
            context: What `allow`, `deny` and `store` get, where those are functions.
            state: The `Conversation.state` that was saved with its messages, if there is one.
        """
        if not isinstance(state, str | None):
            raise TypeError(f"state must be the text of Conversation.state, not {state!r}")
        return Conversation(self, self._backend.conversation(id, id, context), state)


class Conversation:
    """One conversation, under the filters of one run. Made by `Adapter.conversation`."""

    def __init__(self, adapter: Adapter, inner: _native.Conversation, state: str | None, /) -> None:
        self._adapter = adapter
        self._inner = inner
        self._state = state
        inner.offer(adapter._tools)

    def step(self, messages: Transcript, *, required: Iterable[str] = ()) -> list[str]:
        """Call before each model call. Returns the names of the tools to send, in order, after the search tool.

        Args:
            messages: The conversation so far, as for `Router.route`.
            required: Tools that this model call must have, as for a `tool_choice`.
        """
        backend, tools = self._adapter._backend, self._adapter._tools
        others = int(backend.search_tool is not None)
        names, _ = backend.step(
            self._inner, tools, self._history(messages), required=required, other_tools=others
        )
        self._state = self._inner.state
        return names

    def resume(self, messages: Transcript) -> None:
        """Call in place of `step` if the messages end with calls that are about to run, as after an approval."""
        self._inner.resume(self._adapter._tools, self._history(messages))

    def search(self, query: str) -> str:
        """Run the search tool, and return the text for the model. The next step lists what it finds."""
        return self._inner.answer_search(query)

    def refusal(self, name: str) -> str | None:
        """`None` if the tool of exactly this name may run. Otherwise the text to answer the model with."""
        is_allowed = name in self._inner.tools and self._inner.allows(name)
        return None if is_allowed else self._inner.refusal(name)

    def record(self, tool: str, *, failed: bool = False) -> None:
        """Record a call that has run. Those since the last `step` are one step."""
        self._inner.record(tool, failed)

    @property
    def state(self) -> str | None:
        """Text to save with the messages, so that another process goes on with the same list."""
        return self._state

    def _history(self, messages: Transcript) -> History:
        return History(to_json(messages, LogError), None, self._state)
