"""Python's values in the forms that the compiled module takes."""

import dataclasses
import importlib
import json
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, TypeAlias

from ._errors import ToolcueError, ToolcueWarning

StrPath: TypeAlias = str | os.PathLike[str]
Seconds: TypeAlias = float | timedelta
Weight: TypeAlias = float | Literal["auto"]
# A session such as {"turns": [{"query": "text", "calls": ["a"]}]}, or a list of messages.
Transcript: TypeAlias = Mapping[str, Any] | Sequence[Any]

_MOST_NOTICES = 5


def to_json(value: object, error: type[ToolcueError]) -> str:
    value = plain_items(value, error)
    try:
        text = json.dumps(value, ensure_ascii=False, skipkeys=True, default=_plain_or_text)
        if "NaN" in text or "Infinity" in text:
            # JSON has neither, and `dumps` has no hook for floats.
            text = json.dumps(json.loads(text, parse_constant=lambda _: None), ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as cause:
        raise error(f"not usable as JSON: {cause}") from cause
    return text


def plain_items(value: object, error: type[ToolcueError]) -> object:
    """`value` and its items must be data. Deeper down, as in a default or an argument, anything goes."""
    try:
        value = plain(value)
        return list(map(plain, value)) if isinstance(value, (list, tuple)) else value
    except (TypeError, ValueError, RecursionError) as cause:
        raise error(f"not usable as JSON: {cause}") from cause


def _plain_or_text(value: object) -> object:
    try:
        return plain(value)
    except (TypeError, ValueError, OverflowError):
        return str(value)


def plain(value: Any) -> object:
    """The providers' SDKs, MCP and LangChain all hand out pydantic models."""
    if value is None or isinstance(value, (dict, list, tuple, str, int, float)):
        return value
    if not isinstance(value, type):
        if definition := _framework_tool(value):
            return definition
        if hasattr(value, "model_dump"):
            try:
                return value.model_dump(by_alias=True, exclude_none=True)
            except (ValueError, RecursionError):
                # pydantic refuses a deep tree, so it is taken a level at a time.
                return {name: field for name, field in value if field is not None}
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, datetime):
        return value.astimezone().isoformat()
    if isinstance(value, bytes):
        return None  # An image or a file in a message, which routing does not read.
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"found a {type(value).__name__} where plain data was expected")


def _framework_tool(value: Any) -> dict[str, Any] | None:
    """The definition of an agent framework's tool, whose fields do not hold its parameters as plain data."""
    if hasattr(type(value), "tool_call_schema"):  # LangChain
        calling = importlib.import_module("langchain_core.utils.function_calling")
        schema = calling.convert_to_openai_tool(value).get("function", {}).get("parameters", {})
    elif hasattr(value, "params_json_schema"):  # OpenAI Agents
        schema = value.params_json_schema
    elif hasattr(type(value), "tool_def"):  # pydantic-ai
        schema = value.tool_def.parameters_json_schema
    else:
        return None
    return {"name": value.name, "description": value.description or "", "inputSchema": schema}


def seconds(length: Seconds) -> float:
    return length.total_seconds() if isinstance(length, timedelta) else length


def timestamp(time: datetime | None) -> float | None:
    if time is not None and not isinstance(time, datetime):
        raise TypeError(f"expected a datetime, not {time!r}")
    return None if time is None else time.timestamp()


def warn_of(notices: Sequence[str], stacklevel: int = 3) -> None:
    """One warning for them all, blamed on the caller's caller."""
    if notices:
        more = [f"and {len(notices) - _MOST_NOTICES} more"] if len(notices) > _MOST_NOTICES else []
        warnings.warn("; ".join([*notices[:_MOST_NOTICES], *more]), ToolcueWarning, stacklevel=stacklevel)
