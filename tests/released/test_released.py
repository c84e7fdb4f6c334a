"""What was public in release 0.1.0 still is, and the programs in its documentation still run."""

import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
STARTER = ROOT / "datasets/starter"
TOOLCUE = Path(os.environ.get("TOOLCUE", ROOT / "target/debug/toolcue")).resolve()
NO_TRACING = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
}
ROUTINE = ["search_emails", "summarize_text"]

GIT_SERVER = """
import json, sys
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "git", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "git_status", "inputSchema": {"type": "object"}}]},
}
for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = RESULTS.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


def run(command, folder, env):
    done = subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, **NO_TRACING, "PYTHONPATH": str(ROOT / "python"), **env},
        input="",
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_no_line_of_the_released_surface_is_missing():
    assert sorted(promises(HERE / "surface.txt") - promises(ROOT / "docs/surface.txt")) == []


def promises(file):
    """A non-exhaustive type may gain members, and a function optional keywords, so each counts by itself."""
    found = set()
    for line in lines(file):
        head, brace, body = line.partition("{")
        start, star, keywords = line.partition("*, ")
        if brace and "#[non_exhaustive]pub " in head:
            found |= {head, *(head + member for member in items(body))}
        elif star and line.startswith("python "):
            keywords = items(keywords.removesuffix(")") + ",")
            required = [keyword for keyword in keywords if "=" not in keyword]
            found |= {f"{start}*, {required}", *(f"{start}*, {keyword}" for keyword in keywords)}
        else:
            found.add(line)
    return found


def items(text):
    """What stands before each comma that is in no bracket."""
    found, depth, start = [], 0, 0
    for at, letter in enumerate(text):
        depth += (letter in "{(<") - (letter in "})>")
        if letter == "," and depth == 0:
            found.append(text[start:at].strip())
            start = at + 1
    return found


@pytest.mark.parametrize("page", ["readme.py", "package.py", "frameworks.py"])
def test_the_released_python_runs(page, tmp_path, provider_api, postgres_url):
    (tmp_path / "datasets").symlink_to(ROOT / "datasets")
    env = provider_api.env | {"TOOLCUE_POSTGRES_URL": postgres_url}
    assert "ToolcueWarning" not in run([sys.executable, HERE / "python" / page], tmp_path, env).stderr


@pytest.mark.parametrize("loop", ["openai_loop.py", "anthropic_loop.py"])
def test_the_released_loops_show_a_tool_and_record_its_call(loop, tmp_path, provider_api):
    provider_api.calls[:] = [("search_emails", {})]
    command = [sys.executable, HERE / "python" / loop, STARTER / "tools.json", "search my emails"]
    assert run(command, tmp_path, provider_api.env).stdout == "done\n"
    shown = [tool.get("function", tool)["name"] for tool in provider_api.requests[0]["tools"]]
    assert shown[:2] == ["search_tools", "search_emails"] and len(shown) == 6
    stats = run([TOOLCUE, "store", "stats", "--store", ".toolcue", "--json"], tmp_path, {})
    assert json.loads(stats.stdout)["calls"] == 1


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def claude_code_log():
    def said(role, content):
        return {"type": role, "sessionId": "s", "message": {"role": role, "content": content}}

    calls = (said("assistant", [{"type": "tool_use", "id": tool, "name": tool}]) for tool in ROUTINE)
    return json_lines(said("user", "catch me up"), *calls)


def codex_log():
    return json_lines(
        {"type": "session_meta", "payload": {"id": "s"}},
        {"type": "event_msg", "payload": {"type": "user_message", "message": "catch me up"}},
        {"type": "response_item", "payload": {"type": "function_call", "call_id": "1", "name": ROUTINE[0]}},
    )


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A folder with every file that the commands name, and a store of a routine that `eval` can predict."""
    folder = tmp_path_factory.mktemp("project")
    server = {"command": sys.executable, "args": ["-S", "-c", GIT_SERVER]}
    openapi = (
        "openapi: 3.1.0\npaths:\n  /refunds:\n    post: {operationId: refund, summary: Refund an invoice}\n"
    )
    routine = {"turns": [{"query": "search my emails and summarize the text", "calls": ROUTINE}]}
    files = {
        ".claude/projects/mail/s.jsonl": claude_code_log(),
        ".codex/sessions/rollout.jsonl": codex_log(),
        "calls.csv": "session,tool\n7,search_emails\n7,read_email\n",
        "history.jsonl": json_lines({"pair": ["search_mail", "read_email"]}, *[routine] * 30),
        "git.json": json.dumps([{"name": "status", "description": "Show changed files"}]),
        "openapi.yaml": openapi,
        "api.yaml": openapi,
        "servers.json": json.dumps({"mcpServers": {"git": server}}),
        ".vscode/servers.json": json.dumps({"servers": {"git": server}}),
        "servers.toml": "[mcp_servers.git]\n"
        + "".join(f"{k} = {json.dumps(v)}\n" for k, v in server.items()),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    (folder / "old.jsonl.gz").write_bytes(gzip.compress(json_lines(routine).encode()))
    shutil.copy(STARTER / "tools.json", folder)
    shutil.copy(HERE / "toolcue.toml", folder)
    shutil.copytree(STARTER, folder / "datasets/starter")
    run([TOOLCUE, "learn", "--store", ".toolcue", "history.jsonl"], folder, {})
    return folder


@pytest.mark.parametrize("command", lines(HERE / "commands.txt"))
def test_the_released_commands_succeed(command, project, tmp_path, postgres_url):
    folder = shutil.copytree(project, tmp_path / "project")
    env = {
        "PATH": f"{TOOLCUE.parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(folder),
        "CLAUDE_PROJECT_DIR": str(folder),
        "TOOLCUE_POSTGRES_URL": postgres_url,
    }
    run(["bash", "-o", "pipefail", "-c", command], folder, env)
