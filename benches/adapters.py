"""What each adapter adds to a step of its framework. Run it against a release wheel.

A step is one model call and one tool call, with a scripted model that takes no time. The agent has 600 tools, and
each run is by a user who has not been seen before and may use another 590 of them. The bare framework and the
adapter take turns on the same users, and the median of the ratios is printed.
"""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from itertools import product
from typing import Any

import agents
import pydantic_ai
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from pydantic_ai.capabilities import PrepareTools
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from toolcue.langchain import ToolcueMiddleware
from toolcue.openai_agents import ToolcueRunner
from toolcue.pydantic_ai import Toolcue

VERBS = ["create", "read", "update", "delete", "list", "search", "archive", "export", "share", "approve"]
THINGS = [
    "invoice",
    "ticket",
    "contact",
    "order",
    "report",
    "event",
    "folder",
    "message",
    "project",
    "payment",
]
SERVERS = ["sales", "support", "billing", "legal", "people", "plant"]
TOOLS = {
    f"{server}__{verb}_{thing}": f"{verb.title()} a {thing} in the {server} system, by its id or by a filter."
    for server, verb, thing in product(SERVERS, VERBS, THINGS)
}
SCHEMA = {
    "type": "object",
    "properties": {
        key: {"type": "string", "description": f"The {key} to go by"} for key in ("id", "filter", "owner")
    },
}
REQUEST = "use billing__search_invoice and billing__read_invoice to find last month's invoice"
CALLS = ["billing__search_invoice", "billing__read_invoice"] * 4
HIDDEN_TOOLS = 10

# Takes the names of the tools that the user may not use.
Run = Callable[[frozenset[str]], Awaitable[object]]
Options = dict[str, Any] | None


def has_own_list(options: Options) -> bool:
    """Whether the framework takes the user's tools away, and not toolcue. The bare agent keeps them all."""
    return options is not None and "deny" not in options


class Script(BaseChatModel):
    """Does not even convert its tools, which a real model would, so that the bare step is as quick as can be."""

    _llm_type = "script"

    def bind_tools(self, *_: Any, **__: Any) -> Any:
        return self

    def _generate(self, messages: list[Any], *_: Any, **__: Any) -> ChatResult:
        step = len(messages) // 2
        calls = [{"name": name, "args": {}, "id": str(step)} for name in CALLS[step : step + 1]]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


def langchain(options: Options) -> Run:
    @wrap_model_call
    def for_user(request: Any, handler: Any) -> Any:
        hidden = request.runtime.context or ()
        return handler(request.override(tools=[tool for tool in request.tools if tool.name not in hidden]))

    tools = [
        StructuredTool(name=name, description=about, args_schema=SCHEMA, func=lambda: "ok")
        for name, about in TOOLS.items()
    ]
    middleware: list[Any] = [for_user] if has_own_list(options) else []
    agent: Any = create_agent(
        Script(), tools, middleware=middleware + ([ToolcueMiddleware(**options)] if options else [])
    )

    async def run(hidden: frozenset[str]) -> object:
        return agent.invoke({"messages": [("user", REQUEST)]}, context=hidden)

    return run


def pydantic(options: Options) -> Run:
    async def answer(messages: list[Any], _: object) -> ModelResponse:
        step = len(messages) // 2
        return ModelResponse([ToolCallPart(CALLS[step], {}) if step < len(CALLS) else TextPart("done")])

    async def for_user(ctx: Any, tools: list[Any]) -> list[Any]:
        return [tool for tool in tools if tool.name not in ctx.deps]

    async def call() -> str:
        return "ok"

    tools = [pydantic_ai.Tool.from_schema(call, name, about, SCHEMA) for name, about in TOOLS.items()]
    capabilities: list[Any] = [PrepareTools(for_user)] if has_own_list(options) else []
    capabilities += [Toolcue(**options)] if options else []
    agent = pydantic_ai.Agent(
        FunctionModel(answer), tools=tools, capabilities=capabilities, deps_type=frozenset
    )
    return lambda hidden: agent.run(REQUEST, deps=hidden)


def openai_agents(options: Options) -> Run:
    async def call(*_: object) -> str:
        return "ok"

    tools = [
        agents.FunctionTool(name, about, SCHEMA, call, strict_json_schema=False)
        for name, about in TOOLS.items()
    ]
    runner: Any = ToolcueRunner(**options) if options else agents.Runner

    def run(hidden: frozenset[str]) -> Any:
        replies = [function_call(name, {}, call_id=str(step)) for step, name in enumerate(CALLS)]
        model = ScriptedModel([ModelStep(output=[reply]) for reply in (*replies, assistant_message("done"))])
        own: list[Any] = (
            [tool for tool in tools if tool.name not in hidden] if has_own_list(options) else tools
        )
        return runner.run(agents.Agent("clerk", model=model, tools=own), REQUEST, context=hidden)

    return run


async def measure(name: str, make: Callable[[Options], Run], users: int, store: str) -> None:
    options = {"working_set": "list", "store": store}
    runs = {
        "bare": make(None),
        "own list": make(options),
        "deny": make({**options, "deny": lambda hidden: hidden}),
    }
    others, dice = [tool for tool in TOOLS if tool not in CALLS], random.Random(1)
    times: dict[str, list[float]] = {label: [] for label in runs}
    for run in runs.values():
        await run(frozenset())
    for _ in range(users):
        hidden = frozenset(dice.sample(others, HIDDEN_TOOLS))
        for label, run in runs.items():
            start = time.perf_counter()
            await run(hidden)
            times[label].append((time.perf_counter() - start) / (len(CALLS) + 1))
    cells = [f"{statistics.median(times['bare']) * 1e3:.2f} ms"]
    for label in ("own list", "deny"):
        ratio = statistics.median(own / bare for own, bare in zip(times[label], times["bare"], strict=True))
        cells.append(f"{ratio:.2f}x")
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=40)
    users = parser.parse_args().users
    agents.set_tracing_disabled(True)
    print("| Framework | Bare step | Each user has a list | `deny` is a function |\n|---|---|---|---|")
    for name, make in {
        "LangChain": langchain,
        "pydantic-ai": pydantic,
        "OpenAI Agents": openai_agents,
    }.items():
        with tempfile.TemporaryDirectory() as store:
            asyncio.run(measure(name, make, users, store))


if __name__ == "__main__":
    main()
