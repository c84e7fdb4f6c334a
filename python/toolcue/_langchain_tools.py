"""LangChain's tools as the library's."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Iterable
from typing import Any, NamedTuple

from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_function, convert_to_openai_tool

from ._adapter_backend import AdapterBackend, Definition
from ._native import OfferedTool, ToolList

AnyTool = BaseTool | dict[str, Any]

# The keys by which LangChain and toolcue mark their own search tools.
LANGCHAIN_SEARCH = "langchain_tool_search"
OWN_SEARCH = "toolcue_search"


class Offer(NamedTuple):
    """The tools of one request."""

    tool_list: ToolList
    routed: dict[str, AnyTool]
    deferred: list[str]
    # Search tools and the provider's built-ins.
    others: list[AnyTool]


class ToolReader:
    """Working out a tool's schema takes about a millisecond, so it is done once for each tool."""

    def __init__(self, backend: AdapterBackend) -> None:
        self._backend = backend
        # By id, since tools cannot be hashed: the name, description and schema that were read, and the result.
        self._known: dict[int, tuple[str, str, object, OfferedTool]] = {}

    def offer(self, tools: Iterable[Any]) -> Offer:
        """This loop is most of what a step costs, so a tool that is known makes no call in it."""
        routed: dict[str, AnyTool] = {}
        offered, deferred, others = [], [], []
        find = self._known.get
        for tool in tools:
            known = find(id(tool))
            if (
                known
                and known[0] is tool.name
                and known[1] is tool.description
                and known[2] is tool.args_schema
            ):
                name, read, extras = known[0], known[3], tool.extras
            elif not is_routed(tool):
                others.append(tool)
                continue
            else:
                name, read = self.read(tool)
                extras = tool if isinstance(tool, dict) else tool.extras
            routed[name] = tool
            offered.append(read)
            if extras and extras.get("defer_loading"):
                deferred.append(name)
        return Offer(self._backend.native.tool_list(offered, None), routed, deferred, others)

    def read(self, tool: AnyTool) -> tuple[str, OfferedTool]:
        definition = _definition(tool)
        read = self._backend.tool(definition)
        if not isinstance(tool, dict):
            if id(tool) not in self._known:
                weakref.finalize(tool, self._known.pop, id(tool), None)
            self._known[id(tool)] = (tool.name, tool.description, tool.args_schema, read)
        return definition[0], read


def stand_in(definition: dict[str, Any]) -> BaseTool:
    """A tool that is only there to be sent. Calls go by name to the agent's own."""
    name, description, schema = definition["name"], definition["description"], definition["inputSchema"]
    return StructuredTool(name=name, description=description, args_schema=schema)


def is_own_search(tool: object) -> bool:
    return isinstance(tool, BaseTool) and OWN_SEARCH in (tool.metadata or {})


def is_routed(tool: object) -> bool:
    """Not a search tool, and not a provider's built-in, which is a dict with a type of its own or no name."""
    if isinstance(tool, dict):
        is_named = any(key in tool for key in ("function", "name", "toolSpec", "title"))
        return is_named and tool.get("type") in (None, "function", "custom", "object")
    return isinstance(tool, BaseTool) and not any(
        map((tool.metadata or {}).get, (OWN_SEARCH, LANGCHAIN_SEARCH))
    )


def _definition(tool: AnyTool) -> Definition:
    if isinstance(tool, dict):
        function = convert_to_openai_function(tool.get("function", tool))
        return function["name"], function.get("description"), function.get("parameters", {}), False, None
    metadata = tool.metadata or {}
    hints = (metadata.get("mcp") or {}).get("tool", {}).get("annotations", {})
    read_only = hints.get("read_only_hint") or metadata.get("readOnlyHint")
    schema = convert_to_openai_tool(tool).get("function", {}).get("parameters", {})
    return tool.name, tool.description, schema, read_only, _server(tool)


def _server(tool: BaseTool) -> str | None:
    """`langchain.mcp` notes a tool's server. langchain-mcp-adapters keeps it only in the tool's closure."""
    function = getattr(tool, "coroutine", None)
    if inspect.isfunction(function) and function.__module__ == "langchain_mcp_adapters.tools":
        name = inspect.getclosurevars(function).nonlocals.get("server_name")
    else:
        name = ((tool.metadata or {}).get("mcp") or {}).get("server", {}).get("name")
    return name if isinstance(name, str) else None
