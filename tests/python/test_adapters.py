"""What every adapter promises, in each real framework, over more than a hundred tools."""

import asyncio
import gc
import math
import re
import shutil
import threading
import tracemalloc
import warnings

import pytest
from pydantic_ai import UserError

import toolcue
from rigs import RIGS, PydanticAI
from support import pseudonym, stored, stored_turns

pytestmark = pytest.mark.parametrize("make", RIGS)

MAIL = "search my emails for the invoice"


def searching(*queries):
    return [("search_tools", {"query": query}) for query in queries]


def promised(answer):
    return re.findall(r"^- (\w+):", answer, re.MULTILINE)


def cost(rig, names):
    return rig.adapter.router.route("", k=0, pins=set(names) - {"search_tools"}, budget=10**6).tokens


def test_the_model_sees_only_the_shortlist_and_the_search_tool(make):
    rig = make(k=4)
    run = rig.run(MAIL, ["search_emails"])
    assert len(rig.tools) > 100
    assert run.shown[0][:2] == ["search_tools", "search_emails"]
    assert [len(shown) for shown in run.shown] == [5, 5]
    [turn] = stored_turns(rig.tracker)
    assert (turn["query"], turn["calls"], turn["ranks"]) == (MAIL, ["search_emails"], [1])


def test_a_later_run_ranks_better_for_what_an_earlier_one_did(make, tmp_path):
    search = [("search_tools", {"query": "weigh a pallet"})]
    earlier = make(k=5, store=tmp_path).run(MAIL, ["search_emails"], search, ["weigh_pallet"])
    later = make(k=5, store=tmp_path).run(MAIL, ["search_emails"])
    assert "weigh_pallet" not in earlier.shown[1]
    assert "weigh_pallet" in later.shown[1][:3]


def test_a_failed_call_is_recorded_as_failed(make):
    rig = make(pins=["read_email", "send_email"])
    rig.failing.add("read_email")
    rig.run(MAIL, ["search_emails"], ["read_email"], ["send_email"])
    [turn] = stored_turns(rig.tracker)
    assert (turn["calls"], turn["failed"]) == (["search_emails", "read_email", "send_email"], [1])
    assert rig.tracker.export() == {"search_emails": {"send_email": 1}}


def test_calls_made_together_are_one_step(make):
    rig = make(pins=["read_email", "send_email"])
    rig.run(MAIL, ["search_emails", "read_email"], ["send_email"])
    assert rig.tracker.export() == {"search_emails": {"send_email": 1}, "read_email": {"send_email": 1}}


@pytest.mark.parametrize("names", [("ann", "bob"), (None, None)])
def test_concurrent_conversations_stay_apart(make, names):
    rig = make(pins=["*_pallet", "*_email*"])
    in_step = threading.Barrier(2, timeout=60).wait

    async def both():
        await asyncio.gather(
            rig.arun("hello", ["search_emails"], ["read_email"], conversation=names[0], pace=in_step),
            rig.arun("hello", ["weigh_pallet"], ["move_pallet"], conversation=names[1], pace=in_step),
        )

    asyncio.run(both())
    assert rig.tracker.export() == {"search_emails": {"read_email": 1}, "weigh_pallet": {"move_pallet": 1}}
    if names[0]:
        firsts = {session["session"]: session["turns"][0]["calls"][0] for session in stored(rig.tracker)}
        assert firsts == {pseudonym("ann"): "search_emails", pseudonym("bob"): "weigh_pallet"}


def test_a_conversation_goes_on_across_runs(make):
    rig = make()
    rig.run(MAIL, ["search_emails"], conversation="ann")
    rig.run("weigh the pallet", ["weigh_pallet"], conversation="ann")
    rig.run("weigh the pallet", ["weigh_pallet"], conversation="ann")
    [session] = stored(rig.tracker)
    assert [turn["query"] for turn in session["turns"]] == [MAIL, "weigh the pallet", "weigh the pallet"]
    assert rig.tracker.export()["search_emails"] == {"weigh_pallet": 1}


def test_a_miss_costs_one_step_and_is_recorded(make):
    rig = make(k=5)
    run = rig.run(MAIL, [("search_tools", {"query": "inspect a forklift"})], ["inspect_forklift"])
    assert "inspect_forklift" not in run.shown[0]
    assert "inspect_forklift" in run.results[0] and "inspect_forklift" in run.shown[1]
    assert rig.ran == ["inspect_forklift"]
    [turn] = stored_turns(rig.tracker)
    assert (turn["calls"], turn["ranks"]) == (["inspect_forklift"], [0])


def test_naming_a_hidden_tool_does_not_end_the_run(make):
    rig = make(k=5)
    run = rig.run(MAIL, ["inspect_forklift"], ["inspect_forklift"])
    assert "inspect_forklift" not in run.shown[0]
    assert "inspect_forklift" in rig.ran
    assert stored_turns(rig.tracker)[0]["ranks"][0] == 0


