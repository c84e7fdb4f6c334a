"""An application on each framework, and on none, that reaches the mock provider through the real clients.

Each keeps its conversation as JSON, and builds its agent anew for every request, as a web service does.
"""

import asyncio
import json
from typing import NamedTuple

import agents
import anthropic
import openai
import pydantic_ai
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import SystemMessage, messages_from_dict, messages_to_dict
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command
from pydantic_ai.messages import CachePoint, ModelMessagesTypeAdapter, ToolCallPart
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

import toolcue
from support import too_many_tools
from toolcue.langchain import ToolcueMiddleware
from toolcue.openai_agents import ToolcueRunner
from toolcue.pydantic_ai import Toolcue

SYSTEM = "You run a plant."
TOOLS = too_many_tools()
# The clients keep their connections, so all must run on one event loop.
play = asyncio.new_event_loop().run_until_complete


def schema():
    return {"type": "object", "properties": {"note": {"type": "string"}}, "required": ["note"]}


def strictness(name):
    """It varies, since a tool that has gone must be sent as it was."""
    return {"move_dock": True, "tune_piano": True, "label_bay": False}.get(name)


class Model(NamedTuple):
    api: str
    name: str


class App:
    """`tools`, `denied`, `guarded` and `marks` may be changed between requests."""

    apis = ("chat", "responses", "messages")

    def __init__(self, provider, model, streams=False, **options):
        self.provider, self.model, self.streams, self.options = provider, model, streams, options
        self.tools = dict(TOOLS)
        self.denied = []
        # The tools that need approval, and the lives of the application's own cache marks.
        self.guarded, self.marks = [], []
        # By a tool's name, a coroutine function that gives its result.
        self.bodies = {}
        # Calls as names and arguments: those that ran, and those that were put up for approval.
        self.ran, self.approved = [], []
        # The names of the calls in the framework's stream.
        self.streamed = []
        self.forget()
        self.restart()

    def restart(self):
        self.adapter = self.make_adapter(deny=lambda _: self.denied, **self.options)

    def forget(self):
        self.history = "[]"

    def ask(self, request, *steps):
        """Returns the notes of its requests, none of which may be refused or edit the one before."""
        start = len(self.provider.requests)
        self.provider.go_on([*steps, "Done."])
        assert play(self.answer(request)) == "Done."
        assert self.provider.refusals == [] and [note["edit"] for note in self.provider.edits] == []
        return self.provider.requests[start:]

    def function(self, name):
        async def run(**arguments):
            self.ran.append((name, arguments))
            return await self.bodies[name]() if name in self.bodies else "ok"

        return run

    def client(self):
        kind = anthropic.AsyncAnthropic if self.model.api == "messages" else openai.AsyncOpenAI
        return kind(base_url=self.provider.url, api_key="none", max_retries=0)

    def marked_system(self):
        marks = [{"type": "ephemeral", "ttl": ttl} for ttl in self.marks]
        return [{"type": "text", "text": SYSTEM, "cache_control": mark} for mark in marks] or SYSTEM


class LangChain(App):
    make_adapter = ToolcueMiddleware

    def chat_model(self):
        options = {
            "model": self.model.name,
            "base_url": self.provider.url,
            "api_key": "none",
            "max_retries": 0,
        }
        if self.model.api == "messages":
            return ChatAnthropic(max_tokens=1000, **options)
        return ChatOpenAI(use_responses_api=self.model.api == "responses", stream_usage=True, **options)

    def agent(self, tools):
        approvals = [HumanInTheLoopMiddleware(dict.fromkeys(self.guarded, True))] if self.guarded else []
        return create_agent(
            self.chat_model(),
            tools,
            system_prompt=SystemMessage(self.marked_system()),
            middleware=[*approvals, self.adapter],
            checkpointer=InMemorySaver(),
        )

    async def answer(self, request):
        agent = self.agent(
            [
                StructuredTool(
                    name=name, description=about, args_schema=schema(), coroutine=self.function(name)
                )
                for name, about in self.tools.items()
            ]
        )
        messages = [*messages_from_dict(json.loads(self.history)), ("user", request)]
        state = await self.run(agent, {"messages": messages})
        while pauses := state.get("__interrupt__"):
            waiting = pauses[0].value["action_requests"]
            self.approved += [(call["name"], call["args"]) for call in waiting]
            state = await self.run(agent, Command(resume={"decisions": [{"type": "approve"}] * len(waiting)}))
        self.history = json.dumps(messages_to_dict(state["messages"]))
        return state["messages"][-1].text

    async def run(self, agent, given):
        config = {"configurable": {"thread_id": "ann"}}
        if not self.streams:
            return await agent.ainvoke(given, config)
        async for mode, data in agent.astream(given, config, stream_mode=["messages", "values"]):
            if mode == "values":
                state = data
            else:
                self.streamed += [
                    call["name"] for call in getattr(data[0], "tool_call_chunks", []) if call["name"]
                ]
        return state


