"""Each framework's real agent loop around its scripted model, behind one interface.

A script is a list of steps, and a step is a list of tool names or (name, arguments) pairs.
"""

import asyncio
import copy
import json
import uuid
from collections import defaultdict

import agents
import pydantic_ai
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    ToolMessage,
    messages_from_dict,
    messages_to_dict,
)
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import StructuredTool, ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from support import many_tools
from toolcue.langchain import ToolcueMiddleware
from toolcue.openai_agents import ToolcueRunner
from toolcue.pydantic_ai import Toolcue

NO_PARAMETERS = {"type": "object", "properties": {}}
SAID = "One moment."


class Run:
    """What the model of one run was shown and told."""

    def __init__(self, script, pace=None, context=None):
        self.context = context
        self.shown = []
        self.results = []
        self._steps = iter(script)
        self._pace = pace

    def next_calls(self, names):
        self.shown.append(names)
        if self._pace:
            self._pace()
        calls = [(call, {}) if isinstance(call, str) else call for call in next(self._steps, [])]
        return [(name, arguments, uuid.uuid4().hex) for name, arguments in calls]


class Rig:
    answer = "ok"

    def __init__(self, **options):
        self.adapter = self.make_adapter(**options)
        self.tracker = self.adapter.router.tracker
        self.tools = many_tools()
        self.more_tools = []  # Plain functions.
        self.failing = set()
        self.ran = []
        self.histories = defaultdict(list)
        self.instructions = None

    def another_worker(self, **options):
        """Has a new adapter, and the same tools and stored messages."""
        worker = copy.copy(self)
        worker.adapter = self.make_adapter(**options)
        return worker

    def run(self, request, *script, **options):
        return asyncio.run(self.arun(request, *script, **options))

    async def arun(self, request, *script, conversation=None, pace=None, context=None):
        run = Run(script, pace, context)
        assert await self.drive(run, request, conversation) == "done"
        return run

    def forget_conversations(self):
        """Drops what the framework keeps of them."""
        self.histories.clear()

    def function(self, name, error):
        def call():
            self.ran.append(name)
            if name in self.failing:
                raise error("it broke")
            return self.answer

        return call


def dict_name(tool):
    inner = tool.get("function") or tool.get("toolSpec") or tool
    return inner.get("name") or inner.get("title") or inner.get("type") or next(iter(inner))


class StreamingModel(GenericFakeChatModel):
    """Its base does not stream calls."""

    def _stream(self, *_, **__):
        reply = next(self.messages)
        yield ChatGenerationChunk(message=AIMessageChunk(reply.content))
        for index, call in enumerate(reply.tool_calls):
            chunk = {"name": call["name"], "args": json.dumps(call["args"]), "id": call["id"], "index": index}
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=[chunk]))


class ChatModel(GenericFakeChatModel):
    script: Run

    def bind_tools(self, tools, **_):
        names = [dict_name(tool) if isinstance(tool, dict) else tool.name for tool in tools]

        def replies():
            calls = [{"name": n, "args": a, "id": i} for n, a, i in self.script.next_calls(names)]
            yield AIMessage(SAID if calls else "done", tool_calls=calls)

        return StreamingModel(messages=replies())


def chat_model(run):
    return ChatModel(messages=iter([]), script=run)


class LangChain(Rig):
    make_adapter = ToolcueMiddleware

    def __init__(self, **options):
        super().__init__(**options)
        self.saver = InMemorySaver()

    def forget_conversations(self):
        self.saver = InMemorySaver()

    def framework_tools(self):
        return [
            StructuredTool(
                name=name,
                description=about,
                args_schema=NO_PARAMETERS,
                func=self.function(name, ToolException),
                handle_tool_error=True,
            )
            for name, about in self.tools.items()
        ]

    def agent(self, run, saver):
        tools = [*self.framework_tools(), *self.more_tools]
        return create_agent(
            chat_model(run),
            tools,
            middleware=[self.adapter],
            checkpointer=saver,
            system_prompt=self.instructions,
        )

    async def drive(self, run, request, conversation):
        agent = self.agent(run, self.saver if conversation else None)
        config = {"configurable": {"thread_id": conversation}} if conversation else {}
        messages = (await self.invoke(agent, {"messages": [("user", request)]}, config, run))["messages"]
        run.results = [message.text for message in messages if isinstance(message, ToolMessage)]
        return messages[-1].text

    async def invoke(self, agent, state, config, run):
        return await asyncio.to_thread(agent.invoke, state, config, context=run.context)


class AsyncLangChain(LangChain):
    async def invoke(self, agent, state, config, run):
        return await agent.ainvoke(state, config, context=run.context)


