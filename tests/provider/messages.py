"""Anthropic's Messages."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from . import rules
from .models import Model
from .prompt import Block, Json, Prompt, Reply, compact, parts, pieces, rendered, require

BY_REFERENCE, INLINE = "mid-conversation-tool-changes-2026-07-01", "inline-tools-2026-09-15"
LIVES = {"5m": 300, "1h": 3600}


class Messages:
    name = "messages"

    def error(self, message: str) -> Json:
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}

    def read(self, request: Json, model: Model, betas: set[str]) -> Prompt:
        prompt = Reader(model, betas).read(request)
        choice = request.get("tool_choice") or {}
        prompt.chosen = [choice["name"]] if "name" in choice else []
        is_forced = choice.get("type") in ("any", "tool")
        require(not (is_forced and model.refuses_forced_calls), "tool_choice cannot force this model's call.")
        rules.check(prompt, longest_name=128)
        check_system_messages(request["messages"])
        place_marks(prompt, request)
        return prompt

    def write(self, request: Json, reply: Reply) -> Json:
        thought = {"type": "thinking", "thinking": "Let me see.", "signature": reply.signature}
        content: list[Json] = [thought] if reply.signature else []
        content += parts(reply.text)
        for id_, name, arguments in reply.calls:
            content.append({"type": "tool_use", "id": id_, "name": name, "input": parsed(arguments)})
        usage = reply.usage
        return {
            "id": f"msg_{reply.number}",
            "type": "message",
            "role": "assistant",
            "model": reply.model,
            "content": content,
            "stop_reason": "tool_use" if reply.calls else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.fresh,
                "cache_read_input_tokens": usage.cached,
                "cache_creation_input_tokens": usage.written,
                "cache_creation": {
                    "ephemeral_5m_input_tokens": usage.written - usage.written_long,
                    "ephemeral_1h_input_tokens": usage.written_long,
                },
                "output_tokens": reply.output_tokens,
            },
        }

    def stream(self, request: Json, whole: Json) -> Iterator[Json]:
        begun = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
        yield {"type": "message_start", "message": whole | begun}
        yield {"type": "ping"}
        for at, block in enumerate(whole["content"]):
            empty, deltas = split(block)
            yield {"type": "content_block_start", "index": at, "content_block": block | empty}
            yield from ({"type": "content_block_delta", "index": at, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": at}
        usage = {key: count for key, count in whole["usage"].items() if key != "cache_creation"}
        ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": usage}
        yield {"type": "message_stop"}


class Reader:
    """Reads a request in order, since a reference is valid only after its tool's definition."""

    def __init__(self, model: Model, betas: set[str]) -> None:
        self.model, self.betas, self.prompt = model, betas, Prompt()
        self.known: dict[str, Json] = {}

    def read(self, request: Json) -> Prompt:
        blocks = self.prompt.blocks
        for at, tool in enumerate(request.get("tools") or []):
            self.prompt.declared.append(tool["name"])
            self.define(tool)
            if not tool.get("defer_loading"):
                blocks.append(Block(f"tools.{at}", "tools", "content", rendered(tool), marks=marks(tool)))
        for at, part in enumerate(parts(request.get("system"))):
            blocks.append(self.block(f"system.{at}", "instructions", part))
        for number, message in enumerate(request["messages"]):
            for at, part in enumerate(parts(message["content"])):
                blocks.append(self.block(f"messages.{number}.content.{at}", message["role"], part))
        return self.prompt

    def define(self, tool: Json) -> Json:
        self.known[tool["name"]] = rendered(tool)
        if tool.get("defer_loading"):
            require(not marks(tool), f"The deferred tool {tool['name']!r} cannot have cache_control.")
        else:
            self.prompt.offered.add(tool["name"])
        return rendered(tool)

    def load(self, name: str) -> Json:
        """A deferred definition joins the prompt where it is referred to, and is bound from then on."""
        require(name in self.known, f"Tool reference {name!r} not found in available tools.")
        self.prompt.offered.add(name)
        return self.known[name]

    def block(self, path: str, role: str, part: Json) -> Block:
        kind = part["type"]
        if kind in ("tool_addition", "tool_removal"):
            return self.change(path, role, part)
        if kind == "tool_use":
            return Block(
                path, role, "call", [part["id"], part["name"], part["input"]], "", part["id"], marks(part)
            )
        if kind == "tool_result":
            id_, inner = part["tool_use_id"], parts(part.get("content"))
            body = [self.load(one["tool_name"]) if "tool_name" in one else rendered(one) for one in inner]
            text = "\n".join(one.get("text", "") for one in inner)
            return Block(
                path,
                "tool",
                "result",
                [id_, bool(part.get("is_error")), *body],
                text,
                id_,
                marks(part, *inner),
            )
        if kind == "thinking":
            require(not marks(part), f"{path}: a thinking block cannot have cache_control.")
            return Block(path, role, "thinking", rendered(part))
        return Block(path, role, "content", rendered(part), part.get("text", ""), marks=marks(part))

    def change(self, path: str, role: str, part: Json) -> Block:
        kind, tool = part["type"], part["tool"]
        require(self.model.takes_tool_addition, f"{path}: {kind} is not supported on this model.")
        require(role == "system", f"{path}: {kind} is only allowed in a message with the role system.")
        if kind == "tool_addition" and tool["type"] == "tool_definition":
            require(INLINE in self.betas, f"{path}: tool_definition needs the beta {INLINE}.")
            definition = tool["definition"]
            return Block(path, role, "content", self.define(definition), marks=marks(part, definition))
        require(self.betas & {BY_REFERENCE, INLINE}, f"{path}: {kind} needs the beta {BY_REFERENCE}.")
        body = self.load(tool["name"])
        if kind == "tool_removal":
            self.prompt.offered.remove(tool["name"])
            body = {kind: tool["name"]}
        return Block(path, role, "content", body, marks=marks(part))


