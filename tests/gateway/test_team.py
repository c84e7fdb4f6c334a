"""Running a gateway for a team: tokens that change, clients that vanish, and the log."""

import http.client
import json

from harness import Project, eventually, text_of
from http_client import HttpClient, HttpGateway, token_of
from test_http import HELLO

PING = {"id": "ping", "method": "ping"}


def bearer(user: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token_of(user)}"}


def test_clients_that_vanish_do_not_lock_their_user_out(project: Project) -> None:
    mock = project.mock()
    gateway = HttpGateway(project, users={"ann": {}})
    listening = HttpClient(gateway, "ann")
    with gateway.post(b"", listening.headers, "GET"):
        assert {gateway.post(HELLO, bearer("ann")).status for _ in range(300)} == {200}
        assert text_of(listening.call("mock__echo")) == "{}"
    hang = {"name": "call_tool", "arguments": {"name": "mock__hang"}}
    for number in range(256):
        listening.post({"id": 10 + number, "method": "tools/call", "params": hang}).close()
    eventually(lambda: listening.post(PING).status == 200, "a free place")
    eventually(lambda: mock.received("notifications/cancelled"), "the cancellation")


def test_only_a_result_that_was_not_delivered_is_kept(project: Project) -> None:
    project.mock()
    gateway, gate = HttpGateway(project), project.folder / "gate"
    client = HttpClient(gateway)

    def start(number: int) -> tuple[http.client.HTTPResponse, dict[str, str]]:
        call = {"name": "call_tool", "arguments": {"name": "mock__hang", "arguments": {"until": str(gate)}}}
        response = client.post({"id": number, "method": "tools/call", "params": call})
        event = next(line for line in response if line.startswith(b"id:"))
        return response, client.headers | {"Last-Event-ID": event[3:].strip().decode()}

    (lost, after_lost), (whole, after_whole) = start(10), start(11)
    lost.close()
    client.search("say hello")
    gate.touch()
    assert b"done" in whole.read()
    assert b"done" in gateway.post(b"", after_lost, "GET").read()
    assert b"done" not in gateway.post(b"", after_whole, "GET").read()


def test_a_removed_token_stops_working_at_once_and_its_calls_end(project: Project) -> None:
    mock, file = project.mock(), project.folder / "tokens.json"
    gateway = HttpGateway(project, users={"ann": {}, "bo": {}, "cy": {}})
    ann, bo, whole = HttpClient(gateway, "ann"), HttpClient(gateway, "bo"), file.read_text()
    bo.start_call("mock__hang")
    eventually(mock.calls, "the call")
    file.write_text(whole[:-5])
    assert ann.post(PING).status == 401
    file.write_text(
        json.dumps({"users": {"ann": {"token": token_of("ann")}, "cy": {"token": token_of("new")}}})
    )
    assert [gateway.post(HELLO, bearer(user)).status for user in ("bo", "cy", "new")] == [401, 401, 200]
    eventually(lambda: mock.received("notifications/cancelled"), "the cancellation")
    assert text_of(ann.call("mock__echo")) == "{}"
    file.write_text("{}")
    assert [ann.post(PING).status, gateway.post(HELLO, {}).status] == [401, 401]


def test_calls_and_refusals_are_logged_with_their_user_and_health_needs_no_token(project: Project) -> None:
    project.mock()
    gateway = HttpGateway(project, "--deny", "erase", users={"ann": {}})
    ann = HttpClient(gateway, "ann")
    ann.call("mock__echo", {"note": "private words"})
    ann.call("mock__erase")
    gateway.post(HELLO, bearer("eve"))
    log = ann.log()
    assert 'user "ann" called "mock__echo"' in log and 'user "ann" was refused "mock__erase"' in log
    assert "was refused: HTTP 401" in log and "private words" not in log and token_of("eve") not in log
    health = http.client.HTTPConnection("127.0.0.1", gateway.port)
    health.request("GET", "/health")
    assert health.getresponse().status == 200


def test_users_share_a_history_only_if_the_operator_says_so(project: Project) -> None:
    project.mock()
    HttpClient(HttpGateway(project, "--share-history", users={"ann": {}}), "ann").call("mock__echo")
    assert [calls for [(_, calls)] in project.turns()] == [["mock__echo"]]
