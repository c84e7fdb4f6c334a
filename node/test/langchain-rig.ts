import { AsyncLocalStorage } from "node:async_hooks";
import { ChatAnthropic } from "@langchain/anthropic";
import type { CallbackManagerForLLMRun } from "@langchain/core/callbacks/manager";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, AIMessageChunk, type BaseMessage, HumanMessage } from "@langchain/core/messages";
import { ChatGenerationChunk } from "@langchain/core/outputs";
import { Command, interrupt, MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { ChatOpenAI } from "@langchain/openai";
import { createAgent, createMiddleware, tool } from "langchain";
import type { AdapterOptions, Router, Scope } from "toolcue";
import { ToolcueGraph, toolcueMiddleware, type ToolcueOptions } from "toolcue/langchain";
import { z } from "zod";
import { BROKEN, DEFINITIONS, GUARDED, newOutcome, READ_ONLY } from "./rig.js";
import type { Outcome, Rig, Script } from "./rig.js";

interface Run {
  script: Script;
  outcome: Outcome;
  toolChoice?: string;
}

const current = new AsyncLocalStorage<Run>();
const schema = z.object({ serial: z.string().optional() });
let calls = 0;

export const tools = DEFINITIONS.map(({ name, description }) => {
  const run = () => {
    if (name === GUARDED) interrupt("approve?");
    current.getStore()?.outcome.ran.push(name);
    if (name === BROKEN) throw new Error("no such mailbox");
    return `${name} worked`;
  };
  return tool(run, {
    name,
    description,
    schema,
    metadata: { annotations: { readOnlyHint: name === READ_ONLY } },
  });
});

/** Runs `action` with this script for every `ScriptedModel`. */
export async function scripted(
  script: Script,
  action: (outcome: Outcome) => Promise<unknown>,
  toolChoice?: string,
) {
  const outcome = newOutcome();
  await current.run({ script: [...script], outcome, toolChoice }, () => action(outcome));
  return outcome;
}

export class ScriptedModel extends BaseChatModel {
  #shown: string[] = [];

  constructor() {
    super({});
  }

  _llmType() {
    return "script";
  }

  override bindTools(bound: { name?: string; type?: string; function?: { name: string } }[]) {
    const model = new ScriptedModel();
    model.#shown = bound.map((each) => each.name ?? each.function?.name ?? each.type!);
    return model;
  }

  #reply(messages: BaseMessage[]) {
    const { script, outcome } = current.getStore()!;
    outcome.shown.push(this.#shown);
    outcome.answers = messages.filter((message) => message.type === "tool").map((message) => message.text);
    return (script.shift() ?? []).map(([name, args = {}]) => ({ id: `call-${calls++}`, name, args }));
  }

  async _generate(messages: BaseMessage[]) {
    const toolCalls = this.#reply(messages);
    const text = toolCalls.length > 0 ? "" : "done";
    return { generations: [{ text, message: new AIMessage({ content: text, tool_calls: toolCalls }) }] };
  }

  override async *_streamResponseChunks(
    messages: BaseMessage[],
    _: unknown,
    manager?: CallbackManagerForLLMRun,
  ) {
    const pieces = this.#reply(messages).map((call, index) => ({
      ...call,
      index,
      args: JSON.stringify(call.args),
    }));
    for (const text of pieces.length > 0 ? [""] : ["do", "ne"]) {
      const chunk = new ChatGenerationChunk({
        text,
        message: new AIMessageChunk({ content: text, tool_call_chunks: pieces }),
      });
      yield chunk;
      await manager?.handleLLMNewToken(text, undefined, undefined, undefined, undefined, { chunk });
    }
  }
}

interface Graph {
  invoke(input: unknown, config: object): Promise<{ messages: BaseMessage[] }>;
  stream(input: unknown, config: object): Promise<AsyncIterable<[BaseMessage]>>;
}

type Build = (
  options: ToolcueOptions<Scope>,
  model: BaseChatModel,
  checkpointer: MemorySaver,
) => [unknown, Router];

function rigOf(build: Build): Rig {
  const checkpointer = new MemorySaver();
  return {
    runsUnlisted: true,
    anthropic: (fetch) =>
      new ChatAnthropic({ model: "claude-sonnet-5-5", apiKey: "none", clientOptions: { fetch } }),
    openai: (fetch) =>
      new ChatOpenAI({ model: "gpt-5.5", useResponsesApi: true, apiKey: "none", configuration: { fetch } }),
    agent(options: AdapterOptions = {}, model = new ScriptedModel()) {
      const perRun: ToolcueOptions<Scope> = {
        store: (scope) => scope.store ?? null,
        allow: async (scope) => scope.allow ?? null,
        deny: (scope) => scope.deny ?? null,
      };
      const [built, router] = build({ ...perRun, ...options }, model as BaseChatModel, checkpointer);
      const graph = built as Graph;
      return {
        router,
        run(request, script, { chat = `run-${calls++}`, scope = {}, stream, toolChoice } = {}) {
          const input =
            request === undefined ? new Command({ resume: true }) : { messages: [new HumanMessage(request)] };
          const config = { configurable: { thread_id: chat }, context: scope, recursionLimit: 50 };
          const action = async ({ text }: Outcome) => {
            if (!stream) return text.push((await graph.invoke(input, config)).messages.at(-1)!.text);
            for await (const [message] of await graph.stream(input, { ...config, streamMode: "messages" })) {
              if (message.type === "ai" && message.text) text.push(message.text);
            }
            return text.length;
          };
          return scripted(script, action, toolChoice);
        },
      };
    },
  };
}

function forcedChoice() {
  const name = current.getStore()!.toolChoice;
  return name === undefined ? undefined : { type: "function" as const, function: { name } };
}

const forcing = createMiddleware({
  name: "Forcing",
  wrapModelCall: (request, handler) => handler({ ...request, toolChoice: forcedChoice() }),
});

export const agentRig = rigOf((options, model, checkpointer) => {
  const middleware = toolcueMiddleware(options);
  return [createAgent({ model, tools, checkpointer, middleware: [forcing, middleware] }), middleware.router];
});

export const graphRig = rigOf((options, model, checkpointer) => {
  const toolcue = new ToolcueGraph(tools, options);
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("model", async (state, config) => ({
      messages: [await toolcue.invoke(model, state.messages, config, { tool_choice: forcedChoice() })],
    }))
    .addNode("tools", new ToolNode(toolcue.tools))
    .addEdge(START, "model")
    .addConditionalEdges("model", toolsCondition)
    .addEdge("tools", "model");
  return [graph.compile({ checkpointer }), toolcue.router];
});
