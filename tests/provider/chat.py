"""OpenAI's Chat Completions."""

from collections.abc import Iterator

from . import openai_parts, rules
from .models import Model
from .prompt import Json, Prompt, Reply, pieces, require


class Chat:
    name = "chat"
    error = staticmethod(openai_parts.error)

    def read(self, request: Json, model: Model, betas: set[str]) -> Prompt:
        prompt = openai_parts.with_tools(request)
        count, most = len(request.get("tools") or []), model.most_chat_tools
        require(most is None or count <= most, f"Invalid 'tools': {count} is over the maximum of {most}.")
        require(count or not request.get("tool_choice"), "tool_choice is only allowed when tools are sent.")
        for at, message in enumerate(request["messages"]):
            path, content = f"messages.{at}", message.get("content")
            if message["role"] == "tool":
                prompt.blocks.append(openai_parts.result(request, path, message["tool_call_id"], content))
                continue
            for part in content if isinstance(content, list) else []:
                is_addition = part["type"] in ("tool_addition", "additional_tools")
                require(not is_addition, f"{path}: Chat Completions has no {part['type']}.")
            prompt.blocks += openai_parts.content(request, path, message["role"], content)
            for call in message.get("tool_calls") or []:
                prompt.blocks.append(openai_parts.call(path, call["id"], call["function"]))
        rules.check(prompt, longest_name=64)
        return prompt

    def write(self, request: Json, reply: Reply) -> Json:
        message: Json = {"role": "assistant", "content": reply.text or None, "refusal": None}
        if reply.calls:
            message["tool_calls"] = [
                {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}
                for id_, name, arguments in reply.calls
            ]
        reason, usage = "tool_calls" if reply.calls else "stop", reply.usage
        return {
            "id": f"chatcmpl-{reply.number}",
            "object": "chat.completion",
            "created": 1,
            "model": reply.model,
            "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": usage.total,
                "completion_tokens": reply.output_tokens,
                "total_tokens": usage.total + reply.output_tokens,
                "prompt_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.written},
            },
        }

    def stream(self, request: Json, whole: Json) -> Iterator[Json | str]:
        head = whole | {"object": "chat.completion.chunk", "usage": None}
        (choice,) = whole["choices"]
        message = choice["message"]

        def chunk(delta: Json, reason: str | None = None) -> Json:
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

        yield chunk({"role": "assistant", "content": "" if message["content"] else None})
        for piece in pieces(message["content"] or ""):
            yield chunk({"content": piece})
        for at, call in enumerate(message.get("tool_calls", [])):
            function = call["function"]
            yield chunk({"tool_calls": [call | {"index": at, "function": function | {"arguments": ""}}]})
            for piece in pieces(function["arguments"]):
                yield chunk({"tool_calls": [{"index": at, "function": {"arguments": piece}}]})
        yield chunk({}, choice["finish_reason"])
        if (request.get("stream_options") or {}).get("include_usage"):
            yield head | {"choices": [], "usage": whole["usage"]}
        yield "[DONE]"
