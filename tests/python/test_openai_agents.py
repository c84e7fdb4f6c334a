"""What is particular to the OpenAI Agents SDK."""

import asyncio
import dataclasses
import sys
from types import SimpleNamespace

import pytest
from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    ModelSettings,
    OpenAIResponsesModel,
    ProgrammaticToolCallingTool,
    RunConfig,
    Runner,
    RunState,
    SQLiteSession,
    ToolSearchTool,
    ToolsToFinalOutputResult,
    UserError,
    WebSearchTool,
    function_tool,
    handoff,
    tool_namespace,
)
from agents.mcp import MCPServer
from mcp import types
from openai import AsyncOpenAI

from rigs import NO_PARAMETERS, OpenAIAgents, Run, StreamedOpenAIAgents, scripted_model
from support import pseudonym, stored, stored_turns

ASK = "weigh the pallet"


def agent_with(rig, run, *more_tools, name="clerk", **options):
    return Agent(name, model=scripted_model(run), tools=[*rig.framework_tools(), *more_tools], **options)


def test_a_providers_built_in_passes_through_and_the_agent_is_left_as_it_was():
    rig, run = OpenAIAgents(k=2), Run([])
    agent, config = agent_with(rig, run, WebSearchTool()), RunConfig()
    rig.adapter.run_sync(agent, ASK, run_config=config)
    assert run.shown[0][:2] == ["web_search", "search_tools"] and len(run.shown[0]) == 4
    assert type(agent) is Agent and config.tool_error_formatter is None


def test_the_agents_own_hooks_and_instructions_run_once_a_step():
    events, prompts = [], []

    class Hooks(AgentHooks):
        async def on_llm_start(self, context, agent, system_prompt, input_items):
            events.append(system_prompt)

        async def on_llm_end(self, context, agent, response):
            events.append("reply")

    def instructions(context, agent):
        prompts.append(f"prompt {len(prompts)}")
        return prompts[-1]

    rig = OpenAIAgents()
    rig.adapter.run_sync(
        agent_with(rig, Run([["weigh_pallet"]]), hooks=Hooks(), instructions=instructions), ASK
    )
    assert events == ["prompt 0", "reply", "prompt 1", "reply"]


def test_every_kind_of_failure_is_recorded():
    @function_tool(failure_error_function=lambda context, error: "in my own words")
    def handled() -> str:
        raise ValueError

    @function_tool(timeout=0.01)
    async def endless() -> str:
        return await asyncio.Future()

    async def unhandled(context, arguments):
        raise ValueError

    rig = OpenAIAgents(pins=["handled", "endless", "fatal"])
    run = Run([["handled"], ["endless"], ["weigh_pallet"], ["fatal"]])
    agent = agent_with(rig, run, handled, endless, FunctionTool("fatal", "", NO_PARAMETERS, unhandled))
    with pytest.raises(UserError):
        rig.adapter.run_sync(agent, ASK)
    assert run.results[0] == "in my own words"
    assert stored_turns(rig.tracker)[0]["failed"] == [0, 1, 3]


class Piano(MCPServer):
    name = "piano"

    async def list_tools(self, run_context=None, agent=None):
        return [
            types.Tool(name=f"{verb}_piano", input_schema=NO_PARAMETERS) for verb in ("tune", "lift", "sell")
        ]

    async def call_tool(self, tool_name, arguments, meta=None):
        content = [types.TextContent(type="text", text="answer")]
        return types.CallToolResult(content=content, is_error=tool_name == "lift_piano")

    connect = cleanup = list_prompts = get_prompt = None


