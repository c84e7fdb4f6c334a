"""Working sets, in the package and in each adapter."""

import json
import re
from itertools import pairwise

import agents
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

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


def run_against(url, rig, request):
    """One run of the rig's framework with its own OpenAI client."""
    tools, client = rig.framework_tools(), AsyncOpenAI(base_url=url, api_key="test")
    if isinstance(rig, LangChain):
        model = ChatOpenAI(model="mock", base_url=url, api_key="test")
        create_agent(model, tools, middleware=[rig.adapter]).invoke({"messages": [("user", request)]})
    elif isinstance(rig, PydanticAI):
        model = OpenAIChatModel("mock", provider=OpenAIProvider(openai_client=client))
        pydantic_ai.Agent(model, tools=tools, capabilities=[rig.adapter]).run_sync(request)
    else:
        model = agents.OpenAIResponsesModel("mock", client)
        rig.adapter.run_sync(agents.Agent("clerk", model=model, tools=tools), request)


def tools_as_sent(body):
    start = re.search(r'"tools":\s*', body).end()
    return body[start : json.JSONDecoder().raw_decode(body, start)[1]]


@pytest.mark.parametrize("make", FRAMEWORKS)
def test_the_provider_gets_the_same_bytes_between_searches(make, provider_api):
    rig = make(working_set="list")
    rig.tools = too_many_tools()
    before, after = ["search_emails", "read_email", "search_emails"], [RARE, "read_email", RARE]
    search = ("search_tools", {"query": "polish the island rotor"})
    provider_api.calls[:] = [*((name, {}) for name in before), search, *((name, {}) for name in after)]
    run_against(provider_api.env["OPENAI_BASE_URL"], rig, "search my emails and read the invoice")

    assert rig.ran == before + after
    sent = [tools_as_sent(body) for body in provider_api.texts]
    assert [one == other for one, other in pairwise(sent)] == [True] * 3 + [False] + [True] * 3
    first, last = ([tool.get("function", tool)["name"] for tool in json.loads(sent[at])] for at in (0, -1))
    assert first[0] == last[0] == "search_tools" and RARE not in first and RARE in last


@pytest.mark.parametrize("make", FRAMEWORKS)
def test_an_adapter_sends_the_routers_list_in_its_order(make):
    rig = make(working_set="list", pins=["move_gate"], k=40)
    rig.tools = too_many_tools()
    [shown] = rig.run(MAIL).shown
    assert shown == [
        "search_tools",
        *rig.adapter.router.route(MAIL, working_set="list", pins=["move_gate"], k=40).names,
    ]


@pytest.mark.parametrize("make", FRAMEWORKS)
def test_a_request_has_at_most_128_tools_unless_another_provider_is_named(make):
    def tools_shown(**options):
        rig = make(working_set="list", prices={"miss": 1e9}, pins=["*_gate"], **options)
        rig.tools = too_many_tools()
        return len(rig.run(MAIL).shown[0])

    assert (tools_shown(), tools_shown(provider="anthropic")) == (128, len(too_many_tools()) + 1)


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


def test_the_agents_sdk_refuses_inline_delivery():
    with pytest.raises(toolcue.SettingError, match="use list"):
        OpenAIAgents(working_set="inline")


@pytest.mark.parametrize("make", [LangChain, PydanticAI])
def test_inline_delivery_gives_way_to_a_list_for_a_model_that_lacks_it(make, provider_api):
    rig = make(working_set="inline")
    rig.tools = too_many_tools()
    provider_api.calls[:] = [("search_tools", {"query": "polish the island rotor"})]
    with pytest.warns(toolcue.ToolcueWarning, match="as a list"):
        run_against(provider_api.env["OPENAI_BASE_URL"], rig, MAIL)
    assert RARE in tools_as_sent(provider_api.texts[1])


def langchain_with_responses(url, rig):
    model = ChatOpenAI(
        model="mock",
        base_url=url,
        api_key="test",
        use_responses_api=True,
        profile={"mid_conversation_tools": True},
    )
    agent = create_agent(model, rig.framework_tools(), middleware=[rig.adapter])
    return lambda request, earlier: agent.invoke({"messages": [*earlier, ("user", request)]})["messages"]


def pydantic_ai_with_responses(url, rig):
    provider = OpenAIProvider(openai_client=AsyncOpenAI(base_url=url, api_key="test"))
    model = OpenAIResponsesModel(
        "mock", provider=provider, profile={"tool_addition_mode": "with_definitions"}
    )
    agent = pydantic_ai.Agent(model, name="clerk", tools=rig.framework_tools(), capabilities=[rig.adapter])
    return lambda request, earlier: agent.run_sync(request, message_history=earlier).all_messages()


@pytest.mark.filterwarnings("error::toolcue.ToolcueWarning")
@pytest.mark.parametrize(
    ("make", "connect"), [(LangChain, langchain_with_responses), (PydanticAI, pydantic_ai_with_responses)]
)
def test_under_inline_delivery_a_request_only_grows_at_its_end_even_after_a_restart(
    make, connect, provider_api
):
    rig, url = make(working_set="inline"), provider_api.env["OPENAI_BASE_URL"]
    rig.tools = too_many_tools()
    provider_api.calls[:] = [("search_tools", {"query": "polish the island rotor"}), (RARE, {})]
    messages = connect(url, rig)(MAIL, [])
    provider_api.calls[:] = [("drain_desert_valve", {})]
    connect(url, rig.another_worker(working_set="inline"))("now drain_desert_valve", messages)

    requests = provider_api.requests
    assert rig.ran == [RARE, "drain_desert_valve"] and len(requests) == 5
    assert all(request["tools"] == requests[0]["tools"] for request in requests)
    assert all(
        after["input"][: len(before["input"])] == before["input"] for before, after in pairwise(requests)
    )
    additions = [item for item in requests[-1]["input"] if item.get("type") == "additional_tools"]
    revealed = [tool["name"] for item in additions for tool in item["tools"]]
    assert set(rig.ran) <= set(revealed) and len(revealed) == len(set(revealed))
    assert not any("toolcue" in text for text in provider_api.texts)


def test_the_agents_sdk_sends_no_saved_state_to_the_provider(provider_api):
    provider_api.calls[:] = [("search_emails", {})]
    run_against(provider_api.env["OPENAI_BASE_URL"], OpenAIAgents(working_set="list"), MAIL)
    assert len(provider_api.texts) == 2 and "toolcue" not in provider_api.texts[1]
