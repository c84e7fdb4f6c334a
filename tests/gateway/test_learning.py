"""What the gateway records, and what it predicts from that."""

import contextlib
import fcntl
import json
import shutil
import time

import pytest
from harness import eventually, text_of
from mock_content import GREET_SCHEMA, RICH, tool

DANA = {"person": "Dana"}


def test_calls_are_recorded_with_their_search_and_outcome_and_nothing_else_is(project):
    project.mock()
    client = project.serve()
    client.search("say hello")
    client.call("mock__greet", {"person": "a-private-argument"})
    client.call("mock__fail")
    client.call("mock__nothing")
    client.call("mock__greet", {})
    client.search("draw a picture")
    client.tool("call_read_only_tool", {"name": "mock__echo"})
    assert project.turns() == [
        [("say hello", ["mock__greet", "mock__fail"]), ("draw a picture", ["mock__echo"])]
    ]
    first = project.sessions()[0]["turns"][0]
    assert (first["failed"], first["ranks"][0]) == ([1], 1)
    assert not any(
        b"a-private-argument" in file.read_bytes() for file in project.store.iterdir() if file.is_file()
    )


def test_the_store_alone_serves_eval_audit_and_report(project):
    project.mock()
    client = project.serve("--deny", "mock__fail")
    client.search("say hello")
    client.call("mock__greet", DANA)
    eventually(lambda: list(project.store.glob("catalogs/*.json")), "the saved catalog")
    client.close()

    def output(*command):
        done = project.run(*command, "--store", project.store)
        assert done.returncode == 0, done.stderr
        return done.stdout

    calls = {row["name"]: row["calls"] for row in json.loads(output("audit", "--json"))["tools"]}
    assert (calls["mock__greet"], calls["mock__echo"], "mock__fail" in calls) == (1, 0, False)
    share = output("eval").split("this task would have cost ")[1].split()[0]
    assert f"would cost about {share} of" in output("report")


def test_handles_keep_interleaved_conversations_apart(project):
    project.mock()
    client = project.serve(era="new")
    one, two = (client.search(query)["conversation"] for query in ("say hello", "draw a picture"))
    client.call("mock__greet", DANA, conversation=one)
    client.call("mock__rich", conversation=two)
    assert client.search("repeat it", conversation=one)["conversation"] == one
    client.call("mock__erase", conversation=two)
    client.call("mock__echo", conversation=one)
    client.call("mock__count")
    assert project.turns() == [
        [("", ["mock__count"])],
        [("draw a picture", ["mock__rich", "mock__erase"])],
        [("say hello", ["mock__greet"]), ("repeat it", ["mock__echo"])],
    ]


def test_a_pinned_tool_joins_the_conversation_that_was_active_last(project):
    project.mock()
    client = project.serve("--pin", "mock__echo")
    client.call("mock__greet", DANA, conversation=client.search("say hello")["conversation"])
    client.tool("mock__echo", {})
    assert project.turns() == [[("say hello", ["mock__greet", "mock__echo"])]]


def test_a_long_pause_splits_the_connection_but_not_a_handle(project):
    project.mock()
    client = project.serve("--pause", "200ms")
    for name in ("mock__echo", "mock__rich"):
        client.call(name)
        client.call(name, conversation="kept")
        time.sleep(0.3)
    assert project.turns() == [
        [("", ["mock__echo"])],
        [("", ["mock__echo", "mock__rich"])],
        [("", ["mock__rich"])],
    ]


def test_calls_in_flight_together_are_one_step(project):
    project.mock()
    client = project.serve()
    slow = client.start_call("mock__ask")
    question = eventually(lambda: client.notifications("elicitation/create"), "the question")[0]
    client.call("mock__echo")
    client.write({"id": question["id"], "result": {"action": "decline"}})
    client.answer(slow)
    client.call("mock__rich")
    assert project.sessions()[0]["turns"][0]["steps"] == [0, 0, 1]


