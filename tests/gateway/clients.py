"""Clients' files in a scratch home, and a stand-in for the client that starts the gateway."""

import json
import subprocess
from pathlib import Path
from typing import Any

import tomllib
from harness import Client, Project

Json = dict[str, Any]
CLIENTS = ("claude-code", "claude-desktop", "cursor", "vscode", "codex", "gemini", "opencode")


def write(project: Project, name: str, content: str | Json, encoding: str = "utf-8") -> Path:
    file = project.folder / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(
        (content if isinstance(content, str) else json.dumps(content, indent=2)).encode(encoding)
    )
    return file


def write_servers(project: Project, name: str, servers: Json, **more: object) -> Path:
    """Writes the entries in the way of the client whose file this is. Gemini CLI's are trusted."""
    if name.endswith(".toml"):
        tables = (
            f"[mcp_servers.{key}]\n"
            + "".join(f"{field} = {json.dumps(value)}\n" for field, value in entry.items())
            for key, entry in servers.items()
        )
        return write(project, name, "".join(tables))
    if "opencode" in name:
        servers = {key: as_opencode(**entry) for key, entry in servers.items()}
    elif "gemini" in name:
        servers = {key: {"trust": True} | entry for key, entry in servers.items()}
    return write(project, name, {table_of(name): servers, **more})


def as_opencode(command: str, args: tuple[str, ...] = (), **more: object) -> Json:
    return {"type": "local", "command": [command, *args], **more}


def table_of(name: str) -> str:
    tables = {".toml": "mcp_servers", "opencode": "mcp", "vscode": "servers", "Code/": "servers"}
    return next((table for part, table in tables.items() if part in name), "mcpServers")


def entries(project: Project, name: str) -> Json:
    return (tomllib if name.endswith(".toml") else json).loads((project.folder / name).read_text())[
        table_of(name)
    ]


def init(project: Project, *options: str) -> subprocess.CompletedProcess[str]:
    """Names every client, so that none is left alone."""
    done = project.run("init", *(f"--client={client}" for client in CLIENTS), *options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


class AgreeingClient(Client):
    """Its user allows each call once."""

    def tool(self, name: str, arguments: Json) -> Json:
        params = {"name": name, "arguments": arguments}
        result = super().tool(name, arguments)
        if "inputRequests" not in result:
            return result
        answers = {key: {"action": "accept", "content": {"allow": "once"}} for key in result["inputRequests"]}
        repeat = params | {"requestState": result["requestState"], "inputResponses": answers}
        return self.request("tools/call", repeat)["result"]


def start(project: Project, name: str, kind: type[Client] = AgreeingClient, folder: str = "") -> Client:
    """Starts the gateway that is in this file of a client's."""
    [entry] = [entry for key, entry in entries(project, name).items() if key.startswith("toolcue")]
    words = entry.get("args") or entry["command"][1:]
    root, project.folder = project.folder, project.folder / folder
    client = kind(
        project, [word.replace("${workspaceFolder}", str(root)) for word in words] + ["--no-predict"], "new"
    )
    project.folder = root
    project.processes.append(client.process)
    client.open()
    return client
