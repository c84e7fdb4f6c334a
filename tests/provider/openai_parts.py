"""What Chat Completions and Responses read alike."""

from typing import Any

from .prompt import Block, Json, Prompt, parts, rendered

LIVES = {"30m": 1800, "12h": 43200}


def name_of(tool: Json) -> str | None:
    """Chat nests a tool under its type, and Responses does not. A built-in tool has no name."""
    return tool.get(tool["type"], tool).get("name")


def with_tools(request: Json) -> Prompt:
    """The start of a request's prompt, before any message."""
    prompt = Prompt(has_implicit_breakpoint=cache_options(request).get("mode") != "explicit")
    for at, tool in enumerate(request.get("tools") or []):
        names = [name] if (name := name_of(tool)) is not None else []
        prompt.declared += names
        if not tool.get("defer_loading"):
            prompt.offered.update(names)
            prompt.blocks.append(Block(f"tools.{at}", "tools", "content", rendered(tool)))
    if isinstance(choice := request.get("tool_choice"), dict):
        allowed = choice.get("allowed_tools", choice).get("tools", [choice])
        prompt.chosen = [name for tool in allowed if (name := name_of(tool))]
    return prompt


def cache_options(request: Json) -> Json:
    return request.get("prompt_cache_options") or {}


def content(request: Json, path: str, role: str, value: Any) -> list[Block]:
    blocks = []
    for part in parts(value):
        block = Block(path, role, "content", rendered(part), part.get("text", ""))
        if mark := part.get("prompt_cache_breakpoint"):
            block.marks.append(LIVES[mark.get("ttl") or cache_options(request).get("ttl", "30m")])
        blocks.append(block)
    return blocks


def call(path: str, id_: str, function: Json) -> Block:
    return Block(path, "assistant", "call", [id_, function["name"], function["arguments"]], call_id=id_)


def result(request: Json, path: str, id_: str, value: Any) -> Block:
    inner = content(request, path, "tool", value)
    text, marks = "\n".join(one.text for one in inner), [mark for one in inner for mark in one.marks]
    return Block(path, "tool", "result", [id_, *(one.body for one in inner)], text, id_, marks)


def error(message: str) -> Json:
    return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": None}}
