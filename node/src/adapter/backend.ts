// What the framework adapters share: their options, and the way into the library's conversation layer.

import { randomUUID } from "node:crypto";
import { count, flag, names, path, readOptions, text, wrongType } from "../checks.js";
import { warn } from "../errors.js";
import { type JsonObject, stringify } from "../json.js";
import { LIMITS, limitsAmong } from "../limits.js";
import { later, native, now } from "../native.js";
import type * as Native from "../native.js";
import { ROUTER, Router } from "../router.js";
import { CoOccurrenceTracker, type Store } from "../tracker.js";
import type { Note } from "./messages.js";
import { reported } from "./observe.js";
import type { AdapterOptions } from "./options.js";
import { type Offered, OfferedTools } from "./tools.js";

/** An agent should not stand still for long behind a stuck writer. */
const LOCK_TIMEOUT_MS = 2000;

export const SEARCH: { description: string; inputSchema: JsonObject } = JSON.parse(native.searchTool());

const OPTIONS = {
  ...ROUTER,
  ...LIMITS,
  workingSet: (value: unknown, key: string) => (value === false ? value : text(value, key)),
  narrow: flag,
  shadow: flag,
  searchTool: text,
  maxStores: count,
  onStep(value: unknown, key: string) {
    if (typeof value !== "function") throw wrongType(key, "a function", value);
    return value as NonNullable<AdapterOptions["onStep"]>;
  },
};

/** A `Scope` that has been through `readOptions` with `SCOPE`. */
export interface CheckedScope {
  store?: string | CoOccurrenceTracker;
  allow?: string[];
  deny?: string[];
}

export const SCOPE: {
  [K in keyof CheckedScope]-?: (value: unknown, key: string) => NonNullable<CheckedScope[K]>;
} = {
  store: (value, key) => (value instanceof CoOccurrenceTracker ? value : path(value, key)),
  allow: names,
  deny: names,
};

/** What a framework knows before a model call. */
export interface StepInput {
  /** In any form that the library reads. */
  messages: unknown;
  /** An id of the latest request. */
  turn?: string;
  /** For an agent that runs inside another's tool call, a name that tells its reports from its parent's. */
  subagent?: string;
  /** Tools that are sent whatever the router says, as those that are loaded on demand. */
  passed?: string[];
  /** Tools that this model call must have. */
  required?: string[];
  /** How many tools the request has that are not routed, the search tool included. */
  otherTools?: number;
  /** Whether the model takes tools inside the conversation. */
  canReveal?: boolean;
}

export interface Step {
  /** The tools that the model may call, in the order to send them in, after the search tool. */
  send: string[];
  /** Under inline delivery, every allowed tool. */
  allowed: string[] | undefined;
  /** To keep with the model's reply. */
  note: Note;
  /** For an OpenTelemetry span. */
  attributes: object | undefined;
}

/** A router behind an agent. */
export class AdapterBackend {
  readonly router: Router;
  readonly tools: OfferedTools;
  /** The name of the search tool, if there is one. */
  readonly searchTool: string | undefined;
  readonly adapter: Native.Adapter;
  readonly onStep: AdapterOptions["onStep"];

  constructor(options: unknown) {
    const { workingSet, narrow, shadow, searchTool, maxStores, onStep, ...others } = readOptions(
      options,
      OPTIONS,
    );
    const forRouter = Object.fromEntries(Object.entries(others).filter(([key]) => key in ROUTER));
    const given = forRouter.store as Store | undefined;
    const store =
      given instanceof CoOccurrenceTracker
        ? given
        : new CoOccurrenceTracker(given, { lockTimeoutMs: LOCK_TIMEOUT_MS });
    this.router = new Router([], { coOccurrenceWeight: "auto", ...forRouter, store });
    const limits = limitsAmong(workingSet ? { ...others, workingSet } : others);
    const own = { narrow, shadow, searchTool, maxStores, workingSet: workingSet !== false };
    this.adapter = now(() => native.openAdapter(this.router.inner, limits, own));
    this.tools = new OfferedTools(this.adapter);
    this.searchTool = this.adapter.searchTool() ?? undefined;
    this.onStep = onStep;
  }

  /** Does the work on libuv's thread pool, and passes on the notices that it left. */
  async later<T>(work: Native.Work<T>): Promise<T> {
    const result = await later(work);
    this.notify();
    return result;
  }

  notify(): void {
    for (const notice of this.adapter.takeNotices()) warn([notice]);
  }

