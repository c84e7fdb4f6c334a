"""The configurations that people already have, and the secrets in them."""

import json

import pytest
from harness import TOOLCUE, eventually, names_in, text_of
from mock_content import tool

CLAUDE = """{"mcpServers": {"my notes": {
  "type": "stdio", "command": COMMAND, "args": [ARGS, "${WORD}", "${UNSET:-plain}"], "env": {"MOCK_A": "<${WORD}>"}
}, "off": {"command": "nothing", "disabled": true}}}"""

VS_CODE = """// Servers for this project
{
  "inputs": [{"id": "the-word", "type": "promptString"}],
  "servers": {
    /* no type is needed */
    "my notes": {"command": COMMAND, "args": [ARGS, "${input:the-word}", "plain",],
                 "envFile": "${workspaceFolder}/.env",},
  },
}"""

CODEX = """model = "any"

[mcp_servers."my notes"]
command = COMMAND
args = [ARGS, "${env:WORD}", "plain"]
startup_timeout_sec = 60

[mcp_servers."my notes".env]
MOCK_A = "<apple>"

[mcp_servers.off]
command = "nothing"
enabled = false
"""


def write(project, template, encoding="utf-8"):
    mock = project.mock()
    project.servers.clear()
    text = template.replace("COMMAND", json.dumps(mock.entry["command"]))
    project.config.write_text(text.replace("ARGS", json.dumps(mock.entry["args"])[1:-1]), encoding=encoding)
    return mock


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("template", [CLAUDE, VS_CODE, CODEX], ids=["claude", "vs-code", "codex"])
def test_each_clients_configuration_is_read(project, template, encoding):
    mock = write(project, template, encoding)
    (project.folder / ".env").write_text("# for the notes\nMOCK_A='<apple>'\n")
    project.env.update(WORD="apple", TOOLCUE_INPUT_THE_WORD="apple")
    listed = project.catalog()
    assert listed.returncode == 0, listed.stderr
    assert "my_notes__echo" in names_in(json.loads(listed.stdout))
    [start] = mock.journal("pids")
    assert (start["argv"], start["env"]) == (["apple", "plain"], {"MOCK_A": "<apple>"})


def test_codex_headers_come_from_the_environment(project):
    mock = project.mock(http=True, token="sesame-123")
    project.servers.clear()
    project.config.write_text(
        f'[mcp_servers.web]\nurl = "{mock.entry["url"]}"\nbearer_token_env_var = "KEY"\n'
        'http_headers = { X-Team = "blue" }\nenv_http_headers = { X-User = "WHO" }\nenabled_tools = ["echo"]\n'
    )
    project.env.update(KEY="sesame-123", WHO="dana")
    assert names_in(json.loads(project.catalog().stdout)) == ["web__echo"]
    headers = mock.received("tools/list")[0]["headers"]
    assert (headers["x-team"], headers["x-user"]) == ("blue", "dana")


def test_the_gateway_skips_its_own_entry_even_behind_a_script(project):
    mock = project.mock()
    project.servers["plain"] = {"command": "toolcue", "args": ["serve", "--config", "servers.json"]}
    project.servers["uvx"] = {
        "command": "uvx",
        "args": ["toolcue@latest", "serve", "--config", "servers.json"],
    }
    project.servers["script"] = {
        "command": "sh",
        "args": ["-c", f"exec '{TOOLCUE}' serve --config servers.json"],
    }
    listed = project.catalog()
    assert listed.returncode == 0, listed.stderr
    assert all(name.startswith("mock__") for name in names_in(json.loads(listed.stdout)))
    assert len(mock.journal("pids")) == 1


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{"mcpServers": {\n"a": {"env": {"KEY": "hunter2-key"} ]', "line 2"),
        ('[mcp_servers.a]\ncommand = "a"\nbearer_token = "hunter2-key\n', "line 3"),
        ('{"mcpServers": ["hunter2-key"]}', "must map each server's name"),
        ('{"other": 1}', "no servers are listed"),
        ("", "no servers are listed"),
        ('{"servers": {"a b": {}, "a_b": {}}}', "rename"),
        ('{"a":' * 100_000, "line 1"),
    ],
    ids=["json", "toml", "list", "other", "empty", "clash", "deep"],
)
def test_a_bad_file_is_named_with_the_place_and_never_quoted(project, text, complaint):
    project.config.write_text(text)
    refused = project.run(*project.arguments("serve"))
    assert (refused.returncode, refused.stdout) == (1, "")
    assert str(project.config) in refused.stderr and complaint in refused.stderr
    assert "hunter2-key" not in refused.stderr


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        (
            {"command": "a", "env": {"KEY": "${NOT_SET_ANYWHERE}"}},
            "env.KEY: the variable NOT_SET_ANYWHERE is not set",
        ),
        ({"command": "a", "args": "-y b"}, "args must be a list"),
        ({"command": "a", "tool_timeout_sec": -1}, "above 0"),
        ({"type": "sse"}, "sse transport is not supported"),
        ({"url": "no-scheme/mcp"}, "http:// or https://"),
        ("a string", "neither a command nor a url"),
    ],
)
def test_a_bad_entry_is_named_and_spoils_no_other(project, entry, complaint):
    project.mock()
    project.servers["bad"] = entry
    listed = project.catalog()
    assert listed.returncode == 1 and 'server "bad"' in listed.stderr and complaint in listed.stderr
    assert "mock__echo" in names_in(json.loads(listed.stdout))