def test_mcp_tools_are_narrowed_and_their_error_results_recorded():
    rig, run = OpenAIAgents(k=2), Run([["lift_piano"], ["tune_piano"]])
    rig.adapter.run_sync(agent_with(rig, run, mcp_servers=[Piano()]), "lift and tune the piano")
    assert sorted(run.shown[0]) == ["lift_piano", "search_tools", "tune_piano"]
    [turn] = stored_turns(rig.tracker)
    assert (turn["calls"], turn["failed"]) == (["lift_piano", "tune_piano"], [0])


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_call_that_waited_for_approval_runs_on_resuming(is_saved):
    rig, run = OpenAIAgents(k=1), Run([[("search_tools", {"query": "scrap"})], ["scrap"]])
    scrap = function_tool(rig.function("scrap", ValueError), name_override="scrap", needs_approval=True)
    agent = agent_with(rig, run, scrap)

    async def pause_and_resume():
        state = (await rig.adapter.run(agent, ASK)).to_state()
        runner = rig.another_worker(k=1, store=rig.tracker).adapter if is_saved else rig.adapter
        if is_saved:
            state = await RunState.from_json(runner.wrap(agent), state.to_json())
        state.approve(*state.get_interruptions())
        return await runner.run(agent, state)

    assert asyncio.run(pause_and_resume()).final_output == "done"
    assert rig.ran == ["scrap"] and max(map(len, run.shown)) < 10
    assert [(turn["query"], turn["calls"]) for turn in stored_turns(rig.tracker)] == [(ASK, ["scrap"])]


def test_the_wrapped_target_of_a_handoff_is_narrowed():
    rig, first, second = OpenAIAgents(k=2), Run([["transfer_to_porter"]]), Run([["weigh_pallet"]])
    porter = rig.adapter.wrap(agent_with(rig, second, name="porter"))
    rig.adapter.run_sync(agent_with(rig, first, handoffs=[porter]), ASK)
    assert len(second.shown[0]) == 3 and stored_turns(rig.tracker)[0]["calls"] == ["weigh_pallet"]


def by_hand(agent):
    async def delegate(input: str) -> str:
        return (await Runner.run(agent, input)).final_output

    return function_tool(delegate)


def chosen_late(agent):
    async def choose(context, arguments):
        return agent

    return dataclasses.replace(handoff(Agent(agent.name)), on_invoke_handoff=choose)


WAYS_TO_AN_AGENT = {
    "handoffs": lambda agent: {"handoffs": [agent]},
    "handoff": lambda agent: {"handoffs": [handoff(agent)]},
    "chosen late": lambda agent: {"handoffs": [chosen_late(agent)]},
    "as_tool": lambda agent: {"tools": [agent.as_tool("delegate", "Delegate.")]},
    "own config": lambda agent: {"tools": [agent.as_tool("delegate", "Delegate.", run_config=RunConfig())]},
    "by hand": lambda agent: {"tools": [by_hand(agent)]},
}


@pytest.mark.filterwarnings("ignore:.*matches no tool")
@pytest.mark.parametrize("way", WAYS_TO_AN_AGENT)
@pytest.mark.parametrize("make", [OpenAIAgents, StreamedOpenAIAgents])
def test_the_filters_hold_for_an_agent_that_is_not_wrapped(make, way):
    rig = make(deny=lambda user: [f"{user}_*"], allow=["*_dock", "delegate"])
    inner = Run([["move_dock"], ["retire_dock", "send_email"]])
    porter = agent_with(rig, inner, name="porter")
    options = WAYS_TO_AN_AGENT[way](porter)
    outer = Run([[("delegate", {"input": ASK})] if "tools" in options else ["transfer_to_porter"]])
    clerk = Agent("clerk", model=scripted_model(outer), **options)
    assert asyncio.run(rig.output(clerk, ASK, context="retire")) == "done"
    assert rig.ran == ["move_dock"]
    assert inner.shown[0] == ["weigh_dock", "inspect_dock", "label_dock", "move_dock"]


