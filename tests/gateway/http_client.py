"""A gateway on HTTP, and clients of it that show its messages as they are."""

import http.client
import itertools
import json
import re
import subprocess
import threading
from typing import Any

from harness import PATIENCE, TOOLCUE, Client, Project, eventually

Json = dict[str, Any]


class HttpGateway:
    def __init__(self, project: Project, *options: object, users: dict[str, Json] | None = None) -> None:
        if users:
            tables = {name: {"token": token_of(name), **user} for name, user in users.items()}
            (project.folder / "tokens.json").write_text(json.dumps({"users": tables}))
            options += ("--tokens", "tokens.json")
        self.log_file = project.folder / f"gateway-{len(project.processes)}.log"
        command = [TOOLCUE, *project.arguments("serve", "--http", "127.0.0.1:0", *options)]
        with self.log_file.open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=project.folder, env=project.env, stdin=subprocess.DEVNULL, stderr=log
            )
        project.processes.append(self.process)
        eventually(lambda: "/mcp" in self.log_file.read_text() or self.process.poll() is not None, "the port")
        listening = re.search(r"listening on http://127.0.0.1:(\d+)/mcp", self.log_file.read_text())
        assert listening, self.log_file.read_text()
        self.port = int(listening[1])

    def post(self, message: Json | bytes, headers: Json, method: str = "POST") -> http.client.HTTPResponse:
        body = message if isinstance(message, bytes) else json.dumps({"jsonrpc": "2.0", **message}).encode()
        usual = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request(method, "/mcp", body, {**usual, "Connection": "close", **headers})
        return connection.getresponse()


def token_of(user: str) -> str:
    return f"{user}-0123456789abcdef"


class HttpClient(Client):
    def __init__(self, gateway: HttpGateway, user: str | None = None, era: str = "old") -> None:
        self.gateway, self.era, self.log_file = gateway, era, gateway.log_file
        self.headers = {"Authorization": f"Bearer {token_of(user)}"} if user else {}
        self.capabilities: Json = {"elicitation": {}}
        self.ids = itertools.count(1)
        self.messages: list[Json] = []
        self.lines: dict[object, bytes] = {}
        self.arrived = threading.Condition()
        self.open()

    def write(self, message: Json) -> None:
        # A modern request has no response until its first message, so nothing may wait for it here.
        if self.era == "new":
            threading.Thread(target=lambda: self.read(self.post(message)), daemon=True).start()
        else:
            threading.Thread(target=self.read, args=(self.post(message),), daemon=True).start()

    def post(self, message: Json) -> http.client.HTTPResponse:
        headers = dict(self.headers)
        if self.era == "new":
            headers |= {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": message["method"]}
            if name := message["params"].get("name") or message["params"].get("uri"):
                headers["Mcp-Name"] = name
        response = self.gateway.post(message, headers)
        if session := response.getheader("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
        return response

    def read(self, response: http.client.HTTPResponse) -> None:
        with response:
            for line in response:
                if (line := line.removeprefix(b"data:").strip()).startswith(b"{"):
                    with self.arrived:
                        self.messages.append(message := json.loads(line))
                        if "method" not in message:
                            self.lines[message.get("id")] = line
                        self.arrived.notify_all()
