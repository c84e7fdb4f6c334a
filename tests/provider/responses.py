"""OpenAI's Responses."""

from collections.abc import Iterator

from . import openai_parts, rules
from .models import Model
from .prompt import Block, Json, Prompt, Reply, pieces, rendered, require


class Responses:
    name = "responses"
    error = staticmethod(openai_parts.error)

    def __init__(self) -> None:
        # A client may send the id of a response, an item or a conversation in place of the items.
        self.stored: dict[str, list[Json]] = {}

    def recall(self, id_: str) -> list[Json]:
        require(id_ in self.stored, f"Nothing is stored with the id {id_!r}.")
        return self.stored[id_]

    def items(self, request: Json) -> list[Json]:
        earlier, given = request.get("previous_response_id"), request["input"]
        items = list(self.recall(earlier) if earlier else self.stored.get(request.get("conversation"), []))
        for item in [{"role": "user", "content": given}] if isinstance(given, str) else given:
            items += self.recall(item["id"]) if item.get("type") == "item_reference" else [item]
        return items

    def read(self, request: Json, model: Model, betas: set[str]) -> Prompt:
        prompt = openai_parts.with_tools(request)
        prompt.blocks += openai_parts.content(request, "instructions", "system", request.get("instructions"))
        for at, item in enumerate(self.items(request)):
            path, kind = f"input.{at}", item.get("type", "message")
            if kind == "message":
                prompt.blocks += openai_parts.content(request, path, item["role"], item["content"])
            elif kind == "function_call":
                prompt.blocks.append(openai_parts.call(path, item["call_id"], item))
            elif kind == "function_call_output":
                prompt.blocks.append(openai_parts.result(request, path, item["call_id"], item["output"]))
            elif kind in ("additional_tools", "tool_search_output"):
                require(model.takes_additional_tools, f"{path}: {kind} is not supported on this model.")
                is_placed = kind == "tool_search_output" or item.get("role") == "developer"
                require(is_placed, f"{path}: the role of additional_tools must be 'developer'.")
                prompt.offered.update(tool["name"] for tool in item["tools"] if "name" in tool)
                prompt.blocks.append(Block(path, "developer", "content", list(map(rendered, item["tools"]))))
            else:
                prompt.blocks.append(Block(path, "assistant", "content", rendered(item)))
        rules.check(prompt, longest_name=64)
        return prompt

    def write(self, request: Json, reply: Reply) -> Json:
        part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
        message = {"type": "message", "id": f"msg_{reply.number}", "role": "assistant", "content": [part]}
        calls = [
            {"type": "function_call", "id": f"fc_{id_}", "call_id": id_, "name": name, "arguments": arguments}
            for id_, name, arguments in reply.calls
        ]
        output = [item | {"status": "completed"} for item in ([message] if reply.text else []) + calls]
        id_, usage = f"resp_{reply.number}", reply.usage
        if request.get("store") is not False:
            self.stored[id_] = self.items(request) + output
            if conversation := request.get("conversation"):
                self.stored[conversation] = self.stored[id_]
            self.stored.update({item["id"]: [item] for item in output})
        return {
            "id": id_,
            "object": "response",
            "created_at": 1,
            "model": reply.model,
            "status": "completed",
            "error": None,
            "incomplete_details": None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": request.get("tool_choice") or "auto",
            "tools": request.get("tools") or [],
            "usage": {
                "input_tokens": usage.total,
                "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.written},
                "output_tokens": reply.output_tokens,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": usage.total + reply.output_tokens,
            },
        }

    def stream(self, request: Json, whole: Json) -> Iterator[Json]:
        for number, (kind, fields) in enumerate(events(whole)):
            yield {"type": f"response.{kind}", "sequence_number": number} | fields


def events(whole: Json) -> Iterator[tuple[str, Json]]:
    begun = {"status": "in_progress"}
    for kind in ("created", "in_progress"):
        yield kind, {"response": whole | begun | {"output": [], "usage": None}}
    for at, item in enumerate(whole["output"]):
        place = {"output_index": at, "item_id": item["id"]}
        if item["type"] == "message":
            (part,) = item["content"]
            place["content_index"] = 0
            yield "output_item.added", {"output_index": at, "item": item | begun | {"content": []}}
            yield "content_part.added", place | {"part": part | {"text": ""}}
            for piece in pieces(part["text"]):
                yield "output_text.delta", place | {"delta": piece, "logprobs": []}
            yield "output_text.done", place | {"text": part["text"], "logprobs": []}
            yield "content_part.done", place | {"part": part}
        else:
            yield "output_item.added", {"output_index": at, "item": item | begun | {"arguments": ""}}
            for piece in pieces(item["arguments"]):
                yield "function_call_arguments.delta", place | {"delta": piece}
            yield "function_call_arguments.done", place | {"arguments": item["arguments"]}
        yield "output_item.done", {"output_index": at, "item": item}
    yield "completed", {"response": whole}
