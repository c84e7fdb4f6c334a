// What the framework adapters share: their options, and the way into the library's conversation layer.

import { randomUUID } from "node:crypto";
import { count, flag, names, path, readOptions, text, wrongType } from "../checks.js";
import { StoreError, warn, warnOnce } from "../errors.js";
import { camelKeys, type JsonObject, stringify } from "../json.js";
import { LIMITS, limitsAmong } from "../limits.js";
import { later, native, now } from "../native.js";
import type * as Native from "../native.js";
import { ROUTER, Router } from "../router.js";
import { CoOccurrenceTracker, type Store } from "../tracker.js";
import type { Note } from "./messages.js";
import { log } from "./observe.js";
import type { AdapterOptions, StepReport } from "./options.js";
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

interface NativeStep {
  send: string[];
  reveal: string[];
  state: string;
  denied: string[] | null;
  report: { line: string; attributes: object; fields: object } | null;
}

/** A router behind an agent. */
export class AdapterBackend {
  readonly router: Router;
  readonly tools: OfferedTools;
  /** The name of the search tool, if there is one. */
  readonly searchTool: string | undefined;
  readonly adapter: Native.Adapter;
  readonly #onStep: AdapterOptions["onStep"];

  constructor(options: unknown) {
    const { workingSet, narrow, shadow, searchTool, maxStores, onStep, ...others } = readOptions(
      options,
      OPTIONS,
    );
    const forRouter = Object.fromEntries(Object.entries(others).filter(([key]) => key in ROUTER));
    const store = openStore(forRouter.store as Store | undefined);
    this.router = new Router([], { coOccurrenceWeight: "auto", ...forRouter, store });
    const limits = limitsAmong(workingSet ? { ...others, workingSet } : others);
    const own = { narrow, shadow, searchTool, maxStores, workingSet: workingSet !== false };
    this.adapter = now(() => native.openAdapter(this.router.inner, limits, own));
    this.tools = new OfferedTools(this.adapter);
    this.searchTool = this.adapter.searchTool() ?? undefined;
    this.#onStep = onStep;
  }

  /** Does the work on libuv's thread pool, and passes on the notices that it left. */
  async later<T>(work: Native.Work<T>): Promise<T> {
    const result = await later(work);
    for (const [message, isWarning] of this.adapter.takeNotices()) {
      if (isWarning) warn([message]);
      else log("%s", message);
    }
    return result;
  }

  /** Tells the user's callback, and does not wait for it. */
  report(fields: object): void {
    const tell = async () => this.#onStep?.(camelKeys(fields) as StepReport);
    tell().catch((error: unknown) => warnOnce(`toolcue goes on although onStep failed: ${String(error)}`));
  }
}

/** One conversation, under the filters of one run. */
export class BackendConversation {
  /** Its key among the adapter's conversations. */
  readonly id: string;
  readonly #backend: AdapterBackend;
  readonly #filters: string;
  #state: string | undefined;
  readonly #inner: Native.Conversation;

  /**
   * @param latest.note The note on the latest reply. Without that or an `id`, it is a new conversation.
   * @param latest.name What it is recorded under.
   */
  constructor(
    backend: AdapterBackend,
    scope: CheckedScope,
    latest: { note?: Partial<Note>; id?: string; name?: string },
  ) {
    this.#backend = backend;
    this.#state = latest.note?.state;
    this.id = latest.id ?? latest.note?.id ?? randomUUID();
    const { store, allow, deny } = scope;
    this.#filters = stringify({ allow, deny });
    const [folder, tracker] = typeof store === "string" ? [store, undefined] : [undefined, store?.inner];
    // A note cannot name a conversation that the application names itself.
    const key = `${latest.id === undefined ? "note" : "own"} ${this.id}`;
    this.#inner = backend.adapter.conversation(key, latest.name, folder, tracker, this.#filters);
  }

  /** Call before each model call, with the tools on offer. */
  async step(tools: readonly Offered[], input: StepInput): Promise<Step> {
    const backend = this.#backend;
    const list = backend.tools.list(tools);
    const json = stringify({
      ...input,
      state: this.#state,
      canReveal: backend.adapter.isInline() && !!input.canReveal,
    });
    const step: NativeStep = JSON.parse(
      await backend.later((background) => this.#inner.step(background, list, json)),
    );
    this.#state = step.state;
    if (step.report) {
      log("%s", step.report.line);
      backend.report(step.report.fields);
    }
    const denied = step.denied && new Set(step.denied);
    return {
      send: step.send,
      allowed: denied ? tools.map((tool) => tool.name).filter((name) => !denied.has(name)) : undefined,
      note: { id: this.id, state: step.state, ...(step.reveal.length > 0 && { reveal: step.reveal }) },
      attributes: step.report?.attributes,
    };
  }

  /** The state that the latest model call left. */
  get state(): string | undefined {
    return this.#state;
  }

  /** Sets the tools on offer, before any step. */
  offer(tools: readonly Offered[]): Promise<void> {
    const list = this.#backend.tools.list(tools);
    return this.#backend.later((background) => this.#inner.offer(background, list));
  }

  /** Whether this process made the latest model call. */
  isCurrent(): Promise<boolean> {
    return later((background) => this.#inner.isAt(background, this.#state));
  }

  /** Takes the conversation up between a model call and its tools, as after an approval. */
  resume(tools: readonly Offered[], input: StepInput): Promise<void> {
    const [list, json] = [this.#backend.tools.list(tools), stringify({ ...input, state: this.#state })];
    return this.#backend.later((background) => this.#inner.resume(background, list, json));
  }

  /** Whether a tool may run. One that was not on offer is judged by `tool`, or else by its name. */
  allows(name: string, tool: Offered | undefined): Promise<boolean> {
    return later((background) => this.#inner.allows(background, name, tool?.inner));
  }

  /** The same by the filters alone, whatever was on offer. It opens no store, so it need not wait. */
  filtersAllow(name: string, tool: Offered | undefined): boolean {
    const alone = this.#backend.adapter.conversation(
      undefined,
      undefined,
      undefined,
      undefined,
      this.#filters,
    );
    return now((background) => alone.allows(background, name, tool?.inner));
  }

  /** The text for a model that called a tool that is denied or unknown. */
  refusal(name: string): Promise<string> {
    return later((background) => this.#inner.refusal(background, name));
  }

  answerSearch(query: string): Promise<string> {
    return this.#backend.later((background) => this.#inner.answerSearch(background, query));
  }

  /** Loads an allowed tool that the model named unseen, and tells the model what became of it. */
  async answerUnlisted(name: string): Promise<string> {
    const answer = await this.#backend.later((background) => this.#inner.answerUnlisted(background, name));
    return answer ?? this.refusal(name);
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

function openStore(store: Store | undefined): CoOccurrenceTracker {
  if (store instanceof CoOccurrenceTracker) return store;
  try {
    return new CoOccurrenceTracker(store, { lockTimeoutMs: LOCK_TIMEOUT_MS });
  } catch (error) {
    if (!(error instanceof StoreError)) throw error;
    warn([`toolcue goes on with history in memory: ${error.message}`]);
    return new CoOccurrenceTracker();
  }
}
