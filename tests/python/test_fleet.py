"""Sharing history through a real PostgreSQL server."""

import time

import pytest

import toolcue
from support import script


@pytest.fixture
def fleet(postgres_url, request):
    return toolcue.Fleet(postgres_url, scope=request.node.name)


def test_two_hosts_learn_from_each_other(fleet, tmp_path):
    here, there = toolcue.CoOccurrenceTracker(), toolcue.CoOccurrenceTracker(tmp_path)
    here.record("a", "b")
    there.record("a", "c")
    assert fleet.sync(here) == {"pushed": 1, "pulled": 0, "erased": 0, "unreadable": 0}
    assert fleet.sync(tmp_path)["pulled"] == fleet.sync(here)["pulled"] == 1
    assert here.export() == there.export() == {"a": {"b": 1, "c": 1}}


def test_a_task_syncs_in_the_background_and_once_more_at_its_end(fleet):
    here, there = toolcue.CoOccurrenceTracker(), toolcue.CoOccurrenceTracker()
    with fleet.spawn(here, interval=0.01) as task:
        there.record("a", "b")
        fleet.sync(there)
        while not here.export():
            assert task.last_error is None
            time.sleep(0.01)
        here.record("a", "c")
    assert (task.total["pushed"], task.total["pulled"]) == (1, 1) and task.stop() == task.total
    assert fleet.sync(there)["pulled"] == 1


def test_a_task_outlives_forks_and_children_inherit_no_lock(postgres_url, tmp_path):
    source = """
        import os, signal, toolcue
        tracker = toolcue.CoOccurrenceTracker("store")
        task = toolcue.Fleet(scope="forks").spawn(tracker, interval=0.01)
        for _ in range(10):
            if os.fork() == 0:
                signal.alarm(120)
                tracker.record("a", "b")
                task.stop()
                os._exit(0)
            assert os.wait()[1] == 0
        print(task.stop()["pushed"])
    """
    assert script(source, cwd=tmp_path, env={"TOOLCUE_POSTGRES_URL": postgres_url}).stdout == "10\n"


def test_a_server_that_refuses_is_a_sync_error(postgres_url):
    fleet, tracker = (
        toolcue.Fleet(f"{postgres_url} dbname=missing password=hunter2"),
        toolcue.CoOccurrenceTracker(),
    )
    with pytest.raises(toolcue.SyncError, match="missing") as caught:
        fleet.sync(tracker)
    assert "hunter2" not in f"{caught.value} {fleet!r}"
    task = fleet.spawn(tracker)
    with pytest.raises(toolcue.SyncError):
        task.stop()
    assert isinstance(task.last_error, toolcue.SyncError)