class StreamedLangChain(LangChain):
    """Streams tokens, and keeps its messages as JSON in place of a checkpointer."""

    def agent(self, run, saver):
        return super().agent(run, None)

    async def invoke(self, agent, state, config, run):
        stored = self.histories[config["configurable"]["thread_id"] if config else object()]
        state = {"messages": [*messages_from_dict(map(json.loads, stored)), *state["messages"]]}
        stream = agent.astream(state, config, context=run.context, stream_mode=["messages", "values"])
        events = [event async for event in stream]
        assert any(mode == "messages" and isinstance(data[0], AIMessageChunk) for mode, data in events)
        final = [data for mode, data in events if mode == "values"][-1]
        stored[:] = map(json.dumps, messages_to_dict(final["messages"]))
        return final


class Graph(LangChain):
    """A `StateGraph` that is built by hand."""

    def agent(self, run, saver):
        tools = [*self.framework_tools(), *self.more_tools]
        model = self.adapter.bind_tools(chat_model(run), tools)
        system = [("system", self.instructions)] if self.instructions else []
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": model.invoke(system + state["messages"])})
        graph.add_node("tools", self.adapter.tool_node(tools))
        graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge(
            "tools", "model"
        )
        return graph.compile(checkpointer=saver)


class StreamedGraph(StreamedLangChain, Graph):
    pass


def function_model(run):
    def answer(messages, info):
        parts = [part for message in messages for part in message.parts]
        run.results = [
            str(part.content) for part in parts if part.part_kind in ("tool-return", "retry-prompt")
        ]
        run.parameters = info.model_request_parameters
        calls = run.next_calls([tool.name for tool in info.function_tools])
        return ModelResponse([TextPart(SAID if calls else "done"), *(ToolCallPart(*call) for call in calls)])

    async def stream(messages, info):
        response = answer(messages, info)
        yield response.text
        for index, call in enumerate(response.tool_calls):
            yield {
                index: DeltaToolCall(call.tool_name, call.args_as_json_str(), tool_call_id=call.tool_call_id)
            }

    return FunctionModel(answer, stream_function=stream)


class PydanticAI(Rig):
    make_adapter = Toolcue

    def framework_tools(self, **options):
        return [
            pydantic_ai.Tool(
                self.function(name, pydantic_ai.ModelRetry), name=name, description=about, **options
            )
            for name, about in self.tools.items()
        ]

    async def drive(self, run, request, conversation):
        tools = [*self.framework_tools(), *self.more_tools]
        agent = pydantic_ai.Agent(
            function_model(run),
            name="clerk",
            tools=tools,
            capabilities=[self.adapter],
            instructions=self.instructions,
        )
        stored = self.histories[conversation or object()]
        history = ModelMessagesTypeAdapter.validate_json(stored[0]) if stored else None
        options = {"message_history": history, "conversation_id": conversation, "deps": run.context}
        result = await agent.run(request, event_stream_handler=self.on_events, **options)
        stored[:] = [result.all_messages_json()]
        return result.output

    on_events = None


class StreamedPydanticAI(PydanticAI):
    async def on_events(self, ctx, events):
        async for _ in events:
            pass


def scripted_model(run):
    async def answer(call):
        run.results = [
            str(item["output"]) for item in call.input if item.get("type") == "function_call_output"
        ]
        calls = await asyncio.to_thread(run.next_calls, [tool.name for tool in call.tools])
        items = [function_call(name, arguments, call_id=id) for name, arguments, id in calls]
        return ModelStep(output=[assistant_message(SAID if calls else "done"), *items])

    return ScriptedModel([ModelStep.respond(answer) for _ in range(20)])


class OpenAIAgents(Rig):
    make_adapter = ToolcueRunner

    def __init__(self, **options):
        super().__init__(**options)
        self.sessions = {}

    def forget_conversations(self):
        while self.sessions:
            self.sessions.popitem()[1].close()

    def framework_tools(self):
        return [
            agents.function_tool(
                self.function(name, ValueError), name_override=name, description_override=about
            )
            for name, about in self.tools.items()
        ]

    async def drive(self, run, request, conversation):
        tools = [*self.framework_tools(), *map(agents.function_tool, self.more_tools)]
        agent = agents.Agent("clerk", model=scripted_model(run), tools=tools, instructions=self.instructions)
        if conversation and conversation not in self.sessions:
            self.sessions[conversation] = agents.SQLiteSession(conversation)
        return await self.output(agent, request, session=self.sessions.get(conversation), context=run.context)

    async def output(self, agent, request, **options):
        return (await self.adapter.run(agent, request, **options)).final_output


class StreamedOpenAIAgents(OpenAIAgents):
    async def output(self, agent, request, **options):
        result = self.adapter.run_streamed(agent, request, **options)
        async for _ in result.stream_events():
            pass
        return result.final_output


RIGS = [LangChain, AsyncLangChain, PydanticAI, OpenAIAgents, StreamedOpenAIAgents]
EVERY_WAY = [*RIGS, StreamedLangChain, Graph, StreamedGraph, StreamedPydanticAI]
