"""Routing, through the binding."""

import json
import pickle

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from mcp.types import Tool

import toolcue
from support import STARTER, python, stored_turns

SETTINGS = """
[profiles.reader]
deny = ["send_*"]
k = 2

[tools.create_event]
aliases = ["shindig"]

[task_budget]
base = [111, 222, 333]
"""


def test_history_lifts_the_tool_that_followed(tools, sessions, tmp_path):
    toolcue.CoOccurrenceTracker(tmp_path).learn(sessions)
    router = toolcue.Router(tools, store=tmp_path, co_occurrence_weight="auto")
    names = [hit.name for hit in router.route("catch me up", k=5, after=["search_emails"])]
    assert names[0] == "summarize_text" and len(names) == 5
    assert "summarize_text" not in toolcue.Router(tools, store=tmp_path).route(
        "catch me up", after="search_emails"
    )


def test_the_command_line_gives_the_same_reply(tools, sessions, tmp_path):
    toolcue.CoOccurrenceTracker(tmp_path).learn(sessions)
    router = toolcue.Router(tools, store=tmp_path, co_occurrence_weight=0.3)
    shortlist = router.route("send mail", budget=400, pins=["create_event"], after=["search_emails"])
    flags = [
        "--weight",
        "0.3",
        "--budget",
        "400",
        "--pin",
        "create_event",
        "--after",
        "search_emails",
        "--json",
    ]
    printed = python(
        "-m", "toolcue", "route", "--tools", STARTER / "tools.json", "--store", tmp_path, *flags, "send mail"
    )
    reply = json.loads(printed.stdout)
    assert [(hit.name, hit.score) for hit in shortlist] == [
        (tool["name"], tool["score"]) for tool in reply["tools"]
    ]
    assert (shortlist.verdict, shortlist.tokens) == (reply["match"], reply["tokens"])
    assert shortlist.to_dict()["tokens"] == sum(hit.tokens for hit in shortlist) <= shortlist.budget == 400


@pytest.mark.parametrize("provider", ["mcp", "openai", "openai-responses", "anthropic", "gemini"])
def test_tools_come_and_go_in_every_format(tools, provider):
    definitions = toolcue.Catalog(tools).definitions(provider)
    [shown] = toolcue.Router(definitions).route("search_emails", k=1, provider=provider).definitions
    assert shown in definitions and shown.get("function", shown)["name"] == "search_emails"


def test_tools_may_be_a_path_a_generator_or_sdk_objects(tools):
    sources = [STARTER / "tools.json", str(STARTER / "tools.json"), iter(tools), {"tools": tools}]
    sources.append([Tool.model_validate(tool) for tool in tools])
    assert all(toolcue.Catalog(source) == {tool["name"]: tool for tool in tools} for source in sources)


def test_a_catalog_names_its_servers_and_warns_of_what_it_skips(tools):
    catalog = toolcue.Catalog.from_sources({"work": STARTER / "tools.json"})
    assert list(catalog) == list(toolcue.Catalog(tools, server="work"))
    assert catalog.resolve("mcp__work__read_email") == "work__read_email" and "read_email" not in catalog
    with pytest.warns(toolcue.ToolcueWarning, match="skipped entry 2") as caught:
        assert len(toolcue.Router([tools[0], {"type": "web_search"}]).catalog) == 1
    assert caught[0].filename == __file__


def test_a_shortlist_is_a_sequence(tools):
    shortlist = toolcue.Router(tools).route("send an email", k=3, pins="create_event")
    assert len(shortlist) == 4 and shortlist[0].pinned and not shortlist[1].pinned
    assert [hit.name for hit in shortlist[1:]] == shortlist.names[1:] and shortlist[
        -1
    ].name == shortlist.names[3]
    assert "send_email" in shortlist and shortlist[1] in shortlist and 7 not in shortlist
    assert '"send"' in shortlist[1].explanation
    assert shortlist.to_dict(explain=True)["tools"][1]["explanation"]["parts"][0]["signal"] == "text"
    assert repr(shortlist[1]) == "Hit('send_email', score=1.000)"
    assert repr(shortlist) == f"Shortlist({shortlist.names!r}, verdict='good')"
    with pytest.raises(IndexError):
        shortlist[4]
    assert not toolcue.Router(tools).route("zzzzqqq")


