"""The adapters' own layer, for a framework that has no adapter."""

from __future__ import annotations

import copy
import functools
from typing import TYPE_CHECKING, Any

from ._adapter_backend import (
    SEARCH_DESCRIPTION,
    SEARCH_SCHEMA,
    SEARCH_TOOL,
    AdapterBackend,
    AdapterOptions,
)
from ._catalog import Tools, read_catalog
from ._recent import RecentMessages
from ._router import Router
from ._session import Session

if TYPE_CHECKING:
    from typing_extensions import Unpack

# As many as the library keeps.
_KEPT_CONVERSATIONS = 10_000


class Adapter:
    """What the framework adapters do, for any other framework or a loop of your own. Threads may share one.

    Args:
        tools: All the tools of all users: a `Catalog`, or anything that one can be made from.
        narrow: With `False`, show every allowed tool and only record.
        search_tool: The name of the tool that the model finds more tools with.
        **options: Those of every adapter, which docs/configure-an-adapter.md lists.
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
        self._recent = functools.lru_cache(_KEPT_CONVERSATIONS)(lambda id: RecentMessages())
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
        self._backend.native.set_catalog(read_catalog(tools))

    def conversation(
        self, id: str | None = None, *, context: Any = None, state: str | None = None
    ) -> Session:
        """The session of this id, for one run. Without an id, a new one.

        Args:
            id: What it is known and recorded by, such as a thread id.
            context: What `allow`, `deny` and `store` get, where those are functions.
            state: The `Session.state` that was saved with its messages, if there is one.
        """
        if not isinstance(state, str | None):
            raise TypeError(f"state must be the text of Session.state, not {state!r}")
        session = self._backend.session(id, id, context)
        return Session(session, id, state, self._backend.on_step, None if id is None else self._recent(id))
