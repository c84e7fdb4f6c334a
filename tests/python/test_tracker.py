"""The history, through the binding."""

import json
from datetime import datetime, timedelta, timezone

import pytest
from openai.types.chat import ChatCompletionMessage

import toolcue
from support import STARTER, python, stored, stored_turns

UTC = timezone.utc


def session(*calls, **fields):
    return {"turns": [{"query": "go", "calls": list(calls), **fields}]}


def test_pairs_are_counted_and_kept(tmp_path):
    tracker = toolcue.CoOccurrenceTracker(tmp_path)
    for after in "bbbc":
        tracker.record("a", after)
    reopened = toolcue.CoOccurrenceTracker(str(tmp_path))
    assert (reopened.score("a", "b"), reopened.score("b", "a")) == (0.75, 0)
    assert reopened.top_k("a", 5) == [("b", 0.75), ("c", 0.25)]
    assert reopened.export() == {"a": {"b": 3, "c": 1}}
    assert reopened.export(min_count=2) == {"a": {"b": 3}}
    assert reopened.path == tmp_path and toolcue.CoOccurrenceTracker().path is None


def test_a_growing_conversation_is_learned_once():
    def call(name):
        function = {"name": name, "arguments": "{}"}
        calls = [{"id": name, "type": "function", "function": function}]
        return [
            ChatCompletionMessage(role="assistant", tool_calls=calls),
            {"role": "tool", "tool_call_id": name},
        ]

    tracker, messages = toolcue.CoOccurrenceTracker(), [{"role": "user", "content": "go"}, *call("a")]
    assert tracker.learn_messages(messages, session="s")["calls"] == 1
    learned = tracker.learn_messages(messages + call("b"), session="s")
    assert (learned["calls"], learned["known"]) == (1, 1) and tracker.export() == {"a": {"b": 1}}


def test_an_export_is_learned_back_whole(sessions):
    tracker, copy = toolcue.CoOccurrenceTracker(), toolcue.CoOccurrenceTracker()
    tracker.learn([*sessions, {"pair": ["a", "b"]}, {"pair": ["a", "b"]}])
    copy.learn(stored(tracker))
    assert copy.export() == tracker.export() and copy.export()["a"] == {"b": 2}


@pytest.mark.parametrize("format", ["counts", "sessions", "chainweaver", "csv", "dfg", "dot", "mermaid"])
def test_exports_are_those_of_the_command_line(tmp_path, format):
    tracker = toolcue.CoOccurrenceTracker(tmp_path)
    assert tracker.learn_logs(STARTER / "train.jsonl")["calls"] > 100
    printed = python("-m", "toolcue", "export", "--store", tmp_path, "--format", format).stdout
    assert tracker.export(format).splitlines() == printed.splitlines()


def test_a_damaged_log_line_is_a_warning_or_an_error(tmp_path):
    line = json.dumps(session("a", "b"))
    (tmp_path / "log.jsonl").write_text(f"{line}\n{{oops\n{line}\n")
    tracker = toolcue.CoOccurrenceTracker()
    with pytest.raises(toolcue.LogError, match="log.jsonl:2"):
        tracker.learn_logs(tmp_path / "log.jsonl", strict=True)
    with pytest.warns(toolcue.ToolcueWarning, match="log.jsonl:2"):
        assert tracker.learn_logs(tmp_path / "log.jsonl")["calls"] == 4


def test_time_bounds_scores_exports_and_forgetting():
    long_ago = datetime(2001, 1, 1, tzinfo=UTC)
    tracker = toolcue.CoOccurrenceTracker(window=timedelta(days=7))
    tracker.learn([session("a", "old", at=[long_ago, long_ago]), session("a", "new")])
    assert tracker.top_k("a") == [("new", 1.0)] and tracker.stats()["first"] == long_ago
    assert tracker.export(until=datetime(2002, 1, 1, tzinfo=UTC)) == {"a": {"old": 1}}
    assert tracker.forget(older_than=timedelta(days=30), dry_run=True)["calls"] == 2
    assert tracker.forget(before=datetime(2002, 1, 1, tzinfo=UTC))["calls"] == 2
    assert tracker.export() == {"a": {"new": 1}}


def test_chains_renames_and_forgetting_by_name():
    tracker = toolcue.CoOccurrenceTracker()
    tracker.learn([session("a", "b", "c") | {"session": name} for name in "xyz"])
    assert tracker.chains()["chains"][0]["tools"] == ["a", "b", "c"]
    assert tracker.rename("c", "d") == 3
    tracker.forget(session="x")
    tracker.forget(tool="a")
    assert tracker.export() == {"b": {"d": 2}}


@pytest.mark.parametrize(("requests", "kept"), [("off", ""), ("full", "mail dana@example.com")])
def test_requests_are_stored_as_asked(requests, kept):
    tracker = toolcue.CoOccurrenceTracker(requests=requests)
    tracker.learn([session("a", query="mail dana@example.com")])
    assert stored_turns(tracker)[0]["query"] == kept


def test_damage_is_reported_and_passed_over(tmp_path):
    tracker = toolcue.CoOccurrenceTracker(tmp_path)
    for after in ("first", "second", "third"):
        tracker.record("a", after)
    log = tmp_path / "events.log"
    log.write_bytes(log.read_bytes().replace(b"second", b"SECOND"))
    with pytest.warns(toolcue.ToolcueWarning, match="damaged bytes"):
        reopened = toolcue.CoOccurrenceTracker(tmp_path)
    assert reopened.export() == {"a": {"first": 1, "third": 1}} and len(reopened.verify()["damage"]) == 1


def test_chains_are_those_of_the_command_line(tmp_path):
    tracker = toolcue.CoOccurrenceTracker(tmp_path)
    tracker.learn([session(f"a{n}", f"b{n}") for n in range(30)] * 2)
    printed = python("-m", "toolcue", "chains", "--store", tmp_path, "--json").stdout
    assert tracker.chains() == json.loads(printed) and len(tracker.chains()["chains"]) == 20


@pytest.mark.parametrize("format", ["sessions", "chainweaver", "csv"])
def test_min_count_is_refused_for_a_list_of_calls(format):
    with pytest.raises(toolcue.SettingError, match="min_count"):
        toolcue.CoOccurrenceTracker().export(format, min_count=2)


def test_a_message_that_is_left_out_for_its_role_gives_a_warning():
    messages = [{"role": "user", "content": "rain?"}, {"role": "customer", "content": "and snow?"}]
    with pytest.warns(toolcue.ToolcueWarning, match='unknown role "customer"'):
        toolcue.CoOccurrenceTracker().learn_messages(messages)
