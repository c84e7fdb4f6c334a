"""Logins, and what a server on HTTP may refuse."""

import json
import subprocess
import time
import urllib.request
from email.utils import formatdate

from harness import PATIENCE, TOOLCUE, Mock, Project, eventually, text_of
from http_client import HttpClient, HttpGateway
from mock_oauth import CLIENT_ID, CLIENT_SECRET


def log_in(project: Project, *options: str) -> tuple[int, str]:
    """Plays the user, who opens the address that is printed."""
    command = [TOOLCUE, *project.arguments("login", "mock", "--no-browser", *options)]
    pipes = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=project.folder, env=project.env, text=True, **pipes) as login:
        said = ""
        for line in login.stderr:
            said += line
            if line.startswith("http://127.0.0.1"):
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(line, timeout=PATIENCE)
    return login.returncode, said


def tokens_of(mock: Mock, *kinds: str) -> list[str]:
    return [grant[kind] for grant in mock.journal("access_token") for kind in kinds if kind in grant]


def test_a_logout_revokes_the_tokens(project: Project) -> None:
    mock = project.mock(http=True, oauth={})
    assert log_in(project)[0] == 0
    done = project.run(*project.arguments("logout", "mock"))
    assert done.returncode == 0 and "not revoked" not in done.stderr
    revoked = [entry["revoked"] for entry in mock.journal("revoked")]
    assert len(revoked) == 2 and revoked == tokens_of(mock, "refresh_token", "access_token")


def test_a_logout_that_the_provider_refuses_still_deletes_the_login(project: Project) -> None:
    project.mock(http=True, oauth={"keeps": True})
    assert log_in(project)[0] == 0
    done = project.run(*project.arguments("logout", "mock"))
    assert done.returncode == 0 and "not revoked: their provider answered 401" in done.stderr
    assert not list((project.home / ".config/toolcue/logins").glob("*.json"))


def test_a_running_gateway_takes_up_a_login_and_a_logout(project: Project) -> None:
    mock = project.mock(http=True, oauth={})
    client = project.serve("--requests", "full")
    assert "run `toolcue login mock`" in text_of(client.call("mock__echo"))
    code, said = log_in(project)
    assert code == 0, said
    assert text_of(client.call("mock__echo")) == "{}"

    [file] = (project.home / ".config/toolcue/logins").glob("*.json")
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    secrets = [*tokens_of(mock, "access_token", "refresh_token"), CLIENT_SECRET]
    client.search("repeat " + " ".join(secrets))
    client.call("mock__echo")
    assert project.run(*project.arguments("logout", "mock")).returncode == 0 and not file.exists()
    assert "run `toolcue login mock`" in text_of(client.call("mock__echo"))
    client.close()
    stored = b"".join(file.read_bytes() for file in project.store.rglob("*") if file.is_file())
    assert b"repeat [redacted]" in stored
    assert [secret for secret in secrets if secret in said + client.log() or secret.encode() in stored] == []


def test_gateways_that_share_a_login_refresh_it_in_turn(project: Project) -> None:
    revoked = project.folder / "revoked"
    mock = project.mock(http=True, oauth={"revoked": str(revoked)})
    assert log_in(project)[0] == 0
    clients = [project.serve(), project.serve()]
    for _ in range(3):
        calls = [(client, client.start_call("mock__echo")) for client in clients for _ in range(2)]
        assert [text_of(client.answer(call)["result"]) for client, call in calls] == ["{}"] * 4
        revoked.write_text(" ".join(tokens_of(mock, "access_token")))
    assert len(mock.journal("grant")) >= 3 and not mock.journal("error")
    revoked.write_text(" ".join(tokens_of(mock, "access_token", "refresh_token")))
    refused = text_of(clients[0].call("mock__echo"))
    assert "was not run" in refused and "refused the token" in refused and "toolcue login mock" in refused


def test_a_token_is_renewed_before_it_runs_out(project: Project) -> None:
    mock = project.mock(http=True, oauth={"lifetime": 1})
    mock.entry["oauth"] = {
        "grantType": "client_credentials",
        "clientId": CLIENT_ID,
        "clientSecret": CLIENT_SECRET,
    }
    assert log_in(project) == (0, "Logged in to mock.\n")
    assert text_of(project.serve().call("mock__echo")) == "{}"
    assert (
        tokens_of(mock, "access_token")[0] not in mock.received("tools/call")[0]["headers"]["authorization"]
    )


def test_a_missing_scope_is_named_and_a_login_adds_it(project: Project) -> None:
    mock = project.mock(http=True, oauth={})
    log_in(project)
    client = project.serve()
    assert 'run `toolcue login mock --scope "write"`' in text_of(client.call("mock__erase"))
    assert log_in(project, "--scope", "write")[0] == 0
    assert tokens_of(mock, "scope") == ["read", "read write"]
    assert text_of(client.call("mock__erase")) == "{}"
    assert project.turns() == [[("", ["mock__erase"])]]


def test_a_login_that_fails_says_why_and_keeps_nothing(project: Project) -> None:
    for spec, reason in [({"http": True, "oauth": {"denies": True}}, "access_denied"), ({}, "runs on stdio")]:
        project.mock(**spec)
        code, said = log_in(project)
        assert code == 1 and reason in said
    assert not list(project.home.rglob("*.json"))


def test_a_refused_token_of_the_configuration_is_not_taken_for_a_missing_login(project: Project) -> None:
    project.mock(http=True, token="right").entry["headers"] = {"Authorization": "Bearer wrong-one"}
    refused = text_of(project.serve().call("mock__echo"))
    assert "refused the token" in refused and "Authorization header" in refused


def test_a_short_rate_limit_is_waited_out_and_a_long_one_is_reported(project: Project) -> None:
    mock = project.mock(http=True)
    client = project.serve()
    assert json.loads(text_of(client.call("mock__echo", {"retry_after": "1"}))) == {"retry_after": "1"}
    assert mock.received("tools/call")[1]["time"] - mock.journal("refused_at")[0]["refused_at"] >= 1
    for arguments in ({"retry_after": formatdate(time.time() + 600, usegmt=True)}, {}):
        refused = text_of(client.call("mock__echo", arguments))
        assert "was not run" in refused and "rate limit" in refused and "try again in" in refused
    assert len(mock.calls()) == 3


def test_an_expired_session_is_renewed_and_the_call_sent_again(project: Project) -> None:
    mock = project.mock(http=True)
    client = project.serve()
    assert text_of(client.call("mock__echo", {"expire_session": 1})) == '{"expire_session": 1}'
    eventually(lambda: len(mock.received("initialize")) == 2, "the new session")
    assert mock.calls() == ["echo", "echo"] and "down" not in client.log()


def test_there_is_no_login_where_pkce_is_not_advertised(project: Project) -> None:
    mock = project.mock(http=True, oauth={"pkce": None})
    code, said = log_in(project)
    assert code == 1 and "PKCE" in said and not tokens_of(mock, "access_token")


def test_a_persons_login_is_lent_only_to_the_users_that_are_given_it(project: Project) -> None:
    mock = project.mock(http=True, oauth={})
    assert log_in(project)[0] == 0
    gateway = HttpGateway(project, users={"ann": {"logins": ["mock"]}, "bo": {}})
    ann, bo = HttpClient(gateway, "ann"), HttpClient(gateway, "bo")
    assert text_of(ann.call("mock__echo")) == "{}"
    assert "There is no tool" in text_of(bo.call("mock__echo"))
    assert "error" in bo.request("resources/read", {"uri": "toolcue://mock/mock://mock"})
    assert mock.calls() == ["echo"]
