"""An adapter as part of a service: many users, restarts, and being watched."""

import asyncio
import json
import logging
import threading

import pytest
from opentelemetry import trace

import toolcue
from rigs import EVERY_WAY, Graph, LangChain, OpenAIAgents, PydanticAI
from support import many_tools, python, stored_turns, too_many_tools

MAIL = "search my emails for the invoice"
RARE = "polish_island_rotor"
SEARCH = [("search_tools", {"query": "polish the island rotor"})]
# With so dear a token, a working set is a few tools even of a small catalog.
WORKING_SET = {"working_set": "list", "prices": {"miss": 0, "cached": 1, "fresh": 10}, "k": 8}

every_way = pytest.mark.parametrize("make", EVERY_WAY)
every_framework = pytest.mark.parametrize("make", [LangChain, Graph, PydanticAI, OpenAIAgents])


def with_rare_tool(rig):
    rig.tools = dict(list(many_tools().items())[::3]) | {RARE: too_many_tools()[RARE]}
    rig.tools |= {name: many_tools()[name] for name in ("search_emails", "send_email", "weigh_pallet")}
    return rig


def requests_and_calls(store):
    return [(turn["query"], turn["calls"]) for turn in stored_turns(toolcue.CoOccurrenceTracker(store))]


def live_figures(store):
    return json.loads(python("-m", "toolcue", "store", "live", "--store", store, "--json").stdout)


@every_way
def test_two_tenants_stay_apart_and_a_filtered_tool_does_not_run(make, tmp_path):
    rules = {"ann": (["*email*"], None), "bob": (["*"], ["*email*"])}
    rig = make(
        store=lambda tenant: tmp_path / tenant,
        allow=lambda tenant: rules[tenant][0],
        deny=lambda tenant: rules[tenant][1],
        pins=["search_emails", "weigh_pallet"],
    )
    script = (
        [("search_tools", {"query": "send an email or weigh a pallet"})],
        ["search_emails"],
        ["weigh_pallet"],
    )
    in_step = (
        None if issubclass(make, PydanticAI) and make.on_events else threading.Barrier(2, timeout=60).wait
    )

    async def both():
        runs = (with_rare_tool(rig).arun(name, *script, context=name, pace=in_step) for name in rules)
        return await asyncio.gather(*runs)

    ann, bob = asyncio.run(both())
    assert sorted(rig.ran) == ["search_emails", "weigh_pallet"]
    assert all(shown[:2] == ["search_tools", "call_tool"] for shown in ann.shown)
    assert (
        all("email" in name for shown in ann.shown for name in shown[2:]) and "pallet" not in ann.results[0]
    )
    assert (
        not any("email" in name for shown in bob.shown for name in shown) and "_email" not in bob.results[0]
    )
    assert requests_and_calls(tmp_path / "ann") == [("ann", ["search_emails"])]
    assert requests_and_calls(tmp_path / "bob") == [("bob", ["weigh_pallet"])]


@every_way
def test_a_miss_recovers_a_failure_is_recorded_and_each_step_is_reported(make):
    steps = []
    rig = with_rare_tool(make(on_step=steps.append, **WORKING_SET))
    rig.failing.add(RARE)
    run = rig.run(MAIL, SEARCH, [RARE], conversation="ann")
    [turn] = stored_turns(rig.tracker)
    assert (turn["calls"], turn["ranks"], turn["failed"]) == ([RARE], [0], [0])
    assert [["search_tools", *step.tools] for step in steps] == run.shown
    assert [(step.number, step.reason, step.searches, step.missed) for step in steps] == [
        (1, "first", [], []),
        (2, "search", ["polish the island rotor"], []),
        (3, "kept", [], [RARE]),
    ]
    assert RARE in steps[1].added and steps[1].conversation == "ann"
    priced = rig.adapter.router.route("", k=0, pins=steps[1].tools, working_set="list")
    assert (steps[1].tokens, steps[1].catalog_tokens) == (priced.tokens, priced.catalog_tokens)


