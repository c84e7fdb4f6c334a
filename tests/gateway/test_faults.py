"""Servers that are slow, dead, silent, noisy or will not leave."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import PATIENCE, TOOLCUE, eventually, names_in, text_of


def is_running(pid):
    # A zombie has ended, and only waits for an init process that a container may lack.
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_servers_start_together_and_a_search_waits_for_them(project):
    gate = project.folder / "gate"
    slow = [project.mock(name, gate=str(gate)) for name in ("a", "b")]
    project.mock("quick")
    client = project.serve("--start-timeout", "5m", "-k", 10)
    assert "search_tools" in names_in(client.request("tools/list")["result"])
    search = client.send("tools/call", {"name": "search_tools", "arguments": {"query": "say hello"}})
    eventually(lambda: all(mock.journal("pids") for mock in slow), "both to start while neither answers")
    assert names_in(client.search("say hello", server="quick")) == ["quick__greet"]
    assert text_of(client.call("quick__echo")) == "{}"
    assert search not in client.lines
    gate.touch()
    assert all(f"{name}__greet" in text_of(client.answer(search)["result"]) for name in ("a", "b", "quick"))


def test_servers_that_fail_are_named_and_block_no_other(project):
    project.mock("good")
    project.mock("dead", fault="dead")
    project.mock("silent", fault="silent").entry["startup_timeout_sec"] = 0.5
    project.servers["missing"] = {"command": str(project.folder / "no-such-program")}
    client = project.serve()
    found = client.search("say hello")
    assert (found["match"], names_in(found)) == ("good", ["good__greet"])
    reasons = {entry["server"]: entry["reason"] for entry in found["down"]}
    assert sorted(reasons) == ["dead", "missing", "silent"]
    assert "no database" in reasons["dead"] and "cannot run" in reasons["missing"]
    assert "did not list its tools" in reasons["silent"]
    assert client.search("say hello", server="dead")["match"] == "unavailable"
    assert "server dead is down" in text_of(client.call("dead__echo"))
    assert all(f"server {name} is down" in client.log() for name in reasons)


def test_a_dead_server_is_tried_again_with_growing_pauses_until_it_works(project):
    mock = project.mock(fault="dead")
    client = project.serve()
    eventually(lambda: len(mock.journal("pids")) >= 8, "four attempts")
    mock.rewrite()
    # Each attempt starts it twice, once for each handshake. A busy machine only lengthens the pauses.
    starts = [start["at"] for start in mock.journal("pids")]
    assert all(starts[2 * n] - starts[2 * n - 1] >= least for n, least in [(1, 0.25), (2, 0.5), (3, 1)])
    eventually(lambda: not client.call("mock__echo").get("isError"), "the server's return")
    assert "down" not in client.search("say hello")


@pytest.mark.parametrize("http", [False, True], ids=["stdio", "http"])
def test_a_call_that_a_crash_cut_off_is_never_sent_again(project, http):
    mock = project.mock(http=http)
    client = project.serve()
    crashed = client.call("mock__crash")
    assert crashed["isError"] and "was not sent again" in text_of(crashed)
    eventually(lambda: len(mock.received("initialize")) == 2, "a new connection")
    assert text_of(client.call("mock__echo")) == "{}"
    assert mock.calls() == ["crash", "echo"]
    assert project.sessions()[0]["turns"][0]["failed"] == [0]


def test_a_crash_is_noticed_while_a_grandchild_holds_the_pipes(project):
    mock = project.mock(children=True)
    client = project.serve()
    assert "was not sent again" in text_of(client.call("mock__crash"))
    assert text_of(client.call("mock__echo")) == "{}"
    assert not is_running(mock.journal("pids")[0]["pids"][1])


def test_a_server_that_stops_answering_is_replaced(project):
    mock = project.mock()
    mock.entry.update(tool_timeout_sec=0.3, startup_timeout_sec=3)
    client = project.serve()
    eventually(lambda: "down" not in client.search("hello"), "the server")
    assert "did not answer" in text_of(client.call("mock__freeze"))
    eventually(lambda: "server mock is up" in client.log().partition("did not answer")[2], "the restart")
    assert mock.calls() == ["freeze"]


@pytest.mark.parametrize("cancels", [False, True], ids=["timed-out", "cancelled"])
def test_a_hung_server_is_replaced_although_the_model_keeps_retrying(project, cancels):
    mock = project.mock()
    mock.entry.update(tool_timeout_sec=600 if cancels else 0.3, startup_timeout_sec=2)
    client = project.serve()
    eventually(lambda: "down" not in client.search("hello"), "the server")
    starts = len(mock.journal("pids"))
    calls = [client.start_call("mock__freeze")]

    def retry():
        calls.append(client.start_call("mock__echo"))
        time.sleep(0.1)
        if cancels:
            client.write({"method": "notifications/cancelled", "params": {"requestId": calls[-2]}})
        return len(mock.journal("pids")) > starts

    eventually(retry, "the restart")
    eventually(lambda: text_of(client.call("mock__echo")) == "{}", "an answer")


def test_a_server_that_is_busy_with_an_earlier_call_is_not_replaced(project):
    mock = project.mock(serial=True)
    mock.entry.update(startup_timeout_sec=1)
    client = project.serve()
    eventually(lambda: "down" not in client.search("hello"), "the server")
    starts = len(mock.journal("pids"))
    slow = client.start_call("mock__hang", {"until": str(gate := project.folder / "gate")})
    for _ in range(3):
        number = client.start_call("mock__echo")
        time.sleep(1)
        client.write({"method": "notifications/cancelled", "params": {"requestId": number}})
    time.sleep(1)
    gate.touch()
    assert text_of(client.answer(slow)["result"]) == "done"
    assert len(mock.journal("pids")) == starts


def test_stray_lines_are_skipped_and_stderr_is_drained(project):
    mock = project.mock(fault="noisy")
    client = project.serve()
    assert [text_of(client.call("mock__echo", {"n": n})) for n in range(3)] == [
        f'{{"n": {n}}}' for n in range(3)
    ]
    assert len(mock.journal("pids")) == 1 and not mock.journal("error")
    assert len(client.log().splitlines()) < 1000


def test_a_large_result_passes_and_one_past_the_limit_fails_its_call(project):
    project.mock()
    client = project.serve("--no-predict")
    assert len(text_of(client.call("mock__flood", {"bytes": 8 << 20}))) == 8 << 20
    refused = client.call("mock__flood", {"bytes": 40 << 20})
    assert refused["isError"] and "too large" in text_of(refused) and "32 MiB" in text_of(refused)
    assert text_of(client.call("mock__echo")) == "{}"
    assert "over 32 MiB" in client.log()


def test_a_result_past_the_limit_over_http_names_the_limit(project):
    project.mock(http=True)
    refused = project.serve().call("mock__flood", {"bytes": 33 << 20})
    assert refused["isError"] and "32 MiB" in text_of(refused)


@pytest.mark.parametrize("ending", ["stdin", signal.SIGTERM, signal.SIGINT, signal.SIGHUP], ids=str)
def test_no_descendant_outlives_the_gateway(project, ending):
    mock = project.mock(children=True, stubborn=True)
    client = project.serve()
    client.start_call("mock__hang")
    eventually(mock.calls, "the call")
    pids = mock.journal("pids")[0]["pids"]
    assert all(map(is_running, pids))
    if ending == "stdin":
        client.process.stdin.close()
    else:
        client.process.send_signal(ending)
    assert client.process.wait(PATIENCE) == 0
    assert not any(map(is_running, pids))


def test_a_servers_process_group_ends_even_when_the_gateway_is_killed(project):
    mock = project.mock(children=True, stubborn=True)
    client = project.serve()
    client.call("mock__echo")
    server, grandchild, detached = mock.journal("pids")[0]["pids"]
    os.kill(detached, signal.SIGKILL)
    client.process.kill()
    eventually(lambda: not is_running(server) and not is_running(grandchild), "the group's end")


def test_the_gateway_ends_with_its_client_though_stdin_stays_open(project):
    mock = project.mock(children=True)
    launcher = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"
    command = [sys.executable, "-c", launcher, TOOLCUE, *project.arguments("serve")]
    with subprocess.Popen(
        command, cwd=project.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as client:
        hello = b'"params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"","version":""}}'
        client.stdin.write(b'{"jsonrpc":"2.0","id":1,"method":"initialize",' + hello + b"}\n")
        client.stdin.flush()
        pids = eventually(lambda: mock.journal("pids"), "the server")[0]["pids"]
        client.kill()
        eventually(lambda: not any(map(is_running, pids)), "the servers' end")
