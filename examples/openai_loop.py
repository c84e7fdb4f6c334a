"""An agent loop with the OpenAI client.

python examples/openai_loop.py datasets/starter/tools.json "summarise my unread mail"
"""

import sys
from typing import Any

from openai import OpenAI

import toolcue


def run_tool(name: str, arguments: dict[str, Any]) -> str:
    """Put your own tools here."""
    return f"{name} was called with {arguments}"


def run(tools: str, request: str) -> str:
    adapter = toolcue.Adapter(tools, store=".toolcue", deny=["delete_*"])
    client, session = OpenAI(), adapter.conversation()
    items: list[Any] = [{"role": "user", "content": request}]
    while True:
        reply = client.responses.create(**session.request("responses", model="gpt-6-sol", input=items))
        calls = session.reply(reply)
        if not calls:
            return str(reply.output_text)
        items += reply.output
        for call in calls:
            # toolcue answers its own searches, and calls that may not run.
            result = call.answer or run_tool(call.name, call.arguments)
            items.append({"type": "function_call_output", "call_id": call.id, "output": result})


if __name__ == "__main__":
    print(run(*sys.argv[1:]))
