"""`toolcue.Adapter`, the layer for a framework that has no adapter of its own."""

import pytest

import toolcue
from support import ROOT, python, stored_turns, too_many_tools

RARE = "polish_island_rotor"
TOOLS = toolcue.Catalog([{"name": name, "description": about} for name, about in too_many_tools().items()])
ASKED = [{"role": "user", "content": "search my emails for the invoice"}]


def calling(name):
    return {"role": "assistant", "tool_calls": [{"id": name, "function": {"name": name}}]}


def answered(name, text):
    return [calling(name), {"role": "tool", "tool_call_id": name, "content": text}]


def test_a_search_and_a_call_may_each_be_made_by_another_process(tmp_path):
    def elsewhere(state):
        return toolcue.Adapter(TOOLS, store=tmp_path, working_set="list").conversation("ann", state=state)

    one = elsewhere(None)
    assert RARE not in one.step(ASKED)
    messages = ASKED + answered("search_tools", one.search("polish the island rotor"))
    two = elsewhere(one.state)
    shown = two.step(messages)
    assert RARE in shown
    three = elsewhere(two.state)
    three.resume([*messages, calling(RARE)])
    three.record(RARE)
    assert three.step(messages + answered(RARE, "ok")) == shown
    turns = stored_turns(toolcue.CoOccurrenceTracker(tmp_path))
    assert [(turn["query"], turn["calls"]) for turn in turns] == [(ASKED[0]["content"], [RARE])]


@pytest.mark.parametrize("limits", [{"working_set": "list"}, {"k": 10}])
def test_a_new_request_gets_the_list_that_it_would_have_without_a_restart(limits):
    def second_list(restarts):
        options = {"store": toolcue.CoOccurrenceTracker(), **limits}
        conversation, messages = toolcue.Adapter(TOOLS, **options).conversation("ann"), list(ASKED)
        for name in ("search_emails", RARE, "move_dock"):
            conversation.step(messages)
            conversation.record(name)
            messages += answered(name, "ok")
        conversation.step(messages)
        if restarts:
            conversation = toolcue.Adapter(TOOLS, **options).conversation("ann", state=conversation.state)
        return conversation.step([*messages, {"role": "assistant", "content": "Done."}, *ASKED])

    assert second_list(restarts=True) == second_list(restarts=False)


def test_a_runs_filters_add_to_the_adapters_even_in_one_conversation():
    adapter = toolcue.Adapter(TOOLS, deny=["retire_*"], allow=lambda names: names, working_set="list")
    wide, narrow = (adapter.conversation("ann", context=names) for names in (["*"], ["*_dock"]))
    assert "search_emails" in wide.step(ASKED)
    assert narrow.refusal("search_emails") and not wide.refusal("search_emails")
    assert wide.refusal("retire_dock") and narrow.refusal("retire_dock") and not narrow.refusal("move_dock")
    assert "move_dock" in narrow.refusal("move_dok") and "retire" not in narrow.refusal("retyre_dock")
    assert all(name.endswith("_dock") for name in narrow.step(ASKED))


def test_tenants_may_give_their_conversations_the_same_id():
    trackers = {name: toolcue.CoOccurrenceTracker() for name in ("ann", "bob")}
    adapter = toolcue.Adapter(TOOLS, store=trackers.get)
    for name in trackers:
        conversation = adapter.conversation("1", context=name)
        conversation.step([{"role": "user", "content": name}])
        conversation.record("move_dock")
    assert [[turn["query"] for turn in stored_turns(each)] for each in trackers.values()] == [
        ["ann"],
        ["bob"],
    ]


def test_a_state_that_cannot_be_read_costs_the_list_and_a_warning():
    adapter = toolcue.Adapter(TOOLS)
    with pytest.warns(toolcue.ToolcueWarning, match="saved state"):
        assert adapter.conversation(state="{not").step(ASKED)[0] == "search_emails"


def test_idle_filters_do_not_drown_the_warning_of_a_store(tmp_path, recwarn):
    names = [f"gone{number}" for number in range(2000)]
    adapter = toolcue.Adapter([{"name": "ping"}], store=tmp_path / "store", allow=lambda _: ["ping", *names])
    (tmp_path / "store").write_text("a file in the folder's place")
    adapter.conversation().record("ping")
    assert len(recwarn) < 200 and "without storing" in str(recwarn[-1].message)


def test_a_tool_that_leaves_is_reported_and_refused():
    steps = []
    adapter = toolcue.Adapter(TOOLS, working_set="list", on_step=steps.append)
    conversation = adapter.conversation()
    conversation.step(ASKED)
    adapter.set_catalog([tool for name, tool in TOOLS.items() if name != "search_emails"])
    conversation.step(ASKED)
    assert steps[1].to_dict()["reason"] == "tools" and "search_emails" in steps[1].removed
    assert conversation.refusal("search_emails")


def test_ctrl_c_in_a_signal_is_not_passed_over():
    def interrupted(session, catalog):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        toolcue.Adapter(TOOLS, signals={"slow": interrupted}, k=5).conversation().step(ASKED)


def test_a_router_tells_of_a_signal_that_failed_in_its_fit(tools, sessions):
    tracker = toolcue.CoOccurrenceTracker()
    tracker.learn(sessions[:20])
    options = {"store": tracker, "co_occurrence_weight": "auto"}
    assert toolcue.Router(tools, **options).fit_warning is None
    assert "broken" in toolcue.Router(tools, signals={"broken": lambda *_: 1 / 0}, **options).fit_warning


def test_the_loop_on_its_page_searches_refuses_and_records(tmp_path, provider_api):
    source = (ROOT / "docs" / "write-your-own-loop.md").read_text().split("```python\n")[1].split("```")[0]
    (tmp_path / "datasets").symlink_to(ROOT / "datasets")
    provider_api.calls[:] = [("search_tools", {"query": "email"}), ("delete_file", {}), ("send_email", {})]
    python("-c", source, cwd=tmp_path, env=provider_api.env)
    last = provider_api.requests[-1]
    found, refused, sent = (message["content"] for message in last["messages"] if message["role"] == "tool")
    assert "send_email" in found and "not available" in refused and sent == "ok"
    assert "delete_file" not in str(last["tools"])
    assert stored_turns(toolcue.CoOccurrenceTracker(tmp_path / ".toolcue"))[0]["calls"] == ["send_email"]
