import { AsyncLocalStorage } from "node:async_hooks";
import { ChatAnthropic } from "@langchain/anthropic";
import type { CallbackManagerForLLMRun } from "@langchain/core/callbacks/manager";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import {
  AIMessage,
  AIMessageChunk,
  type BaseMessage,
  HumanMessage,
  RemoveMessage,
  SystemMessage,
} from "@langchain/core/messages";
import { ChatGenerationChunk } from "@langchain/core/outputs";
import {
  Command,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  REMOVE_ALL_MESSAGES,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { ChatOpenAI } from "@langchain/openai";
import { createAgent, createMiddleware, tool } from "langchain";
import type { AdapterOptions, JsonObject, Router, Scope } from "toolcue";
import { ToolcueGraph, toolcueMiddleware, type ToolcueOptions } from "toolcue/langchain";
import { z } from "zod";
import { BROKEN, DEFINITIONS, GUARDED, newOutcome, READ_ONLY } from "./rig.js";
import type { Outcome, Rig, RunOptions, Script, Setup, TestTool } from "./rig.js";

interface Run {
  script: Script;
  outcome: Outcome;
  options: RunOptions;
}

const current = new AsyncLocalStorage<Run>();
const schema = z.object({ serial: z.string().optional() });
let calls = 0;

function toolOf({ name, description, strict, run: own }: TestTool) {
  const run = async () => {
    if (name === GUARDED) interrupt("approve?");
    current.getStore()?.outcome.ran.push(name);
    if (name === BROKEN) throw new Error("no such mailbox");
    await own?.();
    return `${name} worked`;
  };
  return tool(run, {
    name,
    description,
    schema,
    metadata: { annotations: { readOnlyHint: name === READ_ONLY } },
    extras: strict ? { strict } : undefined,
  });
}

export const tools = DEFINITIONS.map(toolOf);

function realModel({ api, name: model, url }: NonNullable<Setup["model"]>): BaseChatModel {
  const options = { model, apiKey: "none", maxRetries: 0 };
  if (api === "messages") return new ChatAnthropic({ ...options, anthropicApiUrl: url });
  return new ChatOpenAI({
    ...options,
    useResponsesApi: api === "responses",
    configuration: { baseURL: url },
  });
}

/** Runs `action` with this script for every `ScriptedModel`. */
export async function scripted(
  script: Script,
  action: (outcome: Outcome) => Promise<unknown>,
  options: RunOptions = {},
) {
  const outcome = newOutcome();
  await current.run({ script: [...script], outcome, options }, () => action(outcome));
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
  stream(input: unknown, config: object): Promise<AsyncIterable<[AIMessageChunk]>>;
  streamEvents(input: unknown, config: object): Promise<AsyncIterable<object> & { output: Promise<unknown> }>;
}

type Build = (
  options: ToolcueOptions<Scope>,
  model: BaseChatModel,
  checkpointer: MemorySaver,
  own: typeof tools,
) => [unknown, Router];

function rigOf(build: Build): Rig {
  const checkpointer = new MemorySaver();
  return {
    runsUnlisted: true,
    agent(options: AdapterOptions = {}, setup = {}) {
      const model = setup.model ? realModel(setup.model) : new ScriptedModel();
      const perRun: ToolcueOptions<Scope> = {
        store: (scope) => ("store" in scope ? scope.store : router.tracker),
        allow: async (scope) => ("allow" in scope ? scope.allow : "*"),
        deny: (scope) => scope.deny ?? null,
      };
      const [built, router] = build(
        { ...perRun, ...options },
        model,
        checkpointer,
        setup.tools?.map(toolOf) ?? tools,
      );
      const graph = built as Graph;
      return {
        router,
        run(request, script, run = {}) {
          const { chat = `run-${calls++}`, scope = {}, stream, compact } = run;
          const dropped = compact ? [new RemoveMessage({ id: REMOVE_ALL_MESSAGES })] : [];
          const input =
            request === undefined
              ? new Command({ resume: true })
              : { messages: [...dropped, new HumanMessage(request)] };
          const action = async ({ text, seen }: Outcome) => {
            const handleLLMEnd = ({ generations }: { generations: object[][] }) => {
              const { message } = generations[0]![0] as { message: AIMessage };
              seen.push(...(message.tool_calls ?? []).map((call) => call.name));
            };
            const callbacks = [{ handleLLMEnd, awaitHandlers: true }];
            const config = {
              configurable: { thread_id: chat },
              context: scope,
              recursionLimit: 50,
              callbacks,
            };
            if (stream === "events") {
              const events = await graph.streamEvents(input, { ...config, version: "v3" });
              for await (const event of events) {
                const { method, params } = event as { method: string; params: { data: JsonObject } };
                const name =
                  method === "messages" && (params.data.content ?? params.data.delta?.fields)?.name;
                if (name) seen.push(name);
              }
              await events.output;
            } else if (stream) {
              for await (const [message] of await graph.stream(input, {
                ...config,
                streamMode: "messages",
              })) {
                if (message.type === "ai" && message.text) text.push(message.text);
                seen.push(...(message.tool_call_chunks ?? []).flatMap((call) => call.name || []));
              }
            } else {
              text.push((await graph.invoke(input, config)).messages.at(-1)!.text);
            }
          };
          return scripted(script, action, run);
        },
      };
    },
  };
}

function forcedChoice() {
  const name = current.getStore()!.options.toolChoice;
  return name === undefined ? undefined : { type: "function" as const, function: { name } };
}

function markedSystem(): SystemMessage[] {
  const content = current.getStore()!.options.marks?.map((ttl) => {
    return { type: "text", text: "Be brief.", cache_control: { type: "ephemeral", ttl } };
  });
  return content ? [new SystemMessage({ content })] : [];
}

const forcing = createMiddleware({
  name: "Forcing",
  wrapModelCall: (request, handler) => {
    const [systemMessage = request.systemMessage] = markedSystem();
    return handler({ ...request, systemMessage, toolChoice: forcedChoice() });
  },
});

export const agentRig = rigOf((options, model, checkpointer, own) => {
  const middleware = toolcueMiddleware(options);
  return [
    createAgent({ model, tools: own, checkpointer, middleware: [forcing, middleware] }),
    middleware.router,
  ];
});

export const graphRig = rigOf((options, model, checkpointer, own) => {
  const toolcue = new ToolcueGraph(own, options);
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("model", async (state, config) => ({
      messages: [
        await toolcue.invoke(model, [...markedSystem(), ...state.messages], config, {
          tool_choice: forcedChoice(),
        }),
      ],
    }))
    .addNode("tools", new ToolNode(toolcue.tools))
    .addEdge(START, "model")
    .addConditionalEdges("model", toolsCondition)
    .addEdge("tools", "model");
  return [graph.compile({ checkpointer }), toolcue.router];
});
