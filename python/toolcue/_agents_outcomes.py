"""How a call in the OpenAI Agents SDK really ended.

The SDK turns a tool's exception, its timeout and an MCP error result into ordinary output before any
hook sees them, so the tool's own function has to be watched.
"""

import copy
import functools
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from agents import FunctionTool

# Where the SDK's wrappers keep the function that they call, outermost first.
_WRAPPED_FUNCTIONS = ("_invoke", "_invoke_tool_impl")

# Inside a call, the errors that its MCP server has reported.
_mcp_errors: ContextVar[list[object] | None] = ContextVar("toolcue_mcp_errors", default=None)


def is_inside_call() -> bool:
    return _mcp_errors.get() is not None


def watched(tool: FunctionTool, report: Callable[[bool, object], Awaitable[None]]) -> FunctionTool:
    """A copy of `tool` that tells `report` whether each call failed, and its result or error."""
    tool = copy.copy(tool)
    holder: Any = tool
    slot = "on_invoke_tool"
    for inner in _WRAPPED_FUNCTIONS:
        if hasattr(getattr(holder, slot), inner):
            setattr(holder, slot, copy.copy(getattr(holder, slot)))
            holder, slot = getattr(holder, slot), inner
    function = getattr(holder, slot)

    @functools.wraps(function)
    async def invoke(context: Any, arguments: str) -> Any:
        errors: list[object] = []
        token = _mcp_errors.set(errors)
        try:
            result = await function(context, arguments)
        except BaseException as error:
            await report(True, str(error))  # A timeout arrives as a cancellation.
            raise
        finally:
            _mcp_errors.reset(token)
        await report(bool(errors), result)
        return result

    setattr(holder, slot, invoke)
    return tool


class _ErrorSpotter:
    """A server's `custom_data_extractor` is the only place that is told of `isError`."""

    def __init__(self, extractor: Callable[[Any], Any] | None) -> None:
        self._extractor = extractor

    def __call__(self, call: Any) -> Any:
        errors = _mcp_errors.get()
        if call.is_error and errors is not None:
            errors.append(call.tool_name)
        return self._extractor(call) if self._extractor else None


def watch_server(server: Any) -> None:
    extractor = getattr(server, "custom_data_extractor", None)
    if not isinstance(extractor, _ErrorSpotter):
        server.custom_data_extractor = _ErrorSpotter(extractor)
