#!/usr/bin/env python3
"""Runs `toolcue init` and `--undo` with the real opencode, Gemini CLI and Claude Code, against the mock provider.
`opencode-proxy` runs opencode through `toolcue proxy` instead.

    npm install --prefix /tmp/hosts opencode-ai @google/gemini-cli @anthropic-ai/claude-code
    scripts/check_hosts.py /tmp/hosts [HOST...]

Each host gets a scratch home, a dummy key and a network namespace with only loopback. It needs Linux, with `unshare`
and `ip`. $TOOLCUE names the command, which is target/debug/toolcue by default.
"""

import argparse
import importlib
import json
import os
import platform
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]
ROOT = Path(__file__).resolve().parents[1]
TOOLCUE = Path(os.environ.get("TOOLCUE", ROOT / "target/debug/toolcue")).resolve()
PLATFORM = "linux-arm64" if platform.machine() == "aarch64" else "linux-x64"
sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "tests/gateway")]
# The tests have no types, so they are kept out of mypy's sight.
harness, host_provider = map(importlib.import_module, ("harness", "host_provider"))


class Host:
    """A home and a project with the servers `notes` and `vault`. The host denies `erase` of `vault`."""

    name: str
    # The file that lists the servers, from the project.
    file: str
    # What the host calls a server's tool, and the gateway's entry.
    tool: str
    gateway = "toolcue-project"
    # What its servers have beside their usual tools.
    extra_tools: Sequence[Json] = ()

    def __init__(self, modules: Path, scratch: Path, provider: Any) -> None:
        self.modules, self.provider = modules, provider
        self.home, self.project = scratch / "home", scratch / "project"
        self.home.mkdir()
        (self.project / "web").mkdir(parents=True)
        self.env = {"HOME": str(self.home), "PATH": os.environ["PATH"]}
        self.run(["git", "init", "--quiet"], self.project)
        spec = {"roots": True, "extra_tools": self.extra_tools}
        self.mocks = {name: harness.Mock(scratch, name, spec) for name in ("notes", "vault")}
        self.set_up({name: mock.entry for name, mock in self.mocks.items()})
        self.deny("vault")

    def set_up(self, servers: Json) -> None:
        raise NotImplementedError

    def deny(self, *servers: str) -> None:
        raise NotImplementedError

    def command(self) -> list[str]:
        raise NotImplementedError

    def update(self, name: str, content: Json) -> None:
        file = self.project / name
        file.parent.mkdir(parents=True, exist_ok=True)
        old = json.loads(file.read_text()) if file.exists() else {}
        file.write_text(json.dumps(old | content, indent=2))

    def run(self, command: list[str], folder: Path) -> None:
        env = self.env | {"PWD": str(folder)}
        done = subprocess.run(
            command, cwd=folder, env=env, input="", capture_output=True, text=True, timeout=300, check=False
        )
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}{self.provider.refusals}")

    def init(self, *options: str) -> None:
        self.run([str(TOOLCUE), "init", "--client", self.name, *options], self.project)

    def direct(self, server: str, tool: str) -> Json:
        return {"name": self.tool.format(server, tool)}

    def behind(self, server: str, tool: str) -> Json:
        return self.direct(self.gateway, "call_tool") | {"arguments": {"name": f"{server}__{tool}"}}

    def ran(self, *calls: Json) -> list[str]:
        """Has the model make these calls from a subfolder, and returns those that reached a server."""
        for mock in self.mocks.values():
            mock.journal_file.write_text("")
        self.provider.script([{"raw": True, "calls": [call]} for call in calls])
        self.run(self.command(), self.project / "web")
        if self.provider.conversations[""].steps:
            sys.exit(f"{self.name} stopped before the model's last call: {self.provider.refusals}")
        return [f"{name} {tool}" for name, mock in self.mocks.items() for tool in mock.calls()]

    def checks(self) -> Iterator[tuple[str, bool]]:
        yield "the server runs before init", self.ran(self.direct("notes", "echo")) == ["notes echo"]
        before = (self.project / self.file).read_bytes()
        self.init()
        text = (self.project / self.file).read_text()
        yield "init moves the plain server only", '"notes"' not in text and '"vault"' in text
        yield from self.own_checks()
        calls = [self.behind("notes", "echo"), self.behind("vault", "erase"), self.direct("vault", "erase")]
        ran = self.ran(*calls)
        yield "a call from a subfolder runs", "notes echo" in ran
        yield "a denied call does not", "vault erase" not in ran
        self.deny("vault", "notes")
        ran = self.ran(self.behind("notes", "erase"), self.behind("notes", "echo"))
        yield "nor does one that is denied after init", ran == ["notes echo"]
        self.deny("vault")
        self.init("--undo")
        yield "--undo restores the file", (self.project / self.file).read_bytes() == before
        yield "the server then runs by itself", self.ran(self.direct("notes", "echo")) == ["notes echo"]

    def own_checks(self) -> Iterator[tuple[str, bool]]:
        yield from ()


