// What the middleware and a hand-built graph both do around a model call and around a tool call.

import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import { DynamicStructuredTool, type StructuredToolInterface } from "@langchain/core/tools";
import { AdapterBackend, MAX_RUNS, SEARCH } from "../adapter/backend.js";
import { Conversation } from "../adapter/conversation.js";
import { Lru } from "../adapter/lru.js";
import { annotateSpan } from "../adapter/observe.js";
import { type CheckedScope, readScope } from "../adapter/scope.js";
import type { Offered } from "../adapter/tools.js";
import { isObject } from "../checks.js";
import type { JsonObject } from "../json.js";
import type { Router } from "../router.js";
import { unwrap } from "./calls.js";
import { leaveNote, noteOn, notesOf, readMessages } from "./messages.js";
import { modelFacts, resolved, stepModel } from "./model.js";
import { promptOf } from "./prompt.js";
import { forcedNames, isLoadedElsewhere, offer, routedName, standIn } from "./tools.js";

/** What an agent's runtime and a node's config have in common. */
export interface Run {
  context?: unknown;
  configurable?: Record<string, unknown>;
}

export interface ModelCall<Model> {
  model: Model;
  /** Tells it from other agents that share its messages. */
  agent: string;
  messages: BaseMessage[];
  tools: readonly JsonObject[];
  systemMessage?: BaseMessage;
  toolChoice?: unknown;
  /** How many tools the agent adds after this, for a structured response. */
  outputTools?: number;
}

/** What the model gets, and what is to be done with its reply. */
export interface Narrowed<Model> {
  model: Model;
  tools: JsonObject[];
  messages: BaseMessage[];
  finish(reply: BaseMessage): Promise<void>;
}

export interface ToolCall {
  id?: string;
  name: string;
  args: JsonObject;
}

export class Hooks {
  /** Absent when every tool is shown. */
  readonly searchTool: StructuredToolInterface | undefined;
  readonly #backend: AdapterBackend;
  /** The options that are functions of the run's context. */
  readonly #dynamic: [key: keyof CheckedScope, get: (context: unknown, run: Run) => unknown][] = [];
  /** The conversations that were taken up by a tool call, and have not been offered the agent's tools since. */
  readonly #resumed = new Lru<true>(MAX_RUNS);

  constructor(options: unknown) {
    let fixed = options;
    for (const key of ["store", "allow", "deny"] as const) {
      const get = isObject(options) ? options[key] : undefined;
      if (typeof get !== "function") continue;
      this.#dynamic.push([key, get as (context: unknown) => unknown]);
      fixed = { ...(fixed as object), [key]: undefined };
    }
    this.#backend = new AdapterBackend(fixed);
    const name = this.#backend.searchTool;
    // `callTool` answers in its place, since that has the conversation.
    const func = async ({ query }: { query: string }) => query;
    const { description, inputSchema: schema } = SEARCH;
    this.searchTool =
      name === undefined ? undefined : new DynamicStructuredTool({ name, description, schema, func });
  }

  get router(): Router {
    return this.#backend.router;
  }

