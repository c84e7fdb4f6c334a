"""The tools of the OpenAI Agents SDK as the library's, and the library's definitions as the SDK's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from agents import FunctionTool, ProgrammaticToolCallingTool, Tool, ToolSearchTool, UserError
from agents.tool import (
    get_function_tool_origin,
    validate_responses_programmatic_tool_calling_configuration,
    validate_responses_tool_search_configuration,
)

from ._adapter_backend import Definition, Message

# What a request says of a tool beside its name, description and schema, each with its usual value.
_FORM = {
    "strict_json_schema": True,
    "allowed_callers": None,
    "output_json_schema": None,
    "_tool_namespace": None,
    "_tool_namespace_description": None,
}


def name_of(tool: FunctionTool) -> str:
    """A namespace counts as a server."""
    return tool.name if tool.qualified_name == tool.name else tool.qualified_name.replace(".", "__")


def definition(tool: FunctionTool) -> Definition:
    read_only = getattr(tool.mcp_annotations, "read_only_hint", None)
    server = getattr(get_function_tool_origin(tool), "mcp_server_name", None)
    return name_of(tool), tool.description, tool.params_json_schema, read_only, server


def form_of(tool: FunctionTool) -> dict[str, Any]:
    """What is unusual about a tool. Its stand-in needs that, once the tool itself has gone."""
    return {key: value for key, usual in _FORM.items() if (value := getattr(tool, key, usual)) != usual}


def stand_in(definition: Message, form: Mapping[str, Any]) -> FunctionTool:
    """A tool that is only there to be sent. Calls go by name to the agent's own."""

    async def never(context: object, arguments: str) -> None:
        raise NotImplementedError

    name = definition["name"]
    if namespace := form.get("_tool_namespace"):
        name = name.removeprefix(f"{namespace.replace('.', '__')}__")
    # Strict mode would rewrite the schema, which is as it was sent already.
    schema = definition["inputSchema"]
    tool = FunctionTool(name, definition["description"], schema, never, strict_json_schema=False)
    vars(tool).update({key: form.get(key, usual) for key, usual in _FORM.items()})
    return tool


def additional_tools(tools: Iterable[FunctionTool]) -> Message:
    """The item by which OpenAI's Responses adds tools inside a conversation."""
    entries: list[Message] = []
    for tool in tools:
        entry = {
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.params_json_schema,
            "strict": tool.strict_json_schema,
        }
        if not (name := tool._tool_namespace):
            entries.append(entry)
        elif known := next((each for each in entries if "tools" in each and each["name"] == name), None):
            known["tools"].append(entry)
        else:
            about = tool._tool_namespace_description or ""
            entries.append({"type": "namespace", "name": name, "description": about, "tools": [entry]})
    return {"type": "additional_tools", "role": "developer", "tools": entries}


def without_idle_hosted_tools(shown: list[Tool], all_tools: list[Tool]) -> list[Tool]:
    """The SDK refuses a tool that searches or calls others, if narrowing has left it none to work on."""
    for kind, validate in (
        (ToolSearchTool, validate_responses_tool_search_configuration),
        (ProgrammaticToolCallingTool, validate_responses_programmatic_tool_calling_configuration),
    ):
        is_present = any(isinstance(tool, kind) for tool in shown)
        # A fault in the agent's own list is left for the SDK to report.
        if is_present and not _passes(validate, shown) and _passes(validate, all_tools):
            shown = [tool for tool in shown if not isinstance(tool, kind)]
    return shown


def _passes(validate: Callable[[list[Tool]], None], tools: list[Tool]) -> bool:
    try:
        validate(tools)
    except UserError:
        return False
    return True
