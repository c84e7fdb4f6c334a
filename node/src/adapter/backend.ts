// What the framework adapters share: their options, and the way into the library's conversation layer.

import { count, finite, flag, names, path, readOptions, text, wrongType } from "../checks.js";
import { warn } from "../errors.js";
import { type JsonObject, stringify } from "../json.js";
import { LIMITS, limitsAmong } from "../limits.js";
import { later, native, now } from "../native.js";
import type * as Native from "../native.js";
import { ROUTER, Router } from "../router.js";
import { CoOccurrenceTracker, type Store } from "../tracker.js";
import type { AdapterOptions } from "./options.js";
import { OfferedTools } from "./tools.js";

/** An agent should not stand still for long behind a stuck writer. */
const LOCK_TIMEOUT_MS = 2000;

export const SEARCH: { description: string; inputSchema: JsonObject } = JSON.parse(native.searchTool());

const OPTIONS = {
  ...ROUTER,
  ...LIMITS,
  workingSet: (value: unknown, key: string) => (value === false ? value : text(value, key)),
  narrow: flag,
  shadow: flag,
  unrouted: finite,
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

/** A router behind an agent. */
export class AdapterBackend {
  readonly router: Router;
  readonly tools: OfferedTools;
  /** The name of the search tool, if there is one. */
  readonly searchTool: string | undefined;
  readonly adapter: Native.Adapter;
  readonly onStep: AdapterOptions["onStep"];

  constructor(options: unknown) {
    const { workingSet, narrow, shadow, unrouted, searchTool, maxStores, onStep, ...others } = readOptions(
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
    const own = { narrow, shadow, unrouted, searchTool, maxStores, perStep: workingSet === false };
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