def test_the_filters_hold_for_the_tools_that_a_subclass_adds_and_only_inside_a_run():
    rig, inner = OpenAIAgents(deny=["retire_*"]), Run([["retire_dock"], [], ["retire_dock"]])

    class Porter(Agent):
        async def get_all_tools(self, run_context):
            return rig.framework_tools()

    porter = Porter("porter", model=scripted_model(inner))
    result = rig.adapter.run_sync(agent_with(rig, Run([["transfer_to_porter"]]), handoffs=[porter]), ASK)
    assert result.last_agent is porter and rig.ran == []
    Runner.run_sync(porter, ASK)
    assert rig.ran == ["retire_dock"]


def test_a_tool_that_is_denied_during_an_approval_does_not_run_after_a_handoff():
    denied = []
    rig = OpenAIAgents(deny=lambda _: denied)
    scrap = function_tool(rig.function("scrap", ValueError), name_override="scrap", needs_approval=True)
    porter = agent_with(rig, Run([["scrap"]]), scrap, name="porter")
    clerk = agent_with(rig, Run([["transfer_to_porter"]]), handoffs=[porter])
    state = rig.adapter.run_sync(clerk, ASK).to_state()
    state.approve(*state.get_interruptions())
    denied.append("scrap")
    assert rig.adapter.run_sync(clerk, state).final_output == "done" and rig.ran == []


def test_an_agent_used_as_a_tool_has_its_own_conversation():
    rig, inner = OpenAIAgents(pins=["search_emails"]), Run([["search_emails"]])
    helper = rig.adapter.wrap(agent_with(rig, inner)).as_tool("delegate", "Weigh the pallet.")
    outer = Run([[("delegate", {"input": "find the order"})], ["weigh_pallet"]])
    rig.adapter.run_sync(agent_with(rig, outer, helper), ASK, session=SQLiteSession("ann"))
    calls = {session.get("session"): session["turns"][0]["calls"] for session in stored(rig.tracker)}
    assert calls == {pseudonym("ann"): ["delegate", "weigh_pallet"], None: ["search_emails"]}


def test_the_users_error_formatter_still_speaks():
    rig, run = OpenAIAgents(), Run([["summon_dragon"]])
    config = RunConfig(tool_error_formatter=lambda error: f"no {error.tool_name} here")
    rig.adapter.run_sync(agent_with(rig, run), ASK, run_config=config)
    assert run.results == ["no summon_dragon here"]


@pytest.mark.parametrize("by_the_run", [False, True])
def test_a_tool_that_the_settings_force_is_shown(by_the_run):
    rig, run = OpenAIAgents(k=1), Run([])
    forcing = {"model_settings": ModelSettings(tool_choice="send_email")}
    agent = agent_with(rig, run, **({} if by_the_run else forcing))
    rig.adapter.run_sync(agent, ASK, run_config=RunConfig(**forcing) if by_the_run else None)
    assert "send_email" in run.shown[0]


async def stop_at_once(context, results):
    return ToolsToFinalOutputResult(True, results[0].output)


@pytest.mark.parametrize("behavior", ["stop_on_first_tool", stop_at_once])
def test_a_search_is_never_the_output_of_the_run(behavior):
    search = ("search_tools", {"query": "send an email"})
    rig, run = OpenAIAgents(), Run([[search], [search, "send_email"]])
    agent = agent_with(rig, run, tool_use_behavior=behavior)
    assert rig.adapter.run_sync(agent, ASK).final_output == "ok"
    assert rig.ran == ["send_email"] and agent.tool_use_behavior == behavior


def test_a_tool_that_is_too_large_for_the_budget_still_runs_if_the_model_names_it():
    rig = OpenAIAgents(budget=500)
    rig.tools["tune_piano"] = "Tune a piano. " + "lorem ipsum " * 900
    run = rig.run(ASK, ["tune_piano"])
    assert run.results == ["ok"] and not any("tune_piano" in shown for shown in run.shown)


def test_a_tool_that_the_run_forces_is_shown_to_an_agent_used_as_a_tool():
    rig, inner = OpenAIAgents(k=1), Run([])
    helper = rig.adapter.wrap(agent_with(rig, inner)).as_tool("delegate", "Delegate.")
    outer = Run([[("delegate", {"input": ASK})]])
    config = RunConfig(model_settings=ModelSettings(tool_choice="send_email"))
    rig.adapter.run_sync(agent_with(rig, outer, helper), "delegate", run_config=config)
    assert "send_email" in inner.shown[0]


