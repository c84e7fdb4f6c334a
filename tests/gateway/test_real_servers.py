"""The official Python client does whole jobs through the gateway, on the reference servers."""

import json
import subprocess
import sys

import anyio
import pytest
from harness import HERE, PATIENCE, TOOLCUE
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult, ListRootsResult, Root

MODES = ["legacy", "auto"]


def node_server(name):
    script = HERE / "node_modules/@modelcontextprotocol" / f"server-{name}/dist/index.js"
    assert script.is_file(), f"{script} is missing: run `npm install --no-package-lock` in {HERE}"
    return str(script)


def connect(project, mode, **options):
    arguments = project.arguments("serve", "--start-timeout", "2m")
    gateway = StdioServerParameters(command=str(TOOLCUE), args=arguments, cwd=project.folder, env=project.env)
    return Client(gateway, mode=mode, read_timeout_seconds=3 * PATIENCE, **options)


async def do_job(project, mode, steps):
    """Acts as a model that searches only for a tool whose schema it has not been given.

    Returns each step's output, and the tools that it had to search for."""
    known, outputs, searched, handle = {}, [], [], {}
    async with connect(project, mode) as client:
        assert (client.protocol_version == "2026-07-28") == (mode == "auto")
        for query, name, arguments in steps:
            if name not in known:
                reply = await client.call_tool("search_tools", {"query": query, **handle})
                found = json.loads(reply.content[0].text)
                assert "down" not in found, found["down"]
                known |= {tool["name"]: tool for tool in found["tools"] if "inputSchema" in tool}
                handle = {"conversation": found["conversation"]}
                searched.append(name)
            assert set(arguments) <= set(known[name]["inputSchema"]["properties"])
            result = await client.call_tool("call_tool", {"name": name, "arguments": arguments, **handle})
            assert not result.is_error, result
            outputs.append(result.content[0].text)
            if "toolcue/next" in (result.meta or {}) and result.meta["toolcue/next"]["name"] not in known:
                predicted = json.loads(result.content[-1].text.partition("next: ")[2])
                known[predicted["name"]] = predicted
    return outputs, searched


@pytest.mark.parametrize("mode", MODES)
def test_a_second_commit_with_git_and_time_needs_only_the_first_search(project, mode):
    repo = project.folder / "repo"

    def git(*arguments):
        return subprocess.run(
            ["git", "-C", repo, *arguments], check=True, capture_output=True, text=True
        ).stdout

    repo.mkdir()
    git("init", "-q")
    git("config", "user.name", "Test")
    git("config", "user.email", "test@example.com")
    project.servers["git"] = {"command": sys.executable, "args": ["-m", "mcp_server_git", "-r", str(repo)]}
    project.servers["time"] = {"command": sys.executable, "args": ["-m", "mcp_server_time"]}

    def commit(file):
        (repo / file).write_text("notes\n")
        here = {"repo_path": str(repo)}
        steps = [
            ("show the working tree status", "git__git_status", here),
            ("add files to the staging area", "git__git_add", {**here, "files": [file]}),
            ("what time is it now", "time__get_current_time", {"timezone": "Asia/Tokyo"}),
            ("record a commit", "git__git_commit", {**here, "message": f"Add {file}"}),
        ]
        outputs, searched = anyio.run(do_job, project, mode, steps)
        assert file in outputs[0] and "+09:00" in outputs[2]
        return searched

    assert len(commit("monday.txt")) > 1
    assert commit("tuesday.txt") == ["git__git_status"]
    assert git("log", "--format=%s").splitlines() == ["Add tuesday.txt", "Add monday.txt"]


@pytest.mark.parametrize("mode", MODES)
def test_a_second_note_with_filesystem_and_memory_needs_only_the_first_search(project, mode):
    files, graph = project.folder / "files", project.folder / "memory.jsonl"
    files.mkdir()
    project.servers["files"] = {"command": "node", "args": [node_server("filesystem"), str(files)]}
    memory = {"command": "node", "args": [node_server("memory")], "env": {"MEMORY_FILE_PATH": str(graph)}}
    project.servers["memory"] = memory

    def remember(person):
        (files / f"{person}.txt").write_text(f"{person} likes tea")
        entity = {"name": person, "entityType": "person", "observations": ["likes tea"]}
        steps = [
            ("list a directory", "files__list_directory", {"path": str(files)}),
            ("read a text file", "files__read_text_file", {"path": str(files / f"{person}.txt")}),
            ("create entities in the knowledge graph", "memory__create_entities", {"entities": [entity]}),
            ("write a file", "files__write_file", {"path": str(files / "last.txt"), "content": person}),
        ]
        outputs, searched = anyio.run(do_job, project, mode, steps)
        assert outputs[1] == f"{person} likes tea"
        assert person in graph.read_text() and (files / "last.txt").read_text() == person
        return searched

    assert len(remember("Dana")) > 1
    assert remember("Lee") == ["files__list_directory"]


@pytest.mark.parametrize("mode", MODES)
def test_the_official_client_accepts_lists_progress_and_questions_from_either_protocol(project, mode):
    project.mock("old", era="old")
    project.mock("new", era="new")
    steps = []

    async def choose(_context, _question):
        return ElicitResult(action="accept", content={"colour": "teal"})

    async def note(progress, _total, _message):
        steps.append(progress)

    async def use():
        async with connect(project, mode, elicitation_callback=choose) as client:
            assert len((await client.list_tools()).tools) == 3
            await client.call_tool("search_tools", {"query": "wait for the servers"})
            assert len((await client.list_prompts()).prompts) == 2
            assert len((await client.list_resources()).resources) == 4
            for server in ("old", "new"):
                assert (
                    "teal"
                    in (await client.call_tool("call_tool", {"name": f"{server}__ask"})).content[0].text
                )
                await client.call_tool("call_tool", {"name": f"{server}__count"}, progress_callback=note)
                assert (await client.read_resource(f"mock://{server}")).contents[0].text.startswith(server)

    anyio.run(use)
    assert sorted(steps) == [1, 1, 2, 2, 3, 3]


def test_the_filesystem_server_works_in_a_modern_clients_roots(project):
    (root := project.folder / "root").mkdir()
    project.servers["files"] = {"command": "node", "args": [node_server("filesystem")]}

    async def roots(_):
        return ListRootsResult(roots=[Root(uri=root.as_uri())])

    async def allowed():
        async with connect(project, "auto", list_roots_callback=roots) as client:
            await client.call_tool("search_tools", {"query": "list directories"})
            result = await client.call_tool("call_tool", {"name": "files__list_allowed_directories"})
            return result.content[0].text

    assert str(root) in anyio.run(allowed)