class Graph(LangChain):
    def agent(self, tools):
        model = self.adapter.bind_tools(self.chat_model(), tools)

        async def call_model(state):
            return {
                "messages": await model.ainvoke([SystemMessage(self.marked_system()), *state["messages"]])
            }

        graph = StateGraph(MessagesState).add_node("model", call_model).add_edge(START, "model")
        graph.add_node("tools", self.adapter.tool_node(tools)).add_edge("tools", "model")
        return graph.add_conditional_edges("model", tools_condition).compile()


class PydanticAI(App):
    make_adapter = Toolcue

    def framework_model(self):
        if self.model.api == "messages":
            provider = AnthropicProvider(anthropic_client=self.client())
            return AnthropicModel(self.model.name, provider=provider, settings={"max_tokens": 1000})
        kind = OpenAIChatModel if self.model.api == "chat" else OpenAIResponsesModel
        return kind(self.model.name, provider=OpenAIProvider(openai_client=self.client()))

    def agent(self, *capabilities):
        tools = [
            pydantic_ai.Tool.from_schema(self.function(name), name, about, schema())
            for name, about in self.tools.items()
        ]
        for tool in tools:
            tool.requires_approval, tool.strict = tool.name in self.guarded, strictness(tool.name)
        return pydantic_ai.Agent(
            self.framework_model(),
            name="clerk",
            instructions=SYSTEM,
            tools=tools,
            capabilities=[self.adapter, *capabilities],
            output_type=[str, pydantic_ai.DeferredToolRequests],
        )

    async def answer(self, request):
        agent = self.agent()
        prompt = [request, *(part for ttl in self.marks for part in ("Mind this.", CachePoint(ttl=ttl)))]
        output = await self.run(agent, prompt if self.marks else request)
        while isinstance(output, pydantic_ai.DeferredToolRequests):
            self.approved += [(call.tool_name, call.args_as_dict()) for call in output.approvals]
            output = await self.run(agent, None, deferred_tool_results=output.build_results(approve_all=True))
        return output

    async def run(self, agent, prompt, **options):
        options["message_history"] = ModelMessagesTypeAdapter.validate_json(self.history)
        if self.streams:
            async with agent.run_stream(prompt, event_stream_handler=self.watch, **options) as result:
                output = await result.get_output()
        else:
            result = await agent.run(prompt, **options)
            output = result.output
        self.history = result.all_messages_json()
        return output

    async def watch(self, ctx, events):
        async for event in events:
            if event.event_kind == "part_start" and isinstance(event.part, ToolCallPart):
                self.streamed.append(event.part.tool_name)


