"""Do many HTTP clients, each with a token and a profile, get only their own results?

Each user may call one tool of one server. All search, call, ask for progress and try a neighbour's tool at once.
Half speak 2026-07-28, and half the protocol before it. All use the same handle, ids and progress token."""

import argparse
import http.client
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from client import Json, serve, write_config

SERVERS = 5
INFO = {"name": "benchmark", "version": "1"}


def tool_of(user: int) -> str:
    return f"s{user % SERVERS}__ledger_{user}"


def token_of(user: int) -> str:
    return f"token-of-user-{user:08}"


class User:
    def __init__(self, number: int, port: int) -> None:
        self.number, self.sent, self.is_modern = number, 0, number % 2 == 1
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        self.headers = {
            "Authorization": f"Bearer {token_of(number)}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        if not self.is_modern:
            self.request(
                "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": INFO}
            )

    def request(self, method: str, params: Json) -> list[Json]:
        """All the messages of the response. The last is the answer."""
        self.sent += 1
        headers = dict(self.headers)
        if self.is_modern:
            about = {"protocolVersion": "2026-07-28", "clientInfo": INFO, "clientCapabilities": {}}
            params["_meta"] |= {f"io.modelcontextprotocol/{key}": value for key, value in about.items()}
            headers |= {
                "MCP-Protocol-Version": "2026-07-28",
                "Mcp-Method": method,
                "Mcp-Name": params["name"],
            }
        body = json.dumps({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params})
        self.connection.request("POST", "/mcp", body, headers)
        response = self.connection.getresponse()
        if session := response.getheader("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
        return [
            json.loads(line)
            for line in re.findall(r"^(?:data: ?)?(\{.*)$", response.read().decode(), re.MULTILINE)
        ]

    def tool(self, name: str, arguments: Json) -> tuple[list[Json], Json]:
        params = {
            "name": name,
            "arguments": {**arguments, "conversation": "same"},
            "_meta": {"progressToken": 1},
        }
        *notices, answer = self.request("tools/call", params)
        return notices, answer["result"]

    def work(self, rounds: int) -> Counter[str]:
        tally, own = Counter[str](), tool_of(self.number)
        for turn in range(rounds):
            _, found = self.tool("search_tools", {"query": "read the ledger"})
            mark = f"user {self.number}, round {turn}"
            progress, called = self.tool("call_tool", {"name": own, "arguments": {"mark": mark}})
            _, refused = self.tool(
                "call_tool", {"name": tool_of(self.number + 1), "arguments": {"mark": mark}}
            )
            is_right = [
                [tool["name"] for tool in json.loads(found["content"][0]["text"])["tools"]] == [own],
                called["content"][0]["text"] == f"{own.partition('__')[2]}: {mark}",
                [notice["params"]["message"] for notice in progress] == [mark],
                refused.get("isError") and "There is no tool" in refused["content"][0]["text"],
            ]
            named = set(re.findall(r"s\d+__ledger_\d+", json.dumps([found, called, refused])))
            foreign = named - {own, tool_of(self.number + 1)}
            tally.update(requests=3, wrong=sum(not check for check in is_right), foreign=len(foreign))
        return tally


def start(folder: Path, users: range) -> subprocess.Popen[str]:
    servers: dict[str, list[Json]] = {}
    for server, _, name in (tool_of(user).partition("__") for user in users):
        servers.setdefault(server, []).append({"name": name, "description": "Read a ledger"})
    (folder / "toolcue.toml").write_text(
        "".join(f'[profiles.p{n}]\nallow = ["{tool_of(n)}"]\n' for n in users)
    )
    (folder / "tokens.toml").write_text(
        "".join(f'[users.u{n}]\ntoken = "{token_of(n)}"\nprofile = "p{n}"\n' for n in users)
    )
    command = serve(write_config(folder, servers), folder / "store", "--http", "0", "--tokens", "tokens.toml")
    command.append("--share-history")
    return subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    users = range(options.clients)
    with tempfile.TemporaryDirectory() as folder, start(Path(folder), users) as gateway:
        try:
            port = next(
                int(found[1]) for line in gateway.stderr or () if (found := re.search(r":(\d+)/mcp", line))
            )
            began = time.perf_counter()
            with ThreadPoolExecutor(len(users)) as pool:
                total = sum(
                    pool.map(lambda user: User(user, port).work(options.rounds), users), Counter[str]()
                )
            seconds = time.perf_counter() - began
        finally:
            gateway.terminate()
    print("| Clients | Requests | Wrong | Foreign | Seconds |\n|---|---|---|---|---|")
    print(f"| {len(users)} | {total['requests']:,} | {total['wrong']} | {total['foreign']} | {seconds:.1f} |")
    sys.exit(bool(total["wrong"] or total["foreign"]))


if __name__ == "__main__":
    main()