def test_the_saved_catalog_serves_other_commands(project):
    project.mock()
    assert project.catalog("--output", "tools.json").returncode == 0
    routed = project.run("route", "--tools", "tools.json", "--json", "say hello")
    assert names_in(json.loads(routed.stdout)) == ["mock__greet"]
    assert "mock" in project.run("audit", "--tools", "tools.json").stdout
    assert not project.store.exists()


def test_secrets_reach_no_log_error_or_store(project):
    secrets = ["plumtree-env", "figtree-header", "oaktree-query", "elmtree-flag"]
    project.env["FROM_SHELL"] = secrets[0]
    local = project.mock("local")
    local.entry["env"] = {"API_KEY": "${FROM_SHELL}"}
    local.entry["args"] += ["--token", secrets[3]]
    web = project.mock("web", http=True, token="another")
    web.entry["headers"] = {"Authorization": f"Bearer {secrets[1]}"}
    web.entry["url"] += f"?key={secrets[2]}"
    client = project.serve("--requests", "full", "--pin", "local__echo")

    client.search("say hello " + " ".join(secrets))
    assert text_of(client.call("local__fail")) == "refused with [redacted]"
    refused = client.answer(client.start_call("local__refuse", {"code": -32000}))
    assert refused["error"] == {"code": -32000, "message": "bad key [redacted]"}
    client.call("web__echo")
    client.call("local__crash")
    eventually(lambda: "server local is down" in client.log(), "the report of the crash")
    client.search("say hello")
    client.close()

    assert "panic with [redacted]" in client.log() and "\x1b" not in client.log()
    assert project.turns()[0][0][0].startswith("say hello [redacted]")
    stored = b"".join(file.read_bytes() for file in project.store.rglob("*") if file.is_file())
    everything = client.log() + json.dumps(client.messages) + stored.decode(errors="replace")
    assert [secret for secret in secrets if secret in everything] == []


def test_a_setting_in_env_is_no_secret(project):
    mock = project.mock(extra_tools=[tool("deploy", "Deploy to production in us-east-1")])
    mock.entry["env"] = {"NODE_ENV": "production", "AWS_REGION": "us-east-1", "ACCOUNT": "x7Kq9mPz41"}
    client = project.serve("--requests", "full", "--pin", "mock__deploy")
    client.search("deploy x7Kq9mPz41 to production in us-east-1")
    client.tool("mock__deploy", {})
    assert project.turns() == [[("deploy [redacted] to production in us-east-1", ["mock__deploy"])]]
    [remembered] = (project.store / "pins").iterdir()
    assert "Deploy to production in us-east-1" in remembered.read_text()


def test_several_files_add_up_and_what_one_switches_off_is_off(project):
    entries = {name: project.mock(name).entry for name in ("a", "old_b", "b", "c")}
    files = {
        "user.json": {"mcpServers": {"a": entries["a"], "b": entries["old_b"], "c": entries["c"]}},
        "bare.json": {"b": {**entries["b"], "enabled_tools": ["greet"]}},
        "settings.json": {
            "statusLine": {"type": "command", "command": "false"},
            "permissions": {"deny": ["Bash(rm *)", "mcp__a__erase", "mcp__c"]},
        },
    }
    for name, content in files.items():
        (project.folder / name).write_text(json.dumps(content))
    listed = project.run("catalog", *(f"--config={name}" for name in files))
    names = names_in(json.loads(listed.stdout))
    assert listed.returncode == 0 and 'server "b" replaces the one in user.json' in listed.stderr
    assert "a__echo" in names and "a__erase" not in names
    assert [name for name in names if not name.startswith("a__")] == ["b__greet"]


OPENCODE = """{"$schema": "https://opencode.ai/config.json", "mcp": {
  "notes": {"type": "local", "command": [COMMAND, ARGS, "{env:WORD}", "${WORD}"], "environment": {"MOCK_A": "{file:key}"}},
  "off": {"enabled": false}
}, "tools": {"notes_*": false, "notes_e*": true}, "permission": {"notes_erase": "ask"}}"""

ZED = """// Zed
{"context_servers": {"notes": {"command": {"path": COMMAND, "args": [ARGS, "apple", "${WORD}"], "env": {"MOCK_A": "pa$s w"}}}},
 "agent": {"tool_permissions": {"tools": {"mcp:notes:greet": {"default": "deny"}, "mcp:notes:erase": {"default": "confirm"}}}}}"""

GEMINI = """{"mcpServers": {"notes": {"command": COMMAND, "args": [ARGS, "$WORD", "$UNSET"], "env": {"MOCK_A": "$IN_FILE"},
  "excludeTools": ["greet"], "tools": {"erase": {"approval_mode": "prompt"}}}}}"""


@pytest.mark.parametrize(
    ("template", "left"),
    [(OPENCODE, "${WORD}"), (ZED, "${WORD}"), (GEMINI, "$UNSET")],
    ids=["opencode", "zed", "gemini"],
)
def test_a_clients_own_variables_and_tool_rules_hold(project, template, left):
    mock = write(project, template)
    (project.folder / "key").write_text("pa$s w\n")
    (project.folder / ".env").write_text("IN_FILE=pa$s w\n")
    project.env["WORD"] = "apple"
    client = project.serve(capabilities={})
    assert text_of(client.call("notes__echo")) == "{}"
    assert "There is no tool" in text_of(client.call("notes__greet", {"person": "Dana"}))
    assert "consent" in text_of(client.call("notes__erase"))
    [start] = mock.journal("pids")
    assert (start["argv"], start["env"]) == (["apple", left], {"MOCK_A": "pa$s w"})
