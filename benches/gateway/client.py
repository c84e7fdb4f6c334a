"""A bare MCP client on stdio, which adds almost nothing to what is measured."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HERE = Path(__file__).resolve().parent
TOOLCUE = str(Path(os.environ.get("TOOLCUE", HERE.parents[1] / "target/release/toolcue")).resolve())


def write_config(folder: Path, servers: dict[str, list[Json]]) -> Path:
    """A configuration with one `server.py` for each list of tools."""
    entries = {}
    for name, tools in servers.items():
        (file := folder / f"{name}.json").write_text(json.dumps(tools))
        entries[name] = {"command": sys.executable, "args": [str(HERE / "server.py"), str(file)]}
    (config := folder / "servers.json").write_text(json.dumps({"mcpServers": entries}))
    return config


def serve(config: Path, store: Path, *options: str) -> list[str]:
    return [TOOLCUE, "serve", "--config", str(config), "--store", str(store), *options]


class BareClient:
    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdin and self.process.stdout
        self.requests, self.answers, self.sent = self.process.stdin, self.process.stdout, 0
        info = {"name": "benchmark", "version": "1"}
        self.send("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info})
        self.receive()
        self.requests.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')

    def send(self, method: str, params: Json) -> int:
        self.sent += 1
        request = {"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params}
        self.requests.write(json.dumps(request).encode() + b"\n")
        self.requests.flush()
        return self.sent

    def receive(self) -> Json:
        """The next answer. A failure ends the benchmark, so that no error is ever what was timed."""
        while "id" not in (answer := json.loads(self.answers.readline())):
            pass
        if "result" not in answer or answer["result"].get("isError"):
            sys.exit(f"a request failed: {answer}")
        return dict(answer)

    def tool(self, name: str, arguments: Json) -> Json:
        self.send("tools/call", {"name": name, "arguments": arguments})
        return dict(self.receive()["result"])

    def close(self) -> None:
        self.requests.close()
        self.process.wait()