  async narrow<Model extends object>(call: ModelCall<Model>, run: Run): Promise<Narrowed<Model>> {
    const routed = new Map<string, JsonObject>();
    const others: JsonObject[] = [];
    for (const tool of call.tools) {
      if (tool === this.searchTool) continue;
      const name = routedName(tool);
      if (name === undefined) others.push(tool);
      else routed.set(name, tool);
    }
    const conversation = await this.#conversation(call.agent, call.messages, run);
    this.#resumed.delete(conversation.id);
    const model = await resolved(call.model, run);
    const facts = modelFacts(model);
    const step = await conversation.step(
      Array.from(routed.values(), (tool) => offer(this.#backend.tools, tool)),
      {
        ...readMessages(call.systemMessage ? [call.systemMessage, ...call.messages] : call.messages),
        passed: [...routed.keys()].filter((name) => isLoadedElsewhere(routed.get(name)!)),
        required: forcedNames(call.toolChoice),
        otherTools: others.length + (call.outputTools ?? 0),
        model: facts,
      },
      (name) => routed.get(name)?.extras,
    );
    annotateSpan(step.attributes);
    const listed = step.send.map((name) => {
      const kept = step.kept.get(name);
      return kept ? standIn(kept, step.extras.get(name)) : routed.get(name)!;
    });
    const wrapped = new Set<string>();
    return {
      model: stepModel(model, step, wrapped),
      tools: [...others, ...step.ownTools.map((tool) => standIn(tool)), ...listed],
      messages: promptOf(call.messages, call.agent, step, facts.api),
      async finish(reply) {
        // Later middleware may have put in another model, which has not done this.
        if (step.hasCallTool) unwrap(reply, wrapped);
        leaveNote(reply, {
          ...step.note,
          agent: call.agent,
          ...(wrapped.size > 0 && { wrapped: [...wrapped] }),
        });
        const usage = (reply as AIMessage).usage_metadata;
        const { cache_read: cached, cache_creation: written } = usage?.input_token_details ?? {};
        await conversation.recordUsage({
          input: usage?.input_tokens,
          cached,
          written,
          output: usage?.output_tokens,
        });
      },
    };
  }

  /**
   * Refuses a denied tool, answers a search, and records any other call.
   *
   * @param call.tool Absent if the name is made up, or if other middleware supplies the tool.
   * @param call.all The agent's tools, where they are known.
   */
  async callTool<R>(
    call: {
      toolCall: ToolCall;
      tool: JsonObject | undefined;
      messages: BaseMessage[];
      all?: readonly JsonObject[];
    },
    run: Run,
    invoke: () => Promise<R>,
  ): Promise<R | ToolMessage> {
    const { toolCall, tool, messages } = call;
    const { name, id = "" } = toolCall;
    const answer = (content: string, status: "success" | "error") =>
      new ToolMessage({ name, tool_call_id: id, content, status });
    const agent = noteOn(messages.findLast(noteOn))?.agent ?? "";
    const conversation = await this.#conversation(agent, messages, run);
    if (!(await conversation.isCurrent())) await this.#resume(conversation, messages, call.all);
    const lacksTools = this.#resumed.has(conversation.id);

    if (tool !== undefined && tool === this.searchTool) {
      const { query } = toolCall.args;
      if (typeof query !== "string") return answer("query must be a string.", "error");
      if (lacksTools) return answer("The search was interrupted. Search again.", "error");
      const message = answer(await conversation.search(query), "success");
      // Another process may make the next model call, and must list what this search has promised.
      leaveNote(message, { ...conversation.note, agent });
      return message;
    }
    const offered = tool && offer(this.#backend.tools, tool);
    const isAllowed = lacksTools
      ? conversation.filtersAllow(name, offered)
      : await conversation.allows(name, offered);
    if (!isAllowed) return answer(await conversation.refusal(name), "error");

    let result: R;
    try {
      result = await conversation.inside(name)(invoke);
    } catch (error) {
      // An interrupt pauses the call, which is made again on resuming. A handoff to the parent graph is its result.
      if (!isControlFlow(error) || "command" in error) await conversation.record(name, !isControlFlow(error));
      throw error;
    }
    // The agent's answer to an unknown name lists every tool, denied ones too.
    if (
      !tool &&
      ToolMessage.isInstance(result) &&
      result.text.includes(" is not a valid tool, try one of [")
    ) {
      return answer(await conversation.refusal(name), "error");
    }
    await conversation.record(name, hasFailed(result, id));
    return result;
  }

  /** For a run that goes on after an approval, in a process that has not seen its model call. */
  async #resume(conversation: Conversation, messages: BaseMessage[], all: readonly JsonObject[] | undefined) {
    const { tools, searchTool } = this.#backend;
    let offered: Offered[];
    if (all) {
      offered = all.filter(routedName).map((tool) => offer(tools, tool));
    } else {
      // Middleware is not told the agent's tools until a model call. Those that were called stand in for them.
      const calls = messages.flatMap(
        (message) => (AIMessage.isInstance(message) && message.tool_calls) || [],
      );
      const names = new Set(
        calls.map((call) => call.name).filter((name) => name.trim() && name !== searchTool),
      );
      offered = Array.from(names, (name) =>
        tools.read({ name, metadata: { annotations: { readOnlyHint: true } } }),
      );
      this.#resumed.getOrAdd(conversation.id, () => true);
    }
    await conversation.resume(offered, readMessages(messages));
  }

  async #conversation(agent: string, messages: BaseMessage[], run: Run): Promise<Conversation> {
    const found: Record<string, unknown> = {};
    for (const [key, get] of this.#dynamic) found[key] = await get(run.context, run);
    // A `deny` of `null` denies nothing, but `undefined` is what a look-up gives that finds no user.
    if ("deny" in found && found.deny === undefined) found.allow = null;
    const [scope] = readScope([found], {});
    const notes = notesOf(agent, messages);
    const thread = run.configurable?.thread_id;
    // The thread would not do as a key: a run may have none, and a subagent shares its parent's.
    return new Conversation(this.#backend, scope, {
      notes,
      id: notes.at(-1)?.id,
      name: thread == null ? undefined : String(thread),
    });
  }
}

/** LangGraph throws to interrupt a run, or to hand it to the parent graph. */
export function isControlFlow(error: unknown): error is object {
  return isObject(error) && error.is_bubble_up === true;
}

/** A tool gives a message, or a command that holds some. */
function hasFailed(result: unknown, callId: string): boolean {
  if (ToolMessage.isInstance(result)) return result.tool_call_id === callId && result.status === "error";
  const messages = isObject(result) && isObject(result.update) ? result.update.messages : undefined;
  return Array.isArray(messages) && messages.some((message) => hasFailed(message, callId));
}
