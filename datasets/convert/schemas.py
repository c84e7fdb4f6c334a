"""Turn the tool definitions that the sources use into MCP tools."""

import ast

from .records import Json, Tool


def tool(name: str, description: str | None, schema: Json = None) -> Tool:
    """One MCP tool. The schema is the source's own, except that its root type is `object`."""
    root = {"type": "object"} | {k: v for k, v in (schema or {}).items() if k != "type"}
    return {"name": name, "description": description or "", "inputSchema": root}


def function_tool(spec: Json) -> Tool:
    """From an OpenAI-style function definition, wrapped or not."""
    spec = spec.get("function", spec)
    return tool(spec["name"], spec.get("description"), spec.get("parameters"))


def object_schema(properties: dict[str, Json]) -> Json:
    """From `{name: schema}` where each schema may carry its own `required` flag."""
    plain = {n: {k: v for k, v in p.items() if k != "required"} for n, p in properties.items()}
    return {"properties": plain, "required": [n for n, p in properties.items() if p.get("required")]}


def rapidapi_schema(required: list[Json], optional: list[Json]) -> Json:
    properties = {
        p["name"]: {"type": p.get("type"), "description": p.get("description") or "", "required": flag}
        for flag, group in ((False, optional), (True, required))
        for p in group
    }
    return object_schema(properties)


def literal(node: ast.expr) -> Json:
    """A Python literal, with `Name(key=value)` calls read as dicts."""
    if isinstance(node, ast.Call):
        return {keyword.arg: literal(keyword.value) for keyword in node.keywords}
    if isinstance(node, ast.List):
        return [literal(item) for item in node.elts]
    return ast.literal_eval(node)
