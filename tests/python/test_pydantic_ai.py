"""What is particular to pydantic-ai."""

import asyncio

import pytest
from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    ExternalToolset,
    FunctionToolset,
    Tool,
    ToolDefinition,
)
from pydantic_ai.capabilities import HandleDeferredToolCalls, NativeTool, ToolSearch
from pydantic_ai.exceptions import CallDeferred, ModelRetry, ToolFailed
from pydantic_ai.native_tools import WebSearchTool

from rigs import PydanticAI, Run, function_model
from support import stored_turns
from toolcue.pydantic_ai import Toolcue, ToolcueSearch

ASK = "weigh the pallet"


def agent_with(rig, run, *more_tools, capabilities=(), **options):
    tools = [*rig.framework_tools(), *more_tools]
    return Agent(function_model(run), tools=tools, capabilities=[rig.adapter, *capabilities], **options)


def test_a_providers_built_in_passes_through():
    rig, run = PydanticAI(k=2), Run([])
    agent_with(rig, run, capabilities=[NativeTool(WebSearchTool())]).run_sync(ASK)
    assert [tool.kind for tool in run.parameters.native_tools] == ["web_search"]
    assert len(run.shown[0]) == 3


def test_bad_arguments_and_a_declared_failure_are_recorded():
    def count(items: int) -> int:
        """Count items."""
        if items < 0:
            raise ToolFailed("no such count")
        return items

    rig = PydanticAI()
    run = Run([[("count", {"items": items})] for items in ("many", -1, 3)])
    agent_with(rig, run, count).run_sync(ASK)
    [turn] = stored_turns(rig.tracker)
    assert (turn["calls"], turn["failed"]) == (["count"] * 3, [0, 1])


@pytest.mark.parametrize("restarts", [False, True])
def test_an_approved_call_is_recorded_once_in_its_own_turn(restarts):
    rig, run = PydanticAI(), Run([["scrap"]])
    scrap = Tool(
        rig.function("scrap", ValueError), name="scrap", description="Scrap it.", requires_approval=True
    )
    agent = agent_with(rig, run, scrap, output_type=[str, DeferredToolRequests])
    paused = agent.run_sync(ASK)
    assert rig.ran == [] and stored_turns(rig.tracker) == []
    if restarts:
        agent = agent_with(
            rig.another_worker(store=rig.tracker), run, scrap, output_type=[str, DeferredToolRequests]
        )
    approvals = paused.output.build_results(approve_all=True)
    agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=approvals)
    assert [(turn["query"], turn["calls"]) for turn in stored_turns(rig.tracker)] == [(ASK, ["scrap"])]


def resume_whole(agent, **paused):
    agent.run_sync(**paused)


def resume_by_node(agent, **paused):
    async def iterate():
        async with agent.iter(**paused) as nodes:
            async for _ in nodes:
                pass

    asyncio.run(iterate())


def outside():
    """Left to the application."""
    raise CallDeferred


EXTERNAL = {"toolsets": [ExternalToolset([ToolDefinition(name="browser")])]}


@pytest.mark.parametrize("resume", [resume_whole, resume_by_node])
@pytest.mark.parametrize("restarts", [False, True])
def test_the_calls_that_the_application_answers_are_recorded_once(restarts, resume):
    scrap = Tool(lambda: None, name="scrap", requires_approval=True)
    rig, run = PydanticAI(), Run([["outside", "browser", "scrap"], ["send_email"]])
    options = {"output_type": [str, DeferredToolRequests], **EXTERNAL}
    agent = agent_with(rig, run, outside, scrap, **options)
    paused = agent.run_sync(ASK)
    assert stored_turns(rig.tracker) == []
    if restarts:
        agent = agent_with(rig.another_worker(store=rig.tracker), run, outside, scrap, **options)
    answers = {"outside": "done", "browser": ModelRetry("closed")}
    results = paused.output.build_results(
        calls={call.tool_call_id: answers[call.tool_name] for call in paused.output.calls},
        approvals={call.tool_call_id: False for call in paused.output.approvals},
    )
    resume(agent, message_history=paused.all_messages(), deferred_tool_results=results)
    [turn] = stored_turns(rig.tracker)
    assert (turn["query"], turn["calls"], turn["failed"]) == (ASK, ["outside", "browser", "send_email"], [1])


