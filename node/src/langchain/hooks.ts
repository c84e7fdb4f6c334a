// What the middleware and a hand-built graph both do around a model call and around a tool call.

import { AIMessage, type BaseMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import { DynamicStructuredTool, type StructuredToolInterface } from "@langchain/core/tools";
import { type CheckedScope, BackendConversation, AdapterBackend, SCOPE, SEARCH } from "../adapter/backend.js";
import { inlineRequest } from "../adapter/inline.js";
import { Lru } from "../adapter/lru.js";
import type { Note } from "../adapter/messages.js";
import { annotateSpan } from "../adapter/observe.js";
import type { Offered } from "../adapter/tools.js";
import { isObject } from "../checks.js";
import type { JsonObject } from "../json.js";
import type { Router } from "../router.js";
import { leaveNote, noteOn, readMessages } from "./messages.js";
import { forcedNames, isLoadedElsewhere, offer, revealer, routedName } from "./tools.js";

/** What an agent's runtime and a node's config have in common. */
export interface Run {
  context?: unknown;
  configurable?: Record<string, unknown>;
}

export interface ModelCall {
  model: object;
  messages: BaseMessage[];
  tools: readonly JsonObject[];
  systemMessage?: BaseMessage;
  toolChoice?: unknown;
  /** How many tools the agent adds after this, for a structured response. */
  outputTools?: number;
}

export interface ToolCall {
  id?: string;
  name: string;
  args: JsonObject;
}

/** Far more than are between a model call and its tools at one time. */
const MAX_RESUMED = 10_000;
/** The namespace of a graph that a tool has invoked. */
const IN_A_TOOL = /(^|\|)tools:.*\|/;

export class Hooks {
  /** Absent when every tool is shown. */
  readonly searchTool: StructuredToolInterface | undefined;
  readonly #backend: AdapterBackend;
  /** The options that are functions of the run's context. */
  readonly #dynamic: [key: keyof CheckedScope, get: (context: unknown, run: Run) => unknown][] = [];
  /** The conversations that were taken up by a tool call, and have not been offered the agent's tools since. */
  readonly #resumed = new Lru<true>(MAX_RESUMED);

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

  /** The tools and messages to send, and the note to leave on the reply. */
  async narrow(
    call: ModelCall,
    run: Run,
  ): Promise<{ tools: JsonObject[]; messages: BaseMessage[]; note: Note }> {
    const routed = new Map<string, JsonObject>();
    const others: JsonObject[] = [];
    for (const tool of call.tools) {
      const name = tool === this.searchTool ? undefined : routedName(tool);
      if (name === undefined) others.push(tool);
      else routed.set(name, tool);
    }
    const conversation = await this.#conversation(call.messages, run);
    this.#resumed.delete(conversation.id);
    const inline = this.#backend.adapter.isInline() ? revealer(call.model) : undefined;
    const offered = Array.from(routed.values(), (tool) => offer(this.#backend.tools, tool));
    const { send, allowed, note, attributes } = await conversation.step(offered, {
      ...readMessages(call.systemMessage ? [call.systemMessage, ...call.messages] : call.messages),
      passed: [...routed.keys()].filter((name) => isLoadedElsewhere(routed.get(name)!)),
      required: forcedNames(call.toolChoice),
      otherTools: others.length + (call.outputTools ?? 0),
      subagent: IN_A_TOOL.test(String(run.configurable?.checkpoint_ns))
        ? conversation.id.slice(0, 8)
        : undefined,
      canReveal: inline !== undefined,
    });
    annotateSpan(attributes);
    const named = (names: string[]) => names.map((name) => routed.get(name)!);
    if (!allowed || !inline) return { tools: [...others, ...named(send)], messages: call.messages, note };
    const addition = (names: string[]) => new SystemMessage({ content: inline.addition(named(names)) });
    const { loaded, deferred, messages } = inlineRequest(
      { send, allowed, note },
      call.messages,
      noteOn,
      addition,
    );
    return { tools: [...others, ...named(loaded), ...inline.waiting(named(deferred))], messages, note };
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
    const conversation = await this.#conversation(messages, run);
    if (!(await conversation.isCurrent())) await this.#resume(conversation, messages, call.all);
    const lacksTools = this.#resumed.has(conversation.id);

    if (tool !== undefined && tool === this.searchTool) {
      const { query } = toolCall.args;
      if (typeof query !== "string") return answer("query must be a string.", "error");
      if (lacksTools) return answer("The search was interrupted. Search again.", "error");
      const message = answer(await conversation.answerSearch(query), "success");
      // Another process may make the next model call, and must list what this search has promised.
      leaveNote(message, { id: conversation.id, state: conversation.state ?? "" });
      return message;
    }
    const offered = tool && offer(this.#backend.tools, tool);
    const isAllowed = lacksTools
      ? conversation.filtersAllow(name, offered)
      : await conversation.allows(name, offered);
    if (!isAllowed) return answer(await conversation.refusal(name), "error");

    let result: R;
    try {
      result = await invoke();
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
  async #resume(
    conversation: BackendConversation,
    messages: BaseMessage[],
    all: readonly JsonObject[] | undefined,
  ) {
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

  async #conversation(messages: BaseMessage[], run: Run): Promise<BackendConversation> {
    const scope: CheckedScope = {};
    for (const [key, get] of this.#dynamic) {
      const value = await get(run.context, run);
      // A look-up that finds no user gives `undefined`, which must not open every tool, or the shared store.
      if (value !== null) Object.assign(scope, { [key]: SCOPE[key](value, `the result of ${key}`) });
    }
    const reply = messages.findLastIndex((message) => message.type === "ai" && noteOn(message));
    const thread = run.configurable?.thread_id;
    // The thread would not do as a key: a run may have none, and a subagent shares its parent's.
    return new BackendConversation(this.#backend, scope, {
      note: noteOn(messages[reply]),
      searches: messages.slice(reply + 1).flatMap((message) => noteOn(message)?.state ?? []),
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
