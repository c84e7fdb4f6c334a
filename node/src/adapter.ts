// The adapters' own layer, for a framework that has no adapter.

import { AdapterBackend, BackendConversation, SCOPE, SEARCH } from "./adapter/backend.js";
import { annotateSpan } from "./adapter/observe.js";
import type { AdapterOptions, Scope } from "./adapter/options.js";
import type { Offered } from "./adapter/tools.js";
import { Catalog, type Tools } from "./catalog.js";
import { flag, type Names, names, readOptions, text } from "./checks.js";
import { LogError } from "./errors.js";
import { type JsonObject, toPlain } from "./json.js";
import { now } from "./native.js";
import type { Router } from "./router.js";

export interface ConversationOptions extends Scope {
  /** What it is known and recorded by, such as a thread id. Without one, it is a new conversation. */
  id?: string;
  /** The `Conversation.state` that was saved with its messages, if there is one. */
  state?: string;
}

/** What the framework adapters do, for any other framework or a loop of your own. Make one, and keep it. */
export class Adapter {
  readonly #backend: AdapterBackend;
  #tools: Offered[] = [];

  /** @param tools All the tools of all users. */
  constructor(tools: Tools, options?: AdapterOptions) {
    this.#backend = new AdapterBackend(options);
    this.setCatalog(tools);
  }

  /** The router behind it, whose `tracker` has the history. */
  get router(): Router {
    return this.#backend.router;
  }

  /** The search tool's definition, in MCP's shape. `undefined` if the model is shown every tool. */
  get searchTool(): JsonObject | undefined {
    const name = this.#backend.searchTool;
    return name === undefined ? undefined : { ...structuredClone(SEARCH), name };
  }

  /** Replaces the tools. Conversations have them from their next step on. */
  setCatalog(tools: Tools): void {
    this.#tools = this.#backend.tools.ofCatalog(now(Catalog.read(tools)));
  }

  /** One conversation, for one run. */
  conversation(options?: ConversationOptions): Conversation {
    const { id, state, ...scope } = readOptions(options, { ...SCOPE, id: text, state: text });
    const inner = new BackendConversation(this.#backend, scope, { id, name: id, note: { state } });
    return new Conversation(inner, () => this.#tools, this.#backend.searchTool === undefined ? 0 : 1);
  }
}

/** One conversation, under the filters of one run. Made by `Adapter.conversation`. */
export class Conversation {
  readonly #inner: BackendConversation;
  readonly #tools: () => Offered[];
  readonly #otherTools: number;

  /** @internal */
  constructor(inner: BackendConversation, tools: () => Offered[], otherTools: number) {
    this.#inner = inner;
    this.#tools = tools;
    this.#otherTools = otherTools;
  }

  /** Text to save with the messages, so that another process goes on with the same list. */
  get state(): string | undefined {
    return this.#inner.state;
  }

  /**
   * Call before each model call. Gives the names of the tools to send, in order, after the search tool.
   *
   * @param options.required Tools that this model call must have, as for a tool choice.
   */
  async step(messages: readonly unknown[], options?: { required?: Names }): Promise<string[]> {
    const { required } = readOptions(options, { required: names });
    const input = { messages: toPlain(messages, LogError), required, otherTools: this.#otherTools };
    const step = await this.#inner.step(this.#tools(), input);
    annotateSpan(step.attributes);
    return step.send;
  }

  /** Call in place of `step` if the messages end with calls that are about to run, as after an approval. */
  async resume(messages: readonly unknown[]): Promise<void> {
    await this.#inner.resume(this.#tools(), { messages: toPlain(messages, LogError) });
  }

  /** Runs the search tool, and gives the text for the model. The next step lists what it finds. */
  async search(query: string): Promise<string> {
    await this.#inner.offer(this.#tools());
    return this.#inner.answerSearch(text(query, "query"));
  }

  /** `undefined` if the tool of exactly this name may run. Otherwise the text to answer the model with. */
  async refusal(name: string): Promise<string | undefined> {
    const tool = this.#tools().find((each) => each.name === name);
    await this.#inner.offer(this.#tools());
    return tool && (await this.#inner.allows(name, tool))
      ? undefined
      : this.#inner.refusal(text(name, "name"));
  }

  /** Records a call that has run. Those since the last `step` are one step. */
  async record(tool: string, options?: { failed?: boolean }): Promise<void> {
    await this.#inner.record(text(tool, "tool"), readOptions(options, { failed: flag }).failed ?? false);
  }
}
