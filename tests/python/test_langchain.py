"""What is particular to LangChain."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware, ToolSearchMiddleware, wrap_model_call
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AnyMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph, add_messages
from langgraph.prebuilt import tools_condition
from langgraph.types import Command, interrupt
from pydantic import BaseModel

import rigs
from rigs import LangChain, Run, chat_model
from support import stored_turns
from toolcue.langchain import ToolcueMiddleware, ToolcueRetriever

ASK = {"messages": [("user", "weigh the pallet")]}


def agent_with(rig, run, *more_tools, **options):
    options.setdefault("middleware", [rig.adapter])
    return create_agent(chat_model(run), [*rig.framework_tools(), *more_tools], **options)


def test_a_providers_built_in_passes_through():
    rig, run = LangChain(k=2), Run([])
    result = agent_with(rig, run, {"type": "web_search"}).invoke(ASK)
    assert sorted(run.shown[0][:2]) == ["search_tools", "web_search"] and len(run.shown[0]) == 4
    assert "toolcue_conversation" not in result


def test_text_around_an_image_stays_separate_words():
    @tool
    def look() -> str:
        """Look at the picture."""
        return "a pallet"

    rig = LangChain()
    image = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
    content = [{"type": "text", "text": "weigh this"}, image, "pallet"]
    agent_with(rig, Run([["look"]]), look).invoke({"messages": [{"role": "user", "content": content}]})
    assert stored_turns(rig.tracker)[0]["query"].split() == ["weigh", "this", "pallet"]


def test_an_exception_that_ends_the_run_is_recorded():
    @tool
    def explode() -> str:
        """Go bang."""
        raise RuntimeError("bang")

    rig = LangChain()
    with pytest.raises(RuntimeError, match="bang"):
        agent_with(rig, Run([["explode"]]), explode).invoke(ASK)
    assert stored_turns(rig.tracker)[0]["failed"] == [0]


def test_an_error_inside_a_command_is_recorded():
    @tool
    def report(fails: bool, runtime: ToolRuntime) -> Command:
        """Answer with a command."""
        result = ToolMessage("", tool_call_id=runtime.tool_call_id, status="error" if fails else "success")
        return Command(update={"messages": [result]})

    rig = LangChain()
    agent_with(rig, Run([[("report", {"fails": fails})] for fails in (False, True)]), report).invoke(ASK)
    assert stored_turns(rig.tracker)[0]["failed"] == [1]


@pytest.mark.parametrize("beside", [[], ["weigh_pallet"]])
def test_an_interrupted_call_and_its_request_are_recorded_once_when_another_process_resumes_it(
    tmp_path, beside
):
    @tool
    def ask_first() -> str:
        """Wait for a person."""
        return interrupt("may I?")

    saver, config = InMemorySaver(), {"configurable": {"thread_id": "ann"}}
    first, second = LangChain(store=tmp_path), LangChain(store=tmp_path)
    paused = agent_with(first, Run([["ask_first", *beside]]), ask_first, checkpointer=saver).invoke(
        ASK, config
    )
    assert "__interrupt__" in paused and first.tracker.stats()["calls"] == len(beside)
    agent_with(second, Run([]), ask_first, checkpointer=saver).invoke(Command(resume="yes"), config)
    assert (second.tracker.stats()["calls"], second.tracker.stats()["failed"]) == (1 + len(beside), 0)
    assert [turn["query"] for turn in stored_turns(second.tracker) if turn["query"]] == ["weigh the pallet"]


def test_a_graphs_state_may_be_a_model_with_its_messages_under_another_key():
    class Shift(BaseModel):
        log: Annotated[list[AnyMessage], add_messages]

    def tune_piano() -> str:
        """Tune a piano."""
        return "tuned"

    rig, run = LangChain(k=1), Run([[("search_tools", {"query": "piano"})], ["tune_piano"]])
    tools = [*rig.framework_tools(), tune_piano]
    model = rig.adapter.bind_tools(chat_model(run), tools)

    async def call_model(state):
        return {"log": await model.ainvoke(state.log)}

    graph = StateGraph(Shift).add_node("model", call_model).add_edge(START, "model")
    graph.add_node("tools", rig.adapter.tool_node(tools, messages_key="log")).add_edge("tools", "model")
    graph.add_conditional_edges("model", lambda state: tools_condition(state, "log"))
    asyncio.run(graph.compile().ainvoke({"log": [("user", "weigh the pallet")]}))
    assert "tune_piano" in run.shown[1] and len(run.shown[0]) == 2
    assert [(turn["query"], turn["calls"]) for turn in stored_turns(rig.tracker)] == [
        ("weigh the pallet", ["tune_piano"])
    ]


def test_a_tool_that_is_edited_in_place_is_read_again():
    rig = LangChain(k=1)
    tools = rig.framework_tools()
    for about in (tools[0].description, "Tune a piano."):
        tools[0].description, run = about, Run([])
        create_agent(chat_model(run), tools, middleware=[rig.adapter]).invoke(
            {"messages": [("user", "piano")]}
        )
    assert run.shown == [["search_tools", tools[0].name]]


def test_read_only_goes_by_mcp_annotations():
    @tool
    def view_pallet() -> str:
        """Look at a pallet."""
        return "ok"

    view_pallet.metadata = {"mcp": {"tool": {"annotations": {"read_only_hint": True}}}}
    rig, run = LangChain(read_only=True), Run([])
    agent_with(rig, run, view_pallet).invoke(ASK)
    assert run.shown == [["search_tools", "call_tool", "view_pallet"]]


@pytest.mark.filterwarnings("ignore:.*is in beta")
@pytest.mark.parametrize("is_async", [False, True])
def test_the_retriever_ranks_for_langchains_search_and_learns_from_the_middleware(tmp_path, is_async):
    def found(*then):
        rig, run = LangChain(), Run([[("tool_search", {"query": "forklift"})], *then])
        retriever = ToolcueRetriever(store=tmp_path, k=1)
        search = ToolSearchMiddleware(retriever=retriever, searchable_tools=list(rig.tools))
        agent = agent_with(rig, run, middleware=[search, ToolcueMiddleware(store=tmp_path, narrow=False)])
        asyncio.run(agent.ainvoke(ASK)) if is_async else agent.invoke(ASK)
        assert run.shown[0] == ["tool_search"]
        return run.shown[1][1:]

    [at_first] = found(["weigh_forklift"])
    assert at_first.endswith("_forklift") and at_first != "weigh_forklift"
    assert found() == ["weigh_forklift"]


def test_the_retriever_has_a_router(tmp_path):
    assert ToolcueRetriever(store=tmp_path).router.tracker.path == tmp_path


def test_a_slip_gets_the_nearest_names_and_not_the_catalog():
    [answer] = LangChain().run("hello", ["weigh_palet"]).results
    assert "weigh_pallet" in answer and "search_tools" in answer and "send_email" not in answer


@pytest.mark.parametrize(
    "shaped",
    [
        lambda name: {"type": "function", "function": {"name": name, "parameters": {}}},
        lambda name: {"type": "function", "name": name, "parameters": {}},
        lambda name: {"name": name, "input_schema": {}},
        lambda name: {"toolSpec": {"name": name, "inputSchema": {"json": {}}}},
        lambda name: {"type": "object", "title": name, "properties": {}},
    ],
)
def test_a_function_that_comes_as_a_dict_is_narrowed_and_denied(shaped):
    rig, run = LangChain(k=2, deny=["sell_*"]), Run([])
    built_ins = {"type": "web_search_20250305", "name": "web_search"}, {"google_search": {}}
    functions = map(shaped, ["tune_piano", "sell_piano", "feed_cat"])
    agent_with(rig, run, *built_ins, *functions).invoke({"messages": [("user", "tune or sell the piano")]})
    assert {"tune_piano", "web_search", "google_search"} <= set(run.shown[0])
    assert not {"sell_piano", "feed_cat"} & set(run.shown[0])


def as_langchain_mcp_does(call):
    metadata = {"mcp": {"server": {"name": "GitHub"}}}
    return StructuredTool(name="fork", description="", args_schema={}, func=call, metadata=metadata)


def as_langchain_mcp_adapters_does(call, server_name="github"):
    """That package needs an older `mcp` than the other frameworks, so it cannot be installed beside them."""

    async def call_tool():
        return call(), server_name

    call_tool.__module__ = "langchain_mcp_adapters.tools"
    return StructuredTool(name="fork", description="", args_schema={}, coroutine=call_tool)


@pytest.mark.filterwarnings("error::toolcue.ToolcueWarning")
@pytest.mark.parametrize("make_tool", [as_langchain_mcp_does, as_langchain_mcp_adapters_does])
def test_an_mcp_server_is_denied_though_its_tools_names_lack_it(make_tool):
    rig, run = LangChain(deny=["server:github"]), Run([["fork"], ["weigh_pallet"]])
    agent = agent_with(rig, run, make_tool(rig.function("fork", ValueError)))
    asyncio.run(agent.ainvoke({"messages": [("user", "fork")]}))
    assert rig.ran == ["weigh_pallet"] and "fork" not in run.shown[0]


@dataclass
class Context:
    token: str


class ContextModel(BaseModel):
    token: str


@pytest.mark.parametrize("schema", [Context, ContextModel])
def test_a_search_does_not_print_the_runs_context(schema, recwarn):
    rig, run = LangChain(), Run([[("search_tools", {"query": "forklift"})]])
    agent_with(rig, run, context_schema=schema).invoke(ASK, context=schema(token="hunter2"))
    assert "inspect_forklift" in run.shown[1]
    assert [str(warning.message) for warning in recwarn] == []


CHOSEN = ["send_email", "move_gate"]
IN_CHAT = [{"type": "function", "function": {"name": name}} for name in CHOSEN]
IN_RESPONSES = [{"type": "function", "name": name} for name in CHOSEN]


@pytest.mark.parametrize(
    "choice",
    [
        {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": IN_CHAT}},
        {"type": "allowed_tools", "mode": "auto", "tools": IN_RESPONSES},
        CHOSEN,
    ],
)
def test_every_tool_that_the_choice_allows_is_shown(choice):
    @wrap_model_call
    def choose(request, handler):
        return handler(request.override(tool_choice=choice))

    rig, run = LangChain(k=1), Run([])
    agent_with(rig, run, middleware=[choose, rig.adapter]).invoke(ASK)
    assert run.shown == [["search_tools", "weigh_pallet", *CHOSEN]]


def test_a_summary_is_not_stored_as_a_request():
    rig, run = LangChain(), Run([["weigh_pallet"], ["move_pallet"], ["label_pallet"]])
    writer = FakeListChatModel(responses=["So far, a pallet."])
    summarise = SummarizationMiddleware(writer, trigger=("messages", 4), keep=("messages", 2))
    result = agent_with(rig, run, middleware=[summarise, rig.adapter]).invoke(ASK)
    assert "So far, a pallet." in result["messages"][0].text
    assert [(turn["query"], len(turn["calls"])) for turn in stored_turns(rig.tracker)] == [
        ("weigh the pallet", 3)
    ]


def test_a_subagent_reports_a_conversation_and_step_numbers_of_its_own():
    steps = []
    rig = rigs.LangChain(on_step=steps.append)

    def delegate() -> str:
        """Ask a helper."""
        inner = rig.agent(rigs.Run([["search_emails"]]), None)
        return inner.invoke({"messages": [("user", "read my mail")]})["messages"][-1].text

    rig.more_tools.append(delegate)
    rig.run("ask a helper", ["delegate"], conversation="ann")
    seen = [(step.conversation.partition(":")[0], step.number) for step in steps]
    assert seen == [("ann", 1), ("ann/delegate", 1), ("ann/delegate", 2), ("ann", 2)]


def test_another_worker_lists_all_that_a_search_promised():
    rig, config = rigs.LangChain(k=1), {"configurable": {"thread_id": "ann"}}
    rig.tools |= {f"piano_{number}": "查找一张发票并返回它的全部内容。" * 20 for number in range(5)}
    first, second = rigs.Run([[("search_tools", {"query": "piano"})]]), rigs.Run([])
    rig.agent(first, rig.saver).invoke({"messages": [("user", "hello")]}, config, interrupt_after=["tools"])
    rig.another_worker(k=1).agent(second, rig.saver).invoke(None, config)
    assert {f"piano_{number}" for number in range(5)} <= set(second.shown[0])
