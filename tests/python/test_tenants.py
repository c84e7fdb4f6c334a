"""Tenants of one adapter lose nothing, and get nothing of each other's."""

import os
import tempfile
from pathlib import Path

import pytest

import toolcue
from rigs import LangChain, OpenAIAgents, PydanticAI
from support import many_tools, script, stored_turns

TOOLS = [{"name": "open_gate"}, {"name": "shut_gate"}]
ASKED = [{"role": "user", "content": "a private question"}]

every_framework = pytest.mark.parametrize("make", [LangChain, PydanticAI, OpenAIAgents])


def call(adapter, tenant, tool="open_gate", messages=ASKED):
    conversation = adapter.conversation("1", context=tenant)
    conversation.step(messages)
    conversation.record(tool)


def calls_in(store):
    return [name for turn in stored_turns(toolcue.CoOccurrenceTracker(store)) for name in turn["calls"]]


@every_framework
def test_a_failed_look_up_of_allow_opens_no_tool(make):
    rig = make(allow={"ann": ["*"]}.get)
    run = rig.run("send an email", [("search_tools", {"query": "email"})], ["send_email"], context="bob")
    assert rig.ran == [] and "send_email" not in run.results[0]
    assert not any(name in rig.tools for shown in run.shown for name in shown)


@pytest.mark.filterwarnings("ignore::toolcue.ToolcueWarning")
def test_a_failed_look_up_of_store_keeps_no_history_and_shares_no_conversation():
    adapter = toolcue.Adapter(TOOLS, store={}.get)
    call(adapter, "ann")
    assert adapter.conversation("1", context="bob").transcript["turns"] == []
    assert stored_turns(adapter.router.tracker) == []


@pytest.mark.parametrize("kind", ["folder", "tracker", "function"])
def test_an_adapter_can_leave_requests_out(kind, tmp_path):
    store = {
        "folder": tmp_path,
        "tracker": toolcue.CoOccurrenceTracker(tmp_path),
        "function": lambda _: tmp_path,
    }
    call(toolcue.Adapter(TOOLS, store=store[kind], requests="off"), "ann")
    assert calls_in(tmp_path) == ["open_gate"] and b"private" not in (tmp_path / "events.log").read_bytes()


@pytest.mark.parametrize("order", [("redacted", "off"), ("off", "redacted")])
def test_each_tracker_of_a_folder_stores_requests_in_its_own_way(order, tmp_path):
    trackers = {way: toolcue.CoOccurrenceTracker(tmp_path, requests=way) for way in order}
    adapter = toolcue.Adapter(TOOLS, store=trackers.get)
    for way in order:
        call(adapter, way, messages=[{"role": "user", "content": f"{way} question"}])
    log = (tmp_path / "events.log").read_bytes()
    assert b"redacted question" in log and b"off question" not in log


@every_framework
def test_one_tenants_tools_leave_anothers_lists_alone(make, tmp_path):
    def anns_lists(folder, has_neighbour):
        rig = make(store=lambda tenant: tmp_path / folder / tenant, k=8)
        if has_neighbour:
            rig.tools = {f"mail_{number}": "Search the emails." for number in range(60)}
            rig.run("hello", context="bob")
        rig.tools = many_tools()
        shown = rig.run("search the emails for a pallet", ["weigh_pallet"], context="ann").shown
        assert set(rig.adapter.router.catalog) == set(rig.tools)
        return shown

    assert anns_lists("shared", True) == anns_lists("alone", False)


def test_a_folder_that_failed_to_open_is_used_once_it_works(tmp_path):
    adapter = toolcue.Adapter(TOOLS, store=lambda tenant: tmp_path / tenant)
    (tmp_path / "ann").write_text("a file in the folder's place")
    with pytest.warns(toolcue.ToolcueWarning):
        call(adapter, "ann")
    (tmp_path / "ann").unlink()
    call(adapter, "ann", "shut_gate")
    assert calls_in(tmp_path / "ann")[-1:] == ["shut_gate"]


@pytest.mark.parametrize(("tenants", "options"), [(6, {"max_stores": 2}), (300, {})])
def test_tenants_that_take_turns_each_learn_their_pair_with_few_descriptors(tenants, options, tmp_path):
    script(f"""
        import resource, warnings, toolcue
        warnings.simplefilter("error")
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        folder = lambda tenant: {str(tmp_path)!r} + f"/{{tenant}}"
        adapter, messages, states = toolcue.Adapter({TOOLS}, store=folder, **{options}), {ASKED}, {{}}
        for tool in ("open_gate", "shut_gate"):
            for tenant in range({tenants}):
                conversation = adapter.conversation("1", context=tenant, state=states.get(tenant))
                conversation.step(messages)
                conversation.record(tool)
                states[tenant] = conversation.state
            messages.append({{"role": "assistant", "tool_calls": [{{"id": tool, "name": tool}}]}})
            messages.append({{"role": "tool", "tool_call_id": tool, "content": "ok"}})
    """)
    for store in tmp_path.iterdir():
        assert calls_in(store) == ["open_gate", "shut_gate"]
        assert toolcue.CoOccurrenceTracker(store).score("open_gate", "shut_gate") == 1
    assert len(os.listdir(tmp_path)) == tenants


@pytest.mark.parametrize("closed", [".", "store", "store/events.log"])
def test_a_store_that_cannot_be_read_is_an_error_at_the_start(closed):
    # Another user cannot get as far as pytest's own folders.
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        call(toolcue.Adapter(TOOLS, store=root / "store"), "ann")
        for path in (root, *root.rglob("*")):
            path.chmod(0o777)
        (root / closed).chmod(0)
        done = script(f"""
            import os, toolcue
            if os.getuid() == 0:
                os.setuid(65534)
            try:
                toolcue.Adapter({TOOLS}, store={str(root / "store")!r})
            except toolcue.StoreError as error:
                print(error)
        """)
        (root / closed).chmod(0o700)
    assert name in done.stdout