class OpenAIAgents(App):
    make_adapter = ToolcueRunner
    apis = ("chat", "responses")

    def agent(self, name="clerk", **options):
        def tool(name, about):
            run = self.function(name)
            return agents.FunctionTool(
                name,
                about,
                schema(),
                lambda _, arguments: run(**json.loads(arguments)),
                strict_json_schema=bool(strictness(name)),
                needs_approval=name in self.guarded,
            )

        return agents.Agent(
            name,
            instructions=SYSTEM,
            model=self.model.name,
            model_settings=agents.ModelSettings(include_usage=True),
            tools=[tool(*each) for each in self.tools.items()],
            **options,
        )

    def config(self):
        models = agents.OpenAIProvider(
            openai_client=self.client(), use_responses=self.model.api == "responses"
        )
        return agents.RunConfig(model_provider=models, tracing_disabled=True)

    async def answer(self, request):
        agent = self.agent()
        result = await self.run(agent, [*json.loads(self.history), {"role": "user", "content": request}])
        while result.interruptions:
            saved = result.to_state().to_json()
            self.restart()
            state = await agents.RunState.from_json(self.adapter.wrap(agent), saved)
            for call in state.get_interruptions():
                self.approved.append((call.name, json.loads(call.arguments)))
                state.approve(call)
            result = await self.run(agent, state)
        self.history = json.dumps(result.to_input_list())
        return result.final_output

    async def run(self, agent, given, **options):
        options |= {"run_config": self.config(), "max_turns": 20}
        if not self.streams:
            return await self.adapter.run(agent, given, **options)
        result = self.adapter.run_streamed(agent, given, **options)
        async for event in result.stream_events():
            is_start = event.type == "raw_response_event" and event.data.type == "response.output_item.added"
            if is_start and event.data.item.type == "function_call":
                self.streamed.append(event.data.item.name)
        return result


class Loop(App):
    """`Session.request` and `Session.reply` around a provider's own client."""

    def make_adapter(self, **options):
        return toolcue.Adapter([], **options)

    def forget(self):
        super().forget()
        self.state = None

    async def answer(self, request):
        self.adapter.set_catalog(
            [
                {"name": name, "description": about, "inputSchema": schema()}
                for name, about in self.tools.items()
            ]
        )
        session, client = self.adapter.conversation(state=self.state), self.client()
        messages = [*json.loads(self.history), {"role": "user", "content": request}]
        while True:
            reply, items, text = await getattr(self, self.model.api)(client, session, messages)
            messages += items
            calls = session.reply(reply)
            messages += self.results([(call.id, await self.result(session, call)) for call in calls])
            self.history, self.state = json.dumps(messages), session.state
            if not calls:
                return text

    async def result(self, session, call):
        self.streamed.append(call.name)
        if call.answer is not None:
            return call.answer
        if call.name in self.guarded:
            self.approved.append((call.name, call.arguments))
        return await self.function(call.name)(**call.arguments)

    def results(self, results):
        if self.model.api == "chat":
            return [{"role": "tool", "tool_call_id": id, "content": text} for id, text in results]
        if self.model.api == "responses":
            return [{"type": "function_call_output", "call_id": id, "output": text} for id, text in results]
        blocks = [{"type": "tool_result", "tool_use_id": id, "content": text} for id, text in results]
        return [{"role": "user", "content": blocks}] if blocks else []

    async def chat(self, client, session, messages):
        request = session.request("chat", model=self.model.name, messages=messages)
        if self.streams:
            state = openai.lib.streaming.chat.ChatCompletionStreamState()
            usage = {"include_usage": True}
            async for chunk in await client.chat.completions.create(
                **request, stream=True, stream_options=usage
            ):
                state.handle_chunk(chunk)
            reply = state.get_final_completion()
        else:
            reply = await client.chat.completions.create(**request)
        message = reply.choices[0].message
        return reply, [message.model_dump(exclude_none=True)], message.content

    async def responses(self, client, session, messages):
        request = session.request("responses", model=self.model.name, instructions=SYSTEM, input=messages)
        reply = await client.responses.create(**request, stream=self.streams)
        if self.streams:
            reply = [event async for event in reply][-1].response
        return reply, [item.model_dump(exclude_none=True) for item in reply.output], reply.output_text

    async def messages(self, client, session, messages):
        request = session.request(
            "messages", model=self.model.name, max_tokens=1000, system=self.marked_system(), messages=messages
        )
        if self.streams:
            async with client.messages.stream(**request) as stream:
                reply = await stream.get_final_message()
        else:
            reply = await client.messages.create(**request)
        content = [block.model_dump(exclude_none=True) for block in reply.content]
        return reply, [{"role": "assistant", "content": content}], content[-1].get("text")