def marks(*holders: Json) -> list[int]:
    return [LIVES[mark.get("ttl") or "5m"] for holder in holders if (mark := holder.get("cache_control"))]


def place_marks(prompt: Prompt, request: Json) -> None:
    """Puts the request's own mark on the last block, and checks them all."""
    count = sum(len(block.marks) for block in prompt.blocks) + len(marks(request))
    require(count <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {count}.")
    if automatic := marks(request):
        last = next(block for block in reversed(prompt.blocks) if block.kind != "thinking")
        require(
            last.marks in ([], automatic), "The top-level cache_control and the last block's differ in ttl."
        )
        last.marks = automatic
    lives = [life for block in prompt.blocks for life in block.marks]
    require(lives == sorted(lives, reverse=True), "A cache_control of 1h must not come after one of 5m.")


def check_system_messages(messages: list[Json]) -> None:
    roles = [role for role, _ in groupby(message["role"] for message in messages if message.get("content"))]
    for before, role, after in zip([None, *roles], roles, [*roles[1:], "assistant"]):
        require(
            role != "system" or (before, after) == ("user", "assistant"),
            "A system message must follow a user turn, and be last or precede an assistant turn.",
        )


def parsed(arguments: str) -> Any:
    """A raw step's arguments may be no JSON, and then stay a string."""
    with suppress(ValueError):
        return json.loads(arguments)
    return arguments


def split(block: Json) -> tuple[Json, list[Json]]:
    """The fields with which a streamed block starts, and the deltas that fill them."""
    kind = block["type"]
    if kind == "tool_use":
        text = block["input"] if isinstance(block["input"], str) else compact(block["input"])
        return {"input": {}}, [
            {"type": "input_json_delta", "partial_json": one} for one in ["", *pieces(text)]
        ]
    deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind])]
    if kind == "text":
        return {"text": ""}, deltas
    return {"thinking": "", "signature": ""}, [
        *deltas,
        {"type": "signature_delta", "signature": block["signature"]},
    ]