def test_a_made_up_tool_is_not_recorded(make):
    rig = make()
    rig.run(MAIL, ["summon_dragon"], ["search_emails"])
    assert stored_turns(rig.tracker)[0]["calls"] == ["search_emails"]


@pytest.mark.parametrize("narrow", [True, False])
def test_a_denied_tool_is_not_shown_and_does_not_run(make, narrow):
    rig = make(deny=["retire_*"], narrow=narrow)
    run = rig.run("retire the forklift", ["retire_forklift"], ["inspect_forklift"])
    assert rig.ran == ["inspect_forklift"]
    assert not [name for shown in run.shown for name in shown if name.startswith("retire_")]
    assert stored_turns(rig.tracker)[0]["calls"] == ["inspect_forklift"]
    assert narrow or len(run.shown[0]) == len(rig.tools) - 10


def test_the_search_tool_does_not_name_a_denied_tool(make):
    run = make(deny=["retire_*"]).run(MAIL, [("search_tools", {"query": "retire forklift"})])
    assert "_forklift" in run.results[0] and "retire_" not in run.results[0]


def test_it_follows_a_tool_list_that_changes(make):
    rig = make(k=2, pins=["search_emails"])
    assert "tune_piano" not in rig.run("tune the piano", conversation="ann").shown[0]
    rig.tools["tune_piano"] = "Tune a piano."
    del rig.tools["search_emails"]
    with pytest.warns(toolcue.ToolcueWarning, match="without a pin"):
        run = rig.run("tune the piano", ["tune_piano"], conversation="ann")
    assert run.shown[0][1] == "tune_piano" and "search_emails" not in run.shown[0]


def test_a_store_that_cannot_be_opened_is_an_error_at_the_start(make, tmp_path):
    (tmp_path / "file").write_text("")
    with pytest.raises(toolcue.StoreError, match="file"):
        make(store=tmp_path / "file")


