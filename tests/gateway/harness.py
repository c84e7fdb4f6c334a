"""A project folder with mock servers in it, and a client that shows the gateway's messages as they are."""

import itertools
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOOLCUE = Path(os.environ.get("TOOLCUE", HERE.parents[1] / "target/debug/toolcue")).resolve()
# Only a test that is about to fail waits this long.
PATIENCE = 60
ERAS = ("old", "new")


def eventually(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def text_of(result):
    return "\n".join(block["text"] for block in result["content"] if block["type"] == "text")


def names_in(listing):
    return [tool["name"] for tool in listing["tools"]]


class Mock:
    def __init__(self, folder, name, spec):
        self.name = name
        self.spec_file = folder / f"{name}.spec.json"
        self.journal_file = folder / f"{name}.journal"
        self.journal_file.touch()
        self.entry = {
            "command": sys.executable,
            "args": ["-S", str(HERE / "mock_server.py"), str(self.spec_file)],
        }
        self.rewrite(**spec)

    def rewrite(self, **spec):
        self.spec_file.write_text(json.dumps({"name": self.name, "journal": str(self.journal_file), **spec}))

    def journal(self, key):
        whole_lines = self.journal_file.read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, whole_lines) if key in entry]

    def received(self, method):
        return [message for message in self.journal("method") if message["method"] == method]

    def calls(self):
        return [message["params"]["name"] for message in self.received("tools/call")]


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.config = folder / "servers.json"
        self.store = folder / ".toolcue"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("TOOLCUE_")}
        # No test may read or change the real user's clients and logins.
        self.home = folder / "home"
        self.home.mkdir()
        self.env["HOME"] = str(self.home)
        for name in ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "BROWSER"):
            self.env.pop(name, None)
        self.servers = {}
        self.processes = []

    def mock(self, name="mock", **spec):
        mock = Mock(self.folder, name, spec)
        if spec.get("http"):
            self.processes.append(subprocess.Popen([mock.entry["command"], *mock.entry["args"]]))
            port = eventually(lambda: mock.journal("port"), "the mock's port")[0]["port"]
            mock.entry = {"type": "http", "url": f"http://127.0.0.1:{port}/mcp"}
        self.servers[name] = mock.entry
        return mock

    def arguments(self, command, *options):
        """Writes the configuration, unless the test has written its own."""
        if self.servers:
            self.config.write_text(json.dumps({"mcpServers": self.servers}))
        return [command, "--config", str(self.config), *map(str, options)]

    def run(self, *arguments, stdin=""):
        return subprocess.run(
            [TOOLCUE, *map(str, arguments)],
            cwd=self.folder,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )

    def catalog(self, *options):
        return self.run(*self.arguments("catalog", *options))

    def serve(self, *options, era="old", capabilities=None):
        client = Client(self, self.arguments("serve", *options), era)
        if capabilities is not None:
            client.capabilities = capabilities
        self.processes.append(client.process)
        client.open()
        return client

    def sessions(self):
        exported = self.run("export", "--store", self.store, "--format", "sessions")
        assert exported.returncode == 0, exported.stderr
        return [json.loads(line) for line in exported.stdout.splitlines()]

    def turns(self):
        """Each session as a list of (query, calls), in sorted order."""
        sessions = self.sessions()
        return sorted([(turn["query"], turn["calls"]) for turn in session["turns"]] for session in sessions)

    def close(self):
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            process.wait(PATIENCE)


class Client:
    def __init__(self, project, arguments, era):
        self.era = era
        self.capabilities = {"elicitation": {}}
        self.log_file = project.folder / f"gateway-{len(project.processes)}.log"
        with self.log_file.open("wb") as log:
            self.process = subprocess.Popen(
                [TOOLCUE, *arguments],
                cwd=project.folder,
                env=project.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        self.ids = itertools.count(1)
        self.messages = []
        self.lines = {}
        self.arrived = threading.Condition()
        self.reading = threading.Event()
        self.reading.set()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout:
            self.reading.wait()
            with self.arrived:
                self.messages.append(message := json.loads(line))
                if "method" not in message:
                    self.lines[message.get("id")] = line
                self.arrived.notify_all()

    def open(self):
        if self.era == "new":
            self.hello = self.request("server/discover")["result"]
            return
        info = {"name": "test", "version": "1"}
        params = {"protocolVersion": "2025-06-18", "capabilities": self.capabilities, "clientInfo": info}
        self.hello = self.request("initialize", params)["result"]
        self.write({"method": "notifications/initialized"})

    def write(self, message):
        line = message if isinstance(message, bytes) else json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def send(self, method, params=None):
        params = dict(params or {})
        if self.era == "new":
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
                "io.modelcontextprotocol/clientCapabilities": self.capabilities,
                **params.get("_meta", {}),
            }
        self.write({"id": (number := next(self.ids)), "method": method, "params": params})
        return number

    def answer(self, number):
        with self.arrived:
            assert self.arrived.wait_for(lambda: number in self.lines, PATIENCE), f"no answer:\n{self.log()}"
        return json.loads(self.lines[number])

    def request(self, method, params=None):
        return self.answer(self.send(method, params))

    def notifications(self, method):
        return [message for message in self.messages if message.get("method") == method]

    def tool(self, name, arguments):
        answer = self.request("tools/call", {"name": name, "arguments": arguments})
        assert "result" in answer, answer
        return answer["result"]

    def search(self, query, **more):
        result = self.tool("search_tools", {"query": query, **more})
        assert not result.get("isError"), result
        return json.loads(text_of(result))

    def start_call(self, name, arguments=None, meta=None):
        order = {"name": name, "arguments": arguments or {}}
        return self.send("tools/call", {"name": "call_tool", "arguments": order, "_meta": meta or {}})

    def call(self, name, arguments=None, **more):
        return self.tool(
            "call_tool", {"name": name, "arguments": {} if arguments is None else arguments, **more}
        )

    def log(self):
        return self.log_file.read_text()

    def close(self):
        self.process.stdin.close()
        assert self.process.wait(PATIENCE) == 0, self.log()