  /** The conversation of this key, recorded under `name`. Without a key, a new one for the caller. */
  session(
    key: string | undefined,
    name: string | undefined,
    { store, allow, deny }: CheckedScope,
  ): Native.Session {
    const [folder, tracker] = typeof store === "string" ? [store, undefined] : [undefined, store?.inner];
    return this.adapter.session(key, name, folder, tracker, stringify({ allow, deny }));
  }
}

/** One conversation, under the filters of one run. */
export class BackendConversation {
  /** Its key among the adapter's conversations. */
  readonly id: string;
  readonly #backend: AdapterBackend;
  readonly #scope: CheckedScope;
  #states: string[];
  readonly #inner: Native.Session;

  /**
   * @param latest.note The note on the latest reply. Without that or an `id`, it is a new conversation.
   * @param latest.searches The states that the searches since that reply left.
   * @param latest.name What it is recorded under.
   */
  constructor(
    backend: AdapterBackend,
    scope: CheckedScope,
    latest: { note?: Partial<Note>; searches?: string[]; id?: string; name?: string },
  ) {
    this.#backend = backend;
    this.#states = latest.note?.state === undefined ? [] : [latest.note.state, ...(latest.searches ?? [])];
    this.id = latest.id ?? latest.note?.id ?? randomUUID();
    this.#scope = scope;
    // A note cannot name a conversation that the application names itself.
    const key = `${latest.id === undefined ? "note" : "own"} ${this.id}`;
    this.#inner = backend.session(key, latest.name, scope);
  }

  /** Call before each model call, with the tools on offer. */
  async step(tools: readonly Offered[], input: StepInput): Promise<Step> {
    const backend = this.#backend;
    const list = backend.tools.list(tools);
    const canReveal = backend.adapter.isInline() && !!input.canReveal;
    const json = stringify({ ...input, states: this.#states, canReveal });
    const step = reported(
      await backend.later((background) => this.#inner.step(background, json, list)),
      backend.onStep,
    );
    this.#states = [step.state];
    const denied = canReveal && new Set(await later((background) => this.#inner.offer(background, list)));
    return {
      send: step.send,
      allowed: denied ? tools.map((tool) => tool.name).filter((name) => !denied.has(name)) : undefined,
      note: { id: this.id, state: step.state, ...(step.reveal.length > 0 && { reveal: step.reveal }) },
      attributes: step.report?.attributes,
    };
  }

  /** The state that the latest model call or search left. */
  get state(): string | undefined {
    return this.#inner.state() ?? undefined;
  }

  /** Whether this process made the latest model call. */
  isCurrent(): Promise<boolean> {
    return later((background) => this.#inner.isAt(background, this.#states.at(-1)));
  }

  /** Takes the conversation up between a model call and its tools, as after an approval. */
  resume(tools: readonly Offered[], input: StepInput): Promise<void> {
    const [list, json] = [this.#backend.tools.list(tools), stringify({ ...input, states: this.#states })];
    return this.#backend.later((background) => this.#inner.resumeCalls(background, json, list));
  }

  /** Whether a tool may run. One that was not on offer is judged by `tool`, or else by its name. */
  allows(name: string, tool: Offered | undefined): Promise<boolean> {
    return later((background) => this.#inner.passesFilters(background, name, tool?.inner));
  }

  /** The same by the filters alone, whatever was on offer. It opens no store, so it need not wait. */
  filtersAllow(name: string, tool: Offered | undefined): boolean {
    const alone = this.#backend.session(undefined, undefined, { ...this.#scope, store: undefined });
    return now((background) => alone.passesFilters(background, name, tool?.inner));
  }

  /** The text for a model that called a tool that is denied or unknown. */
  async refusal(name: string): Promise<string> {
    // The tools that were last on offer may stand in for the agent's, and so seem to be allowed.
    return (
      (await later((background) => this.#inner.refusal(background, name))) ??
      `The tool '${name}' is not available, and was not run.`
    );
  }

  answerSearch(query: string): Promise<string> {
    return this.#backend.later((background) => this.#inner.search(background, query));
  }

  /** Loads an allowed tool that the model named unseen, and tells the model what became of it. */
  answerUnlisted(name: string): Promise<string> {
    return this.#backend.later((background) => this.#inner.answerUnlisted(background, name));
  }

  /** Records a call. A store that cannot be written gives a warning. */
  record(name: string, failed: boolean): Promise<void> {
    return this.#backend.later((background) => this.#inner.record(background, name, failed));
  }

  /** Ranks for a framework's own search tool. */
  rank(tools: readonly Offered[], query: string): Promise<string[]> {
    const list = this.#backend.tools.list(tools);
    return this.#backend.later((background) => this.#inner.rank(background, list, query));
  }
}
