"""LiveMCPBench: recorded runs against real MCP servers."""

import json
from collections.abc import Iterator

from ..records import Dataset, Session, Tool
from ..repo import Pin, Repo
from ..schemas import tool

PIN = Pin("icip-cas/LiveMCPBench", "a928e57d1ee7a25579b9a7036030faffff72d15b")


def livemcp_tools(repo: Repo) -> Iterator[Tool]:
    for entry in repo.json("tools/LiveMCPTool/tools.json"):
        for server, listing in entry["tools"].items():
            for spec in listing["tools"]:
                yield tool(f"{server}__{spec['name']}", spec["description"], spec["inputSchema"])


def convert(repo: Repo) -> Dataset:
    path = "baseline/output/claude-sonnet-4-20250514_Qwen3-Embedding-0.6B.json"
    sessions = []
    for row in repo.json(path):
        functions = [c["function"] for m in row["messages"] for c in m.get("tool_calls") or []]
        executed = [json.loads(f["arguments"] or "{}") for f in functions if f["name"] == "execute-tool"]
        calls = [f"{a.get('server_name')}__{a.get('tool_name')}" for a in executed]
        sessions.append(Session(row["task_id"], [(row["Question"], calls)]))
    return Dataset(
        paths=f"tools/LiveMCPTool/tools.json (named server__tool), {path}",
        licence="Apache-2.0",
        labels=(
            "recorded Claude Sonnet 4 calls (failed runs included; its tool searches left out); "
            "split by id hash"
        ),
        tools=list(livemcp_tools(repo)),
        sessions=sessions,
    )
