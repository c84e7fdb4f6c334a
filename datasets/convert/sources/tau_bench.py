"""tau-bench: recorded airline support conversations."""

import ast
from collections.abc import Iterable, Iterator

from ..records import Dataset, Json, Session, Tool, Turn
from ..repo import Pin, Repo
from ..schemas import function_tool, literal

PIN = Pin("sierra-research/tau-bench", "59a200c6d575d595120f1cb70fea53cef0632f6b")


def tau_tools(repo: Repo) -> Iterator[Tool]:
    for path in repo.files("tau_bench/envs/airline/tools"):
        for node in ast.walk(ast.parse(repo.text(path))):
            if isinstance(node, ast.FunctionDef) and node.name == "get_info":
                returned = next(n.value for n in node.body if isinstance(n, ast.Return) and n.value)
                yield function_tool(literal(returned))


def chat_turns(messages: Iterable[Json]) -> list[Turn]:
    """One turn per user message of an OpenAI-style transcript, with the calls that follow it."""
    turns: list[Turn] = []
    for message in messages:
        if message["role"] == "user":
            turns.append((message["content"] or "", []))
        elif message["role"] == "assistant" and turns:
            calls = message.get("tool_calls") or []
            turns[-1][1].extend(call.get("function", call)["name"] for call in calls)
    return turns


def convert(repo: Repo) -> Dataset:
    path = "historical_trajectories/gpt-4o-airline.json"
    sessions = [
        Session(f"{r['task_id']}-{r['trial']}", chat_turns(r["traj"]), group=r["info"]["task"]["user_id"])
        for r in repo.json(path)
    ]
    return Dataset(
        paths=f"{path}, tau_bench/envs/airline/tools/",
        licence="MIT",
        labels=(
            "recorded GPT-4o calls (failed runs included), simulated user; split by hash of the customer id"
        ),
        tools=list(tau_tools(repo)),
        sessions=sessions,
    )