def test_a_conversation_routes_alike_in_every_form(tools, sessions):
    router = toolcue.Router(tools, co_occurrence_weight=0.6)
    router.tracker.learn(sessions)
    call = {"id": "1", "type": "function", "function": {"name": "search_emails", "arguments": "{}"}}
    forms = [
        {"turns": [{"query": "my inbox", "calls": ["search_emails"]}]},
        [{"role": "user", "content": "my inbox"}, {"role": "assistant", "tool_calls": [call]}],
        [
            HumanMessage("my inbox"),
            AIMessage("", tool_calls=[{"id": "1", "name": "search_emails", "args": {}}]),
            ToolMessage("three", tool_call_id="1"),
        ],
    ]
    expected = router.route("my inbox", after=["search_emails"]).to_dict()
    assert expected != router.route("my inbox").to_dict()
    assert [router.route(form).to_dict() for form in forms] == [expected] * 3
    assert [shortlist.to_dict() for shortlist in router.route_batch(forms)] == [expected] * 3


def test_settings_give_profiles_aliases_and_budgets(tools, tmp_path):
    (tmp_path / "toolcue.toml").write_text(SETTINGS)
    router = toolcue.Router(tools, settings=tmp_path / "toolcue.toml")
    assert router.route("a shindig").names == ["create_event"]
    assert len(router.route("send an email", profile="reader")) == 2
    assert len(router.route("send an email", k=3, profile="reader")) == 3
    assert router.allows("send_email") and not router.allows("send_email", profile="reader")
    assert router.route("email", budget={"complexity": 9, "new_percent": 0}).budget == 333
    assert router.route("email", budget="auto").budget_arithmetic.startswith("111")


def test_each_limit_reaches_the_router(tools):
    router = toolcue.Router(tools)
    plain = router.route("send an email", k=8, floor=None)
    assert router.route("send an email", allow=["read_*"]).names[0] == "read_email"
    assert not router.route("send an email", allow=[])
    with pytest.warns(toolcue.ToolcueWarning, match="allow none"):
        assert "send_email" not in router.route("send an email", read_only=True)
    floored = router.route("send an email", k=8, floor=0.99)
    assert len(floored) < len(plain) and "scores below the floor" in floored.near_misses.values()
    assert set(router.route("send an email", brief=True)[0].definition) == {"name", "description"}
    with pytest.raises(toolcue.SettingError, match="no budget to share"):
        router.route("send an email", shares={"read_*": 0.5})
    about = "Ping a remote host and report the round trip time, the packet loss and the route that was taken"
    twins = toolcue.Router([{"name": f"{server}__ping", "description": about} for server in "ab"])
    assert (len(twins.route("ping")), len(twins.route("ping", distinct=True))) == (2, 1)


def test_a_shortlist_and_a_session_say_why_a_tool_is_not_listed(tools):
    shortlist = toolcue.Router(tools).route("send an email", k=1)
    assert shortlist.why_not("send_email") is None and "full" in shortlist.why_not("read_email")
    session = toolcue.Adapter(tools, deny=["delete_*"], k=1).conversation("monday")
    session.step([{"role": "user", "content": "send an email"}])
    assert session.why_not("send_email") is None and "full" in session.why_not("read_email")
    assert session.why_not("delete_file") == 'deny has "delete_*"'


def test_the_catalog_can_change(tools):
    router = toolcue.Router(tools)
    piano = {"name": "tune_piano", "description": "Tune a piano"}
    assert not router.insert(piano) and router.insert(piano)
    assert router.route("piano").names == router.suggest("tune_paino")[:1] == ["tune_piano"]
    assert router.remove("tune_piano") and not router.remove("tune_piano")
    router.set_catalog([piano])
    assert repr(router) == "Router(<1 tools>, store=None, co_occurrence_weight=0)"


def test_a_session_records_steps_failures_and_misses(tools):
    router = toolcue.Router(tools)
    session = router.session("monday")
    session.ask("search my emails")
    first = session.route(k=2)
    session.record("search_emails")
    session.record("read_email", failed=True, together=True)
    session.search("create_event", k=1)
    second = session.route(k=2)
    session.record("create_event")
    assert "create_event" not in first and second.names[0] == "create_event"
    [turn] = stored_turns(router.tracker)
    assert (turn["steps"], turn["failed"], turn["ranks"][::2]) == ([0, 0, 1], [1], [1, 0])
    assert repr(session) == "<Session 'monday': 1 turns, 3 calls>"


def test_deferred_tools_are_revealed(tools):
    router = toolcue.Router(tools)
    assert all(tool["defer_loading"] for tool in router.deferred_tools(provider="anthropic"))
    item = router.route("send_email", k=1, provider="anthropic").reveal("call-1")
    assert item["content"] == [{"type": "tool_reference", "tool_name": "send_email"}]