@every_way
def test_workers_that_take_turns_keep_the_list_and_store_each_request_once(make, tmp_path):
    one = with_rare_tool(make(store=tmp_path, **WORKING_SET))
    first = one.run(MAIL, ["search_emails"], conversation="ann")
    other = one.another_worker(store=tmp_path, **WORKING_SET)
    second = other.run("thanks", SEARCH, [RARE], conversation="ann")
    third = one.run("thanks", [RARE], conversation="ann")
    assert second.shown[0] == first.shown[-1] and RARE not in second.shown[0]
    assert third.shown[0] == second.shown[-1] and RARE in third.shown[0]
    assert requests_and_calls(tmp_path) == [(MAIL, ["search_emails"]), ("thanks", [RARE]), ("thanks", [RARE])]


@every_framework
def test_a_request_without_a_call_is_stored_by_the_worker_that_makes_the_next_one(make, tmp_path):
    rig = with_rare_tool(make(store=tmp_path))
    rig.run(MAIL, conversation="ann")
    rig.another_worker(store=tmp_path).run("yes, do it", ["search_emails"], conversation="ann")
    assert requests_and_calls(tmp_path) == [(MAIL, []), ("yes, do it", ["search_emails"])]


@every_framework
def test_a_conversation_outlives_the_closing_of_its_store(make, tmp_path):
    rig = with_rare_tool(make(store=lambda tenant: tmp_path / tenant, max_stores=1, **WORKING_SET))
    first = rig.run(MAIL, SEARCH, [RARE], conversation="ann", context="ann")
    rig.run(MAIL, ["search_emails"], conversation="bob", context="bob")
    assert rig.run("thanks", [RARE], conversation="ann", context="ann").shown[0] == first.shown[-1]
    assert requests_and_calls(tmp_path / "ann") == [(MAIL, [RARE]), ("thanks", [RARE])]


@every_framework
def test_a_user_is_never_told_of_anothers_tool_of_the_same_name(make):
    rig = make()
    for about in ("Tune Ann's piano.", "Tune Bob's piano.", "Tune Ann's piano."):
        rig.tools = {"tune": about, "ping": "Check the line."}
        assert about in rig.run("hello", [("search_tools", {"query": "piano"})]).results[0]


@every_framework
def test_shadow_mode_shows_every_tool_and_records_what_it_would_have_shown(make, tmp_path):
    steps = []
    rig = with_rare_tool(
        make(store=tmp_path, shadow=True, deny=["send_email"], on_step=steps.append, **WORKING_SET)
    )
    run = rig.run(MAIL, ["search_emails"], [RARE], [RARE])
    assert run.shown == [[name for name in rig.tools if name != "send_email"]] * 4
    assert [RARE in step.tools for step in steps] == [False, False, True, True] and steps[0].shadow
    assert stored_turns(rig.tracker)[0]["ranks"] == [
        steps[0].tools.index("search_emails") + 1,
        0,
        steps[2].tools.index(RARE) + 1,
    ]


def test_the_live_figures_count_a_resumed_conversation_once_and_forget_it_whole(tmp_path):
    steps = []
    options = {"store": tmp_path, "on_step": steps.append, **WORKING_SET}
    rig = with_rare_tool(LangChain(**options))
    rig.run(MAIL, SEARCH, [RARE], [RARE], conversation="ann")
    rig.another_worker(**options).run("thanks", [RARE], conversation="ann")
    rig.another_worker(shadow=True, **options).run(MAIL, ["search_emails"], conversation="bob")
    assert live_figures(tmp_path) == {
        "tasks": 2,
        "shadow_tasks": 1,
        "searches_per_task": 0.5,
        "tasks_without_search": 0.5,
        "calls": 4,
        "hit_rate": 0.75,
        "model_calls": 8,
        "tools_shown": sum(len(step.tools) for step in steps) / 8,
        "tokens_shown": sum(step.tokens for step in steps) / 8,
        "catalog_tokens": steps[0].catalog_tokens,
        "routed": None,
        "unrouted": None,
    }
    rig.tracker.forget(session="ann")
    assert live_figures(tmp_path)["model_calls"] == 2