def test_an_mcp_server_is_denied_by_its_name():
    rig, run = OpenAIAgents(deny=["server:piano"], narrow=False), Run([["tune_piano"]])
    rig.adapter.run_sync(agent_with(rig, run, mcp_servers=[Piano()]), "tune the piano")
    assert sorted(run.shown[0]) == sorted(rig.tools) and run.results != ["answer"]
    assert stored_turns(rig.tracker) == []


def hosted_tools_sent(provider, request, *more_tools, **options):
    """The types of the tools that reach the provider, plain functions aside."""
    rig = OpenAIAgents(k=1)
    client = AsyncOpenAI(base_url=provider.url, api_key="test")
    tools = [*rig.framework_tools(), *more_tools]
    agent = Agent("clerk", model=OpenAIResponsesModel("mock", client), tools=tools, **options)
    assert rig.adapter.run_sync(agent, request).final_output == "Done."
    return {tool["type"] for tool in provider.requests[-1]["body"]["tools"]} - {"function"}


def tune_piano() -> str:
    """Tune a piano."""
    return "tuned"


def test_a_hosted_search_is_left_out_while_it_has_no_tool(provider):
    tools = (
        ToolSearchTool(),
        *tool_namespace(name="music", description="Music", tools=[function_tool(tune_piano)]),
    )
    assert hosted_tools_sent(provider, ASK, *tools) == set()
    assert hosted_tools_sent(provider, "tune the piano", *tools) == {"tool_search", "namespace"}
    with pytest.raises(UserError, match="ToolSearchTool"):
        hosted_tools_sent(provider, ASK, ToolSearchTool())


def test_programmatic_calling_is_left_out_while_it_has_no_tool_unless_it_is_forced(provider):
    tools = (
        ProgrammaticToolCallingTool(),
        function_tool(tune_piano, allowed_callers=["direct", "programmatic"]),
    )
    forced = ModelSettings(tool_choice="programmatic_tool_calling")
    assert hosted_tools_sent(provider, ASK, *tools) == set()
    assert hosted_tools_sent(provider, "tune the piano", *tools) == {"programmatic_tool_calling"}
    assert hosted_tools_sent(provider, ASK, *tools, model_settings=forced) == {"programmatic_tool_calling"}


def test_a_tool_that_only_programs_may_call_is_always_sent(provider):
    tools = ProgrammaticToolCallingTool(), function_tool(tune_piano, allowed_callers=["programmatic"])
    assert hosted_tools_sent(provider, ASK, *tools) == {"programmatic_tool_calling"}


@pytest.mark.parametrize(
    ("name", "own", "indexes"),
    [
        ("anthropic/claude-sonnet-5-5", None, [0, -1]),
        ("anthropic/claude-sonnet-5-5", {"cache_control_injection_points": [{"index": 1}]}, [1]),
        ("deepseek/deepseek-chat", None, []),
    ],
)
def test_litellm_is_asked_to_mark_the_cache_for_claude(monkeypatch, name, own, indexes):
    rig, settings = OpenAIAgents(), ModelSettings(extra_args=own)
    agent = agent_with(rig, Run([]), instructions="Be brief.", model_settings=settings)
    agent.model.model = name
    # LiteLLM is a large install, so the scripted model passes for the SDK's wrapper of it.
    module = SimpleNamespace(LitellmModel=type(agent.model))
    monkeypatch.setitem(sys.modules, "agents.extensions.models.litellm_model", module)
    rig.adapter.run_sync(agent, ASK)
    sent = agent.model.calls[0].model_settings.extra_args or {}
    assert [point["index"] for point in sent.get("cache_control_injection_points", [])] == indexes
    assert settings.extra_args == own