def test_a_custom_signal_adds_candidates(tools):
    asked = []

    def hunch(session, catalog):
        asked.append((session["turns"][-1]["query"], len(catalog)))
        return {"create_event": 1.0, "no_such_tool": 0.5}

    router = toolcue.Router(tools, co_occurrence_weight="auto", signals={"hunch": hunch})
    assert router.route("zzzzqqq").names[0] == router.route_batch(["zzzzqqq"])[0].names[0] == "create_event"
    assert asked[0] == ("zzzzqqq", len(tools))


def test_a_custom_token_counter_that_fails_leaves_no_wrong_count(tools):
    answers = iter([KeyError("not yet")])

    def counter(text):
        if error := next(answers, None):
            raise error
        return 10

    router = toolcue.Router(tools, token_counter=counter)
    with pytest.raises(KeyError, match="not yet"):
        router.route("email", budget=30)
    shortlist = router.route("email", budget=30)
    assert (len(shortlist), shortlist.catalog_tokens) == (3, 10 * len(tools))


def test_digest_audit_and_report_tell_of_the_history(tools, sessions):
    router = toolcue.Router(tools)
    router.tracker.learn(sessions)
    assert router.digest(max_chars=200).startswith("## Available Tools") and len(router.digest()) <= 500
    assert router.audit()["sessions"] == len(sessions)
    assert len(router.report(title="Mine")) > len(router.tracker.report(title="Mine")) > 1000


def test_evaluation_shows_that_history_helps(tools, sessions, tmp_path):
    def hit_rates(report):
        return {row["ranker"]: row["hit_at_5"]["value"] for row in report["rankers"]}

    rates = hit_rates(toolcue.evaluate_dataset(STARTER))
    assert list(rates) == ["0", "0.5", "auto", "recent"] and rates["auto"] > rates["0"]
    toolcue.CoOccurrenceTracker(tmp_path).learn(sessions)
    for history in (sessions, tmp_path):
        rates = hit_rates(toolcue.evaluate_history(tools, history, weights=[0, 0.5], k=3))
        assert rates["0.5"] > rates["0"]


def test_a_shortlist_crosses_processes_as_a_dict(tools):
    shortlist = toolcue.Router(tools).route("send an email")
    assert pickle.loads(pickle.dumps(shortlist.to_dict())) == shortlist.to_dict()
    with pytest.raises(TypeError, match="pickle"):
        pickle.dumps(shortlist)


def test_a_resumed_session_goes_on_with_its_list_and_stores_only_what_is_new(tools):
    router, limits = toolcue.Router(tools), {"working_set": "inline"}
    messages = [
        {"role": "user", "content": "search my emails"},
        {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "search_emails"}}]},
        {"role": "user", "content": "create a calendar event"},
    ]
    session = router.session()
    session.resume(messages, shown=["send_email", "read_email"])
    shortlist = session.route(**limits)
    assert shortlist.names[:2] == ["send_email", "read_email"] and "create_event" in shortlist
    session.record("create_event")
    assert [turn["query"] for turn in stored_turns(router.tracker)] == ["create a calendar event"]


@pytest.mark.parametrize(
    "call",
    [
        lambda router, **limits: router.route("mail", **limits),
        lambda router, **limits: router.route_batch(["mail"], **limits),
        lambda router, **limits: router.allows("send_email", **limits),
        lambda router, **limits: router.audit(**limits),
        lambda router, **limits: router.digest(**limits),
        lambda router, **limits: router.session().route(**limits),
        lambda router, **limits: router.session().search("mail", **limits),
        lambda router, **limits: toolcue.evaluate_dataset(STARTER, weights=[0], **limits),
        lambda router, **limits: toolcue.evaluate_history(router.catalog, [], weights=[0], **limits),
    ],
)
def test_a_deny_rule_that_matches_nothing_gets_a_warning(tools, call, recwarn):
    call(toolcue.Router(tools), deny=["send_email"])
    assert not recwarn.list
    with pytest.warns(toolcue.ToolcueWarning, match='"snd_email" matches no tool; did you mean "send_email"'):
        call(toolcue.Router(tools), deny=["snd_email"])


def test_signals_or_embeddings_with_no_weight_mean_auto(tools):
    signals = {"urgency": lambda session, catalog: {"send_email": 1.0}}
    assert toolcue.Router(tools, signals=signals).co_occurrence_weight == "auto"
    assert (
        toolcue.Router(tools, embeddings=lambda texts: [[1.0, len(text)] for text in texts])
        .route("mail")
        .names
    )
    with pytest.raises(toolcue.SettingError, match="leave the weight out"):
        toolcue.Router(tools, signals=signals, co_occurrence_weight=0.5)