class Opencode(Host):
    name, file, tool = "opencode", "opencode.json", "{}_{}"

    def set_up(self, servers: Json) -> None:
        self.env |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1"}
        # opencode would try to install its plugins' library, and wait for the network.
        self.env["npm_config_offline"] = "true"
        options = {"baseURL": f"{self.provider.url}/v1", "apiKey": "dummy"}
        mock = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"model": {}}}
        mcp = {
            name: {"type": "local", "command": [it["command"], *it["args"]]} for name, it in servers.items()
        }
        self.update(
            self.file, {"$schema": "https://opencode.ai/config.json", "provider": {"mock": mock}, "mcp": mcp}
        )

    def deny(self, *servers: str) -> None:
        self.update(self.file, {"permission": {f"{server}_erase": "deny" for server in servers}})

    def command(self) -> list[str]:
        return [
            str(self.modules / f"opencode-{PLATFORM}/bin/opencode"),
            "run",
            "--model",
            "mock/model",
            "Go.",
        ]


class OpencodeThroughProxy(Opencode):
    name = "opencode-proxy"
    extra_tools = tuple(
        {"name": f"chore{at}", "description": "Does a chore. " * 50, "inputSchema": {"type": "object"}}
        for at in range(150)
    )

    def checks(self) -> Iterator[tuple[str, bool]]:
        store = self.home / "store"
        command = [
            str(TOOLCUE),
            "proxy",
            "--upstream",
            self.provider.url,
            "--listen",
            "0",
            "--store",
            str(store),
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as proxy:
            try:
                assert proxy.stderr
                file, url = self.project / self.file, proxy.stderr.readline().split()[-1]
                file.write_text(file.read_text().replace(self.provider.url, url))
                yield from self.routed_checks()
            finally:
                proxy.terminate()
        export = [str(TOOLCUE), "export", "--store", str(store), "--format", "sessions"]
        yield "the store has learned", "vault_chore77" in subprocess.check_output(export, text=True)

    def routed_checks(self) -> Iterator[tuple[str, bool]]:
        self.provider.script([{"calls": [{"name": name}]} for name in ("vault_chore77", "notes_chore141")])
        self.run(self.command(), self.project)
        notes = self.provider.requests
        yield (
            "the model searches",
            any(call["name"] == "search_tools" for note in notes for call in note["calls"]),
        )
        found = [mock.calls() for mock in self.mocks.values()]
        yield "the tools that it finds run", found == [["chore141"], ["chore77"]]
        yield "it is sent few tools", all(len(note["offered"]) < 60 for note in notes)
        yield "and opencode's own", all({"bash", "read", "edit"} <= set(note["offered"]) for note in notes)
        yield "no request edits or is refused", not self.provider.edits and not self.provider.refusals

        def wrapped(name: str) -> Json:
            return {"name": "call_tool", "arguments": {"name": name, "arguments": {}}}

        ran = self.ran(wrapped("vault_erase"), self.direct("vault", "erase"), wrapped("vault_echo"))
        yield "a tool that opencode denies does not run", ran == ["vault echo"]
        # opencode goes on offering a tool of which only some calls are denied.
        self.update(self.file, {"permission": {"bash": {"*": "allow", "touch denied": "deny"}}})
        self.ran(
            *(
                {"name": "bash", "arguments": {"command": f"touch {word}", "description": word}}
                for word in ("denied", "allowed")
            )
        )
        yield "nor does a command", [path.name for path in (self.project / "web").iterdir()] == ["allowed"]


class Gemini(Host):
    # Gemini CLI reads a project's settings only in the current folder, so the servers are the user's own.
    name, file, tool, gateway = "gemini", "../home/.gemini/settings.json", "mcp_{}_{}", "toolcue"

    def set_up(self, servers: Json) -> None:
        self.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": self.provider.url}
        self.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
        trusted = {name: entry | {"trust": True} for name, entry in servers.items()}
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        self.update(self.file, settings | {"mcpServers": trusted})

    def deny(self, *servers: str) -> None:
        rule = '[[rule]]\nmcpName = "{}"\ntoolName = "erase"\ndecision = "deny"\npriority = 500\n'
        (folder := self.home / ".gemini/policies").mkdir(exist_ok=True)
        (folder / "careful.toml").write_text("".join(map(rule.format, servers)))

    def command(self) -> list[str]:
        return [str(self.modules / ".bin/gemini"), "--model", "gemini-2.5-flash", "--prompt", "Go."]


class ClaudeCode(Host):
    name, file, tool = "claude-code", ".mcp.json", "mcp__{}__{}"
    user_agrees = False

    def set_up(self, servers: Json) -> None:
        self.env |= {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": self.provider.url}
        self.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        self.update(self.file, {"mcpServers": servers})

    def deny(self, *servers: str) -> None:
        rules = {"deny": [f"mcp__{server}__erase" for server in servers]}
        self.update(
            "../home/.claude/settings.json", {"enableAllProjectMcpServers": True, "permissions": rules}
        )

    def command(self) -> list[str]:
        command = [str(self.modules / f"@anthropic-ai/claude-code-{PLATFORM}/claude"), "--print", "Go."]
        command += [
            "--model",
            "claude-sonnet-4-5",
            "--allowedTools",
            "mcp__toolcue-project,mcp__notes,mcp__vault",
        ]
        # A hook stands in for the user, who answers the gateway's question.
        answer = {"hookEventName": "Elicitation", "action": "accept", "content": {"allow": "once"}}
        hook = {"type": "command", "command": f"echo '{json.dumps({'hookSpecificOutput': answer})}'"}
        settings = {"hooks": {"Elicitation": [{"hooks": [hook]}]}} if self.user_agrees else {}
        return [*command, "--settings", json.dumps(settings)]

    def own_checks(self) -> Iterator[tuple[str, bool]]:
        yield "allowing call_tool does not allow a tool", not self.ran(self.behind("notes", "echo"))
        yield (
            "the server gets the roots",
            self.project.as_uri() in self.mocks["notes"].journal_file.read_text(),
        )
        self.user_agrees = True


def main() -> int:
    hosts = {host.name: host for host in (Opencode, OpencodeThroughProxy, Gemini, ClaudeCode)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("prefix", type=Path, help="where npm has installed the hosts")
    parser.add_argument("hosts", nargs="*", default=list(hosts), help=", ".join(hosts))
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.inside:
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv, "--inside"])
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("the network namespace has more than loopback")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    failures = 0
    for name in args.hosts:
        with tempfile.TemporaryDirectory() as scratch, host_provider.HostProvider() as provider:
            host = hosts[name](args.prefix.resolve() / "node_modules", Path(scratch).resolve(), provider)
            for check, holds in host.checks():
                print(f"{'ok  ' if holds else 'FAIL'} {name}: {check}", flush=True)
                failures += not holds
                if not holds:
                    print(json.dumps(provider.last_results(), indent=2))
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