def test_a_store_that_breaks_costs_one_warning_for_reading_and_one_for_writing(make, tmp_path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rig = make(store=tmp_path / "folder" / "store")
        shutil.rmtree(tmp_path / "folder", ignore_errors=True)
        (tmp_path / "folder").write_text("")
        rig.run(MAIL, ["search_emails"], ["search_emails"], ["search_emails"])
    assert rig.ran == ["search_emails"] * 3
    unread, unwritten = (str(each.message) for each in caught if each.category is toolcue.ToolcueWarning)
    assert "without a history" in unread and "without storing" in unwritten


def test_bad_options_are_refused_at_once(make):
    with pytest.raises(toolcue.SettingError, match="floor"):
        make(floor=2)
    with pytest.raises(TypeError, match="topk"):
        make(topk=3)


def test_a_profile_sets_the_limits(make, tmp_path):
    (tmp_path / "toolcue.toml").write_text('[profiles.porter]\nk = 1\npins = ["move_gate"]')
    run = make(settings=tmp_path / "toolcue.toml", profile="porter").run(MAIL)
    assert run.shown == [["search_tools", "move_gate", "search_emails"]]


def test_concurrent_conversations_may_have_different_tools(make):
    mail, warehouse = make(), make()
    warehouse.adapter = mail.adapter
    mail.tools = {name: about for name, about in mail.tools.items() if "warehouse" not in about}
    warehouse.tools = {name: about for name, about in warehouse.tools.items() if "warehouse" in about}
    in_step = threading.Barrier(2, timeout=60).wait
    search = [("search_tools", {"query": "send an email or move a gate"})]

    async def both():
        return await asyncio.gather(*(rig.arun("hello", search, pace=in_step) for rig in (mail, warehouse)))

    in_mail, in_warehouse = asyncio.run(both())
    assert "send_email" in in_mail.shown[1] and "move_gate" not in in_mail.results[0]
    assert "move_gate" in in_warehouse.shown[1] and "send_email" not in in_warehouse.results[0]


def test_an_agent_without_tools_runs(make):
    rig = make()
    rig.tools = {}
    run = rig.run(MAIL, [("search_tools", {"query": "mail"})])
    assert run.shown == [["search_tools", "call_tool"]] * 2 and "No tool matches" in run.results[0]


def test_the_catalog_holds_only_the_agents_tools(make):
    rig = make()
    assert list(rig.adapter.router.catalog) == []
    rig.tools = {}
    rig.run(MAIL)
    assert list(rig.adapter.router.catalog) == []


def test_an_adapter_equals_only_itself(make):
    one, other = make().adapter, make().adapter
    assert one != other and len({one, one, other}) == 2


def test_a_default_that_json_lacks_does_not_end_the_run(make):
    def cap_spending(most: float = math.inf, least: float = math.nan) -> str:
        """Set a spending limit."""
        return "capped"

    rig = make()
    rig.more_tools = [cap_spending]
    assert rig.run("set a spending limit", ["cap_spending"]).results == ["capped"]


def test_a_profiles_pin_may_leave_the_list(make, tmp_path, recwarn):
    (tmp_path / "toolcue.toml").write_text('[profiles.porter]\nk = 1\npins = ["move_gate", "move_dock"]')
    rig = make(settings=tmp_path / "toolcue.toml", profile="porter")
    del rig.tools["move_gate"]
    assert rig.run(MAIL).shown == [["search_tools", "move_dock", "search_emails"]]
    assert "without a pin" in str(recwarn.pop(toolcue.ToolcueWarning).message)


@pytest.mark.parametrize("narrow", [True, False])
def test_naming_a_denied_tool_again_and_again_does_not_end_the_run(make, narrow):
    rig = make(deny=["retire_*"], narrow=narrow)
    run = rig.run(MAIL, *[["retire_forklift"]] * 4)
    assert len(run.results) == 4 and rig.ran == [] and stored_turns(rig.tracker) == []
    assert not any("retire_forklift" in shown for shown in run.shown)


@pytest.mark.parametrize("narrow", [True, False])
def test_the_answer_to_a_made_up_tool_names_no_denied_one(make, narrow):
    run = make(deny=["retire_*"], narrow=narrow).run(MAIL, ["retire_dock"], ["retyre_dock"])
    assert "retire_" not in run.results[1]


@pytest.mark.parametrize("pins", [[], ["move_gate"]])
def test_a_search_says_that_a_tool_is_too_large_for_the_budget(make, pins):
    rig = make(budget=500, pins=pins)
    rig.tools["tune_piano"] = "Tune a piano. " + "lorem ipsum " * 900
    run = rig.run(MAIL, searching("piano", "tune a piano and weigh a pallet"))
    assert all("tune_piano is too large" in answer for answer in run.results)
    assert "weigh_pallet" in promised(run.results[1]) and cost(rig, run.shown[1]) <= 500


@pytest.mark.parametrize(
    "limits",
    [{"budget": 100}, {"budget": 150, "pins": ["move_gate"]}, {"budget": "auto"}, {}],
)
def test_all_that_the_searches_of_one_step_promise_is_shown(make, limits):
    rig = make(**limits)
    run = rig.run(MAIL, searching("pallet", "forklift", "crate", "shelf", "barcode", "pallet"))
    names = {name for answer in run.results for name in promised(answer)}
    assert names and names <= set(run.shown[1])
    assert all(promised(answer) or "no room" in answer for answer in run.results)
    assert not isinstance(limits.get("budget"), int) or cost(rig, run.shown[1]) <= limits["budget"]


def test_a_tool_that_found_no_room_is_found_in_the_next_step(make):
    run = make(budget=100).run(MAIL, searching("pallet", "weigh a crate"), searching("weigh_crate"))
    assert "weigh_crate" in run.shown[2]


def test_a_tool_of_the_search_tools_name_is_refused(make):
    rigs = make(), make(search_tool="more_tools"), make(narrow=False)
    for rig in rigs:
        rig.tools["search_tools"] = "Search the hardware shop."
    # pydantic-ai sees the clash first.
    error, text = (
        (UserError, "search_tools") if make is PydanticAI else (toolcue.SettingError, "search_tool=")
    )
    with pytest.raises(error, match=text):
        rigs[0].run(MAIL)
    for rig in rigs[1:]:
        rig.run("search the hardware shop", ["search_tools"])
        assert stored_turns(rig.tracker)[0]["calls"] == ["search_tools"]


@pytest.mark.parametrize("name", ["", "two words", "x" * 65])
def test_the_search_tool_needs_a_name_that_providers_take(make, name):
    with pytest.raises(toolcue.SettingError, match="search_tool="):
        make(search_tool=name)


@pytest.mark.parametrize("narrow", [True, False])
def test_a_deny_rule_that_matches_nothing_costs_one_warning(make, narrow):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rig = make(deny=["server:github", "Retire-*"], narrow=narrow)
        rig.run(MAIL, ["search_emails"], ["retire_dock"], ["made_up"])
        rig.run(MAIL)
    [warning] = [each for each in caught if each.category is toolcue.ToolcueWarning]
    assert str(warning.message).startswith('deny: "server:github" matches no tool')
    assert rig.ran == ["search_emails"]


def test_a_finished_run_keeps_only_what_ranking_reads_of_its_request(make):
    kept = []

    def look(session, catalog):
        kept.extend(len(turn["query"]) for turn in session["turns"])
        return {}

    rig = make(k=5, signals={"look": look})
    rig.tools = {"ping": "Check the line."}
    rig.run("ping")
    tracemalloc.start()
    try:
        rig.run("ping " + "lorem ipsum " * 200_000, conversation="ann")
        rig.forget_conversations()
        gc.collect()
        kept_by_python, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept_by_python < 1_000_000 and 16_000 < max(kept) < 17_000
