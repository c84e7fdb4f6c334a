"""An agent loop with the Anthropic client.

python examples/anthropic_loop.py datasets/starter/tools.json "summarise my unread mail"
"""

import sys
from typing import Any

from anthropic import Anthropic

import toolcue


def run_tool(name: str, arguments: dict[str, Any]) -> str:
    """Put your own tools here."""
    return f"{name} was called with {arguments}"


def run(tools: str, request: str) -> str:
    adapter = toolcue.Adapter(tools, store=".toolcue", deny=["delete_*"])
    client, session = Anthropic(), adapter.conversation()
    messages: list[Any] = [{"role": "user", "content": request}]
    while True:
        arguments = session.request("messages", model="claude-sonnet-5-5", max_tokens=4096, messages=messages)
        reply = client.messages.create(**arguments)
        results = []
        for call in session.reply(reply):
            # toolcue answers its own searches, and calls that may not run.
            result = call.answer or run_tool(call.name, call.arguments)
            results.append(
                {"type": "tool_result", "tool_use_id": call.id, "content": result, "is_error": call.is_error}
            )
        if not results:
            return "".join(block.text for block in reply.content if block.type == "text")
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


if __name__ == "__main__":
    print(run(*sys.argv[1:]))
