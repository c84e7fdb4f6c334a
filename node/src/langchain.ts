/**
 * toolcue for LangChain.js and LangGraph.js.
 *
 * ```ts
 * const agent = createAgent({ model, tools, middleware: [toolcueMiddleware({ store: ".toolcue" })] });
 * ```
 *
 * @module
 */

import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import {
  AIMessage,
  type BaseMessage,
  type BaseMessageLike,
  coerceMessageLikeToMessage,
} from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import type { StructuredToolInterface } from "@langchain/core/tools";
import { type AgentMiddleware, createMiddleware, MiddlewareError, ToolInvocationError } from "langchain";
import type { AdapterOptions, Scope } from "./adapter/options.js";
import type { JsonObject } from "./json.js";
import { Hooks, isControlFlow, type Run, type ToolCall } from "./langchain/hooks.js";
import type { Router } from "./router.js";

export type { AdapterOptions, Scope, StepReport } from "./adapter/options.js";

type Found<T> = T | null | undefined;

/** A value for every run, or a function that gives each run its own, as a `Scope` has it. It is called in every hook. */
export type PerRun<T, Context> =
  | T
  | ((context: Context, run: { configurable?: Record<string, unknown> }) => Found<T> | Promise<Found<T>>);

export type ToolcueOptions<Context = JsonObject> = Omit<AdapterOptions, keyof Scope> & {
  [K in keyof Scope]?: PerRun<NonNullable<Scope[K]>, Context>;
};

export type ToolcueMiddleware = AgentMiddleware<undefined, undefined> & {
  /** The router behind it, whose `tracker` has the history. */
  readonly router: Router;
};

/**
 * Shows the model a working set of the agent's tools, and records the calls that it makes. List it after any
 * middleware that adds tools or changes the model.
 */
export function toolcueMiddleware<Context = JsonObject>(
  options?: ToolcueOptions<Context>,
): ToolcueMiddleware {
  const hooks = new Hooks(options);
  const middleware = createMiddleware({
    name: "ToolcueMiddleware",
    tools: hooks.searchTool ? [hooks.searchTool] : [],

    async wrapModelCall(request, handler) {
      const toolChoice = request.toolChoice;
      const outputTools = [request.responseFormat ?? []].flat().length;
      const agent = String(
        AsyncLocalStorageProviderSingleton.getRunnableConfig()?.metadata?.lc_agent_name ?? "",
      );
      const { finish, ...narrowed } = await hooks.narrow(
        { ...request, agent, toolChoice, outputTools },
        request.runtime,
      );
      const response = await handler({ ...request, ...narrowed });
      // A structured response comes as several messages, of which the model wrote the first.
      const replies: unknown[] = "messages" in response ? (response.messages as unknown[]) : [response];
      const reply = replies.find(AIMessage.isInstance);
      if (reply) await finish(reply);
      return response;
    },

    wrapToolCall(request, handler) {
      const { toolCall, tool, state, runtime } = request;
      return hooks.callTool({ toolCall, tool, messages: state.messages }, runtime, async () => {
        try {
          return await handler(request);
        } catch (error) {
          throw forTheModel(error, toolCall, runtime.signal);
        }
      });
    },
  });
  return Object.assign(middleware, { router: hooks.router }) as ToolcueMiddleware;
}

/**
 * An agent tells the model of a tool's error, but once it has any `wrapToolCall`, only of a
 * `ToolInvocationError`: any other ends the run. An answer in its place would hide it from retrying middleware.
 */
function forTheModel(error: unknown, toolCall: ToolCall, signal: AbortSignal | undefined): unknown {
  const staysAsItIs =
    isControlFlow(error) || MiddlewareError.isInstance(error) || ToolInvocationError.isInstance(error);
  if (staysAsItIs || signal?.aborted) return error;
  const message = `${String(error)}\n Please fix your mistakes.`;
  return Object.assign(new ToolInvocationError(error, toolCall), { message, cause: error });
}

/**
 * The same for a hand-built `StateGraph`.
 *
 * ```ts
 * const toolcue = new ToolcueGraph(tools, { store: ".toolcue" });
 * graph
 *   .addNode("model", async (state, config) => ({ messages: [await toolcue.invoke(model, state.messages, config)] }))
 *   .addNode("tools", new ToolNode(toolcue.tools));
 * ```
 */
export class ToolcueGraph<Context = JsonObject> {
  /** For `ToolNode`: the search tool, and the tools, which now keep to the filters and are recorded. */
  readonly tools: StructuredToolInterface[];
  readonly #hooks: Hooks;
  readonly #all: StructuredToolInterface[];

  constructor(tools: Iterable<StructuredToolInterface>, options?: ToolcueOptions<Context>) {
    const own = [...tools];
    this.#hooks = new Hooks(options);
    this.#all = this.#hooks.searchTool ? [this.#hooks.searchTool, ...own] : own;
    this.tools = this.#all.map((tool) => {
      const invoke = (toolCall: ToolCall, config: Run & { state?: unknown }) => {
        const { state } = config;
        const messages = Array.isArray(state)
          ? state
          : ((state as { messages?: [] } | undefined)?.messages ?? []);
        const run = () => tool.invoke(toolCall, config);
        return this.#hooks.callTool({ toolCall, tool, messages, all: own }, config, run);
      };
      return Object.assign(Object.create(tool), { invoke });
    });
  }

  /** The router behind it, whose `tracker` has the history. */
  get router(): Router {
    return this.#hooks.router;
  }

  /**
   * Calls `model`, which has no tools bound, with this conversation's list. Keep the reply in the graph's messages.
   *
   * @param config The node's second argument, which has the context and the thread.
   * @param bindOptions For `bindTools`, such as `tool_choice`.
   */
  async invoke(
    model: BaseChatModel,
    messages: BaseMessageLike[],
    config: RunnableConfig & { context?: unknown },
    bindOptions?: JsonObject,
  ): Promise<BaseMessage> {
    if (!model.bindTools) throw new TypeError("model must be a chat model that has bindTools");
    const agent = String(config?.metadata?.langgraph_node ?? "");
    const call = { model, agent, messages: messages.map(coerceMessageLikeToMessage), tools: this.#all };
    const narrowed = await this.#hooks.narrow({ ...call, toolChoice: bindOptions?.tool_choice }, config);
    const reply = await narrowed.model.bindTools!(narrowed.tools, bindOptions).invoke(
      narrowed.messages,
      config,
    );
    await narrowed.finish(reply);
    return reply;
  }
}