def test_the_calls_that_a_handler_answers_within_the_run_are_recorded():
    def answer(ctx, requests):
        return DeferredToolResults(calls={call.tool_call_id: "done" for call in requests.calls})

    rig, run = PydanticAI(), Run([["outside"], ["browser"]])
    agent_with(rig, run, outside, capabilities=[HandleDeferredToolCalls(answer)], **EXTERNAL).run_sync(ASK)
    assert stored_turns(rig.tracker)[0]["calls"] == ["outside", "browser"]


def test_a_tool_that_the_settings_force_is_shown():
    rig, run = PydanticAI(), Run([])
    agent_with(rig, run, model_settings=lambda _: {"tool_choice": ["send_email"]}).run_sync(ASK)
    assert "send_email" in run.shown[0]


def test_deferred_tools_are_left_to_the_frameworks_search():
    rig = PydanticAI(k=2, search_tool="more_tools")
    run = Run([[("search_tools", {"queries": ["piano"]})], ["tune"]])
    tune = Tool(
        rig.function("tune", ValueError), name="tune", description="Tune a piano.", defer_loading=True
    )
    agent_with(rig, run, tune).run_sync(ASK)
    assert run.shown[0][0] == "more_tools" and "tune" not in run.shown[0] and "tune" in run.shown[1]
    assert stored_turns(rig.tracker)[0]["calls"] == ["tune"]


def test_the_strategy_ranks_for_tool_search_and_learns_from_the_capability(tmp_path):
    def found(k, *then):
        rig, run = PydanticAI(), Run([[("search_tools", {"queries": ["forklift"]})], *then])
        search = ToolSearch(strategy=ToolcueSearch(store=tmp_path, k=k))
        capabilities = [search, Toolcue(store=tmp_path, narrow=False)]
        agent = Agent(
            function_model(run), tools=rig.framework_tools(defer_loading=True), capabilities=capabilities
        )
        agent.run_sync(ASK)
        return [name for name in rig.tools if repr(name) in run.results[0]]

    [at_first] = found(1)
    assert at_first.endswith("_forklift") and at_first != "weigh_forklift"
    assert "weigh_forklift" in found(5, ["weigh_forklift"])
    assert found(1) == ["weigh_forklift"]


def test_the_strategy_has_a_router(tmp_path):
    assert ToolcueSearch(store=tmp_path).router.tracker.path == tmp_path


def test_a_denied_tool_is_refused_without_spending_a_retry():
    rig, run = PydanticAI(deny=["retire_*"]), Run([[("retire_dock", {"any": 1}), "move_dock"]])
    assert agent_with(rig, run, retries=0).run_sync(ASK).output == "done"
    assert "is not available" in run.results[0] and rig.ran == ["move_dock"]


@pytest.mark.parametrize("options", [{}, {"working_set": "list"}, {"k": 2}])
@pytest.mark.parametrize("name", ["move_dok", "no such tool!", "caf\udce9"])
def test_a_made_up_name_is_not_answered_with_the_hidden_ones(name, options):
    rig, run = PydanticAI(**options), Run([[name]])
    assert agent_with(rig, run).run_sync(ASK).output == "done"
    assert "search_tools" in run.results[0] and sum(name in run.results[0] for name in rig.tools) <= 3
    assert stored_turns(rig.tracker) == []


def test_a_toolset_is_denied_by_its_id():
    rig, run = PydanticAI(deny=["server:github"]), Run([["fork"]])
    github = FunctionToolset([Tool(rig.function("fork", ValueError), name="fork")], id="github")
    agent_with(rig, run, toolsets=[github]).run_sync("fork")
    assert rig.ran == [] and "fork" not in run.shown[0] and "is not available" in run.results[0]