class Span(trace.NonRecordingSpan):
    def __init__(self):
        super().__init__(trace.INVALID_SPAN_CONTEXT)
        self.attributes = []

    def is_recording(self):
        return True

    def set_attributes(self, attributes):
        self.attributes.append(attributes)


@every_framework
def test_a_step_goes_to_the_log_and_the_span_and_a_failing_callback_ends_no_run(make, caplog):
    rig = with_rare_tool(make(on_step=lambda step: 1 / 0, **WORKING_SET))
    with caplog.at_level(logging.INFO, "toolcue"), trace.use_span(Span()) as span:
        rig.run(MAIL, SEARCH)
    first, _, second, failure = (record for record in caplog.records if record.name == "toolcue")
    assert "(first)" in first.message and 'searched for ["polish the island rotor"]' in second.message
    assert failure.exc_info[0] is ZeroDivisionError
    assert [each["toolcue.reason"] for each in span.attributes] == ["first", "search"]
    assert RARE in span.attributes[1]["toolcue.added"] and "polish the" not in str(span.attributes)


@every_framework
def test_ranking_gets_the_text_around_calls_and_the_store_does_not(make, tmp_path):
    seen = []

    def look(session, catalog):
        seen.append(session)
        return {}

    rig = with_rare_tool(make(k=5, store=tmp_path, signals={"look": look}))
    rig.instructions, rig.answer = "Be brief. " * 500, "Found a letter. " * 100
    rig.run(MAIL, ["search_emails"], conversation="ann")
    rig.run("yes", conversation="ann")
    session = next(each for each in reversed(seen) if each["turns"][-1]["query"] == "yes")
    first, second = session["turns"]
    assert (first["said"], first["results"], second["before"]) == (
        ["One moment."],
        [rig.answer[:1000]],
        "done",
    )
    assert session["system"] == rig.instructions[:4000]
    log = (tmp_path / "events.log").read_bytes()
    assert not any(text in log for text in (b"brief", b"moment", b"letter"))


@every_framework
def test_a_signal_that_fails_costs_one_warning(make):
    rig = with_rare_tool(make(k=5, signals={"broken": lambda session, catalog: 1 / 0}))
    with pytest.warns(toolcue.ToolcueWarning, match="broken.*ZeroDivisionError") as caught:
        run = rig.run(MAIL, ["search_emails"], SEARCH)
    assert run.shown[0][1] == "search_emails" and RARE in run.shown[2]
    assert [warning.category for warning in caught].count(toolcue.ToolcueWarning) == 1


@every_framework
@pytest.mark.parametrize(
    ("error", "option"),
    [
        (KeyError, {"allow": {}.__getitem__}),
        (TypeError, {"deny": lambda user: 3}),
        (TypeError, {"store": lambda user: 3}),
        (toolcue.SettingError, {"deny": lambda user: ["^send"]}),
    ],
)
def test_a_run_whose_rules_cannot_be_had_runs_no_tool(make, error, option):
    rig = make(**option)
    rig.tools = {"send_email": "Send an email."}
    with pytest.raises(error):
        rig.run(MAIL, ["send_email"], context="ann")
    assert rig.ran == []


def test_options_that_cannot_work_are_refused_at_once():
    async def later(_):
        pass

    for option in ({"allow": later}, {"on_step": later}, {"on_step": "print"}, {"max_stores": "many"}):
        with pytest.raises(TypeError, match=next(iter(option))):
            LangChain(**option)
    with pytest.raises(toolcue.SettingError, match="max_stores"):
        LangChain(max_stores=0)