def test_a_running_gateway_predicts_from_another_ones_calls(project):
    project.mock()
    teacher, pupil, quiet = project.serve(), project.serve(), project.serve("--no-predict")
    assert text_of(pupil.call("mock__echo", conversation="before")) == "{}"
    for number in range(3):
        teacher.call("mock__echo", conversation=f"lesson {number}")
        teacher.call("mock__greet", DANA, conversation=f"lesson {number}")

    def predicted():
        result = pupil.call("mock__echo", conversation=str(time.monotonic()))
        return "_meta" in result and result

    result = eventually(predicted, "a prediction")
    assert result["_meta"]["toolcue/next"]["name"] == "mock__greet"
    own, added = result["content"]
    assert own["text"] == "{}"
    assert json.loads(added["text"].partition("next: ")[2])["inputSchema"] == GREET_SCHEMA
    assert quiet.call("mock__echo") == {"content": [own]}


def test_a_schema_is_carried_once_and_never_after_a_failure(project):
    project.mock()
    client = project.serve()
    results = [client.call(name, DANA) for name in ["mock__echo", "mock__greet"] * 6]
    hints = [text_of(result) for result in results[::2] if "_meta" in result]
    assert len(hints) == 1 and "mock__greet" in hints[0] and "inputSchema" in hints[0]
    assert "_meta" not in client.call("mock__fail")


def test_a_new_chat_on_an_old_connection_gets_the_schema_itself(project):
    project.mock()
    client = project.serve()
    for name in ["mock__echo", "mock__greet"] * 4:
        client.call(name, DANA)
    assert "earlier" not in text_of(client.call("mock__echo"))
    sent = json.dumps(client.search("mock__echo")) + text_of(client.call("mock__echo"))
    assert "mock__greet" in sent and sent.count("inputSchema") > 1 and "sentBefore" not in sent


def test_a_prediction_is_in_structured_content_unless_the_client_checks_its_shape(project):
    project.mock(extra_tools=[tool("typed", "Draw a chart", outputSchema={"type": "object"})])
    client = project.serve("--confidence", "0.6")
    for number in range(4):
        client.call("mock__typed", conversation=str(number))
        client.call("mock__greet", DANA, conversation=str(number))
    wrapped = client.call("mock__typed", conversation="wrapped")
    hint = wrapped["content"][-1]["text"]
    assert "inputSchema" in hint
    assert wrapped["structuredContent"] == {**RICH["structuredContent"], "toolcue/next": hint}
    client = project.serve("--pin", "mock__typed", "--confidence", "0.6")
    client.search("draw a chart", conversation="pinned")
    pinned = client.tool("mock__typed", {})
    assert "toolcue/next" in pinned["_meta"] and pinned["structuredContent"] == RICH["structuredContent"]


def test_a_store_that_cannot_be_written_is_reported_and_calls_go_on(project):
    project.mock()
    client = project.serve()
    # The gateway may be saving its list of tools there just now.
    while not project.store.is_file():
        shutil.rmtree(project.store, ignore_errors=True)
        with contextlib.suppress(IsADirectoryError):
            project.store.write_text("in the way")
    assert [text_of(client.call("mock__echo")) for _ in range(2)] == ["{}", "{}"]
    assert client.log().count("calls are not being recorded") == 1


@pytest.mark.parametrize("leaves", [False, True], ids=["running", "closing"])
def test_calls_go_on_while_another_writer_holds_the_store_and_none_is_lost(project, leaves):
    project.mock()
    client = project.serve()
    client.call("mock__rich")
    with open(project.store / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        client.search("say hello")
        assert not any(client.call(name, DANA).get("isError") for name in ["mock__greet", "mock__echo"] * 2)
        assert project.turns() == [[("", ["mock__rich"])]]
        if leaves:
            client.process.stdin.close()
            eventually(lambda: "store" in client.log(), "a word about the store")
    assert "not being recorded" not in client.log()
    expected = [[("", ["mock__rich"]), ("say hello", ["mock__greet", "mock__echo"] * 2)]]
    eventually(lambda: project.turns() == expected, "the records")
    client.close()


def test_a_database_that_is_down_is_reported_without_its_password(project):
    project.mock()
    project.env["TOOLCUE_POSTGRES_URL"] = f"host={project.folder} user=me password=hunter2-pg"
    client = project.serve()
    assert text_of(client.call("mock__echo")) == "{}"
    eventually(lambda: "history is not being shared" in client.log(), "the report")
    client.close()
    assert "hunter2-pg" not in client.log()
