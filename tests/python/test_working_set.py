"""Working sets, in the package and in each adapter."""

import re

import agents
import pytest

import toolcue
from rigs import LangChain, OpenAIAgents, PydanticAI, Run, scripted_model
from support import many_tools, too_many_tools

MAIL = "search my emails for the invoice"
FRAMEWORKS = [LangChain, PydanticAI, OpenAIAgents]
RARE = "polish_island_rotor"


def router_of(tools, **options):
    return toolcue.Router([{"name": name, "description": about} for name, about in tools.items()], **options)


@pytest.fixture(scope="module")
def router():
    return router_of(too_many_tools())


@pytest.mark.parametrize("delivery", ["list", "inline"])
def test_a_session_and_the_stateless_route_give_the_same_lists(delivery):
    router, limits = router_of(too_many_tools()), {"working_set": delivery}
    session = router.session()
    session.ask(MAIL)
    first = session.route(**limits)
    assert first.names == router.route(MAIL, shown=None, **limits).names == [hit.name for hit in first.added]
    assert "search_emails" in first and RARE not in first and not first.sends_everything

    found = session.search("polish the island rotor", **limits).names
    second = session.route(**limits)
    assert second.names == router.route(MAIL, shown=first.names, found=found, **limits).names
    assert len(found) == 5 and set(found) <= set(second.names)
    assert [hit.name for hit in second.added] == [name for name in second.names if name not in first]


def test_a_step_keeps_the_list_but_for_what_is_unknown_or_denied(router):
    shown = ["move_gate", RARE, "search_emails"]
    kept = router.route(MAIL, after=["search_emails"], working_set="list", shown=shown)
    assert (kept.names, kept.added, kept.evicted) == (shown, [], False)
    changed = router.route(MAIL, working_set="list", shown=[*shown, "gone"], deny=["move_gate"])
    assert changed.evicted and not {"gone", "move_gate"} & set(changed.names)


def test_a_small_catalog_is_sent_whole():
    shortlist = router_of(many_tools()).route(MAIL, working_set="list")
    assert shortlist.sends_everything and sorted(shortlist.names) == sorted(many_tools())


def test_prices_come_from_the_settings_and_then_the_keyword(router, tmp_path):
    (tmp_path / "toolcue.toml").write_text("[prices]\nmiss = 1e9\n[profiles.agent]\nworking_set = 'list'")
    wary = router_of(too_many_tools(), settings=tmp_path / "toolcue.toml")
    assert wary.route(MAIL, profile="agent", prices={"step_tokens": 500}).sends_everything
    assert not wary.route(MAIL, profile="agent", prices={"miss": 100}).sends_everything
    assert router.route(MAIL, working_set="list", prices={"miss": 1e9}).sends_everything


@pytest.mark.parametrize(
    ("error", "cause", "limits"),
    [
        (toolcue.SettingError, "list or inline", {"working_set": "all"}),
        (TypeError, '"list" or "inline"', {"working_set": True}),
        (toolcue.SettingError, "cheap", {"working_set": "list", "prices": {"cheap": 1}}),
        (toolcue.SettingError, "prices.cached", {"working_set": "list", "prices": {"cached": -1}}),
        (TypeError, "prices must be a dict", {"working_set": "list", "prices": 3}),
        (TypeError, "shown must be a list of names", {"working_set": "list", "shown": [1]}),
    ],
)
def test_a_bad_value_names_its_key(router, error, cause, limits):
    with pytest.raises(error, match=cause):
        router.route(MAIL, **limits)


@pytest.mark.parametrize(
    ("provider", "call_id", "revealed"),
    [
        ("anthropic", "call", lambda item: [block["tool_name"] for block in item["content"]]),
        ("anthropic", None, lambda item: [block["tool"]["name"] for block in item["content"]]),
        ("openai-responses", "call", lambda item: [tool["name"] for tool in item["tools"]]),
        ("openai-responses", None, lambda item: [tool["name"] for tool in item["tools"]]),
    ],
)
def test_inline_additions_come_in_the_providers_form(router, provider, call_id, revealed):
    limits = {"working_set": "inline", "provider": provider}
    first = router.route(MAIL, **limits)
    sent = first.deferred_tools()
    assert len(sent) == len(router.catalog)
    assert [tool["name"] for tool in sent if not tool.get("defer_loading")] == first.names
    second = router.route(MAIL, shown=first.names, found=[RARE], **limits)
    assert RARE in second and first.names + revealed(second.reveal(call_id)) == second.names


@pytest.mark.parametrize("make", FRAMEWORKS)
def test_an_adapter_sends_the_routers_list_in_its_order(make):
    # An adapter also prices the messages, so the two agree only where `k` decides.
    limits = {"working_set": "list", "pins": ["move_gate"], "k": 15}
    rig = make(**limits)
    rig.tools = too_many_tools()
    assert rig.run(MAIL).shown == [["search_tools", *rig.adapter.router.route(MAIL, **limits).names]]


@pytest.mark.parametrize("make", FRAMEWORKS)
@pytest.mark.parametrize("limits", [{"k": 3}, {"budget": 150}])
def test_a_full_working_set_holds_all_that_a_search_promises(make, limits):
    searches = [("search_tools", {"query": query}) for query in ("pallet", "forklift")]
    run = make(working_set="list", **limits).run(MAIL, searches)
    promised = re.findall(r"^- (\w+):", "\n".join(run.results), re.MULTILINE)
    assert promised and set(promised) <= set(run.shown[1]) and "no room" in "".join(run.results)


def test_a_tool_that_is_forced_for_one_step_stays_on_the_list():
    rig, run = OpenAIAgents(working_set="list"), Run([[RARE], ["search_emails"]])
    rig.tools = too_many_tools()
    forced = agents.ModelSettings(tool_choice=RARE)
    agent = agents.Agent(
        "clerk", model=scripted_model(run), tools=rig.framework_tools(), model_settings=forced
    )
    rig.adapter.run_sync(agent, MAIL)
    assert RARE in run.shown[0] and run.shown[0] == run.shown[1] == run.shown[2]
