// What the framework adapters share: their options, and the way into the library's conversation layer.

import { count, finite, flag, readOptions, text, wrongType } from "../checks.js";
import { warn } from "../errors.js";
import { type JsonObject, stringify } from "../json.js";
import { LIMITS, limitsAmong } from "../limits.js";
import { later, native, now } from "../native.js";
import type * as Native from "../native.js";
import { ROUTER, Router } from "../router.js";
import { CoOccurrenceTracker, type Store, type TrackerOptions } from "../tracker.js";
import { Lru } from "./lru.js";
import type { AdapterOptions } from "./options.js";
import type { CheckedScope } from "./scope.js";
import { type Parent, subagent } from "./subagent.js";
import { type Offered, OfferedTools } from "./tools.js";

/** An agent should not stand still for long behind a stuck writer. */
const LOCK_TIMEOUT_MS = 2000;
/** Far more than are between a model call and its tools at one time. */
export const MAX_RUNS = 10_000;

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
  requests: text,
  onStep(value: unknown, key: string) {
    if (typeof value !== "function") throw wrongType(key, "a function", value);
    return value as NonNullable<AdapterOptions["onStep"]>;
  },
};

/** A router behind an agent. */
export class AdapterBackend {
  readonly router: Router;
  readonly tools: OfferedTools;
  /** The name of the search tool, if there is one. */
  readonly searchTool: string | undefined;
  readonly adapter: Native.Adapter;
  readonly onStep: AdapterOptions["onStep"];
  readonly #deny: string[];
  readonly #storeless = new Lru<Native.Session>(MAX_RUNS);

  /** @param catalog The tools of every run that does not bring its own. */
  constructor(options: unknown, catalog?: Native.Catalog) {
    const { workingSet, narrow, shadow, unrouted, searchTool, maxStores, requests, onStep, ...others } =
      readOptions(options, OPTIONS);
    const forRouter = Object.fromEntries(Object.entries(others).filter(([key]) => key in ROUTER));
    const given = forRouter.store as Store | undefined;
    const store =
      given instanceof CoOccurrenceTracker
        ? given
        : new CoOccurrenceTracker(given, { lockTimeoutMs: LOCK_TIMEOUT_MS, requests } as TrackerOptions);
    this.router = new Router([], { coOccurrenceWeight: "auto", ...forRouter, store });
    const limits = limitsAmong(workingSet ? { ...others, workingSet } : others);
    const own = { narrow, shadow, unrouted, searchTool, maxStores, requests, perStep: workingSet === false };
    this.adapter = now(() => native.openAdapter(this.router.inner, limits, own, catalog));
    this.tools = new OfferedTools(this.adapter);
    this.searchTool = this.adapter.searchTool() ?? undefined;
    this.onStep = onStep;
    this.#deny = (others.deny as string[] | undefined) ?? [];
  }

  /** Does the work off the event loop, and passes on the notices that it left. */
  async later<T>(work: Native.Work<T>): Promise<T> {
    const result = await later(work);
    this.notify();
    return result;
  }

  notify(): void {
    for (const notice of this.adapter.takeNotices()) warn([notice]);
  }

  /**
   * A subagent is denied what its parent is. Its history stays with its parent's tenant, unless it has a store or an
   * adapter of its own. `allow` is not passed on, since it names the parent's tools.
   */
  inherited(scope: CheckedScope): CheckedScope {
    const parent = subagent()?.parent;
    if (!parent) return scope;
    const store = scope.store === undefined && parent.adapter === this ? parent.store : scope.store;
    return { ...scope, store, deny: [...new Set([...parent.deny, ...(scope.deny ?? [])])] };
  }

  asParent({ store, deny = [] }: CheckedScope): Parent {
    return { adapter: this, store, deny: [...this.#deny, ...deny] };
  }

  /** The conversation of this key, recorded under `name`. Without a key, a new one for the caller. */
  session(key: string | undefined, name: string | undefined, scope: CheckedScope): Native.Session {
    const { store } = scope;
    const [folder, tracker] = typeof store === "string" ? [store, undefined] : [undefined, store?.inner];
    return this.adapter.session(key, name, folder, tracker, filtersOf(scope));
  }

  /**
   * The same for a random key. The library keeps no conversation whose store is unknown, since two tenants may give
   * theirs one key. That cannot happen here, and a run's tool calls must find what its model call was offered.
   */
  uniqueSession(key: string, name: string | undefined, scope: CheckedScope): Native.Session {
    const open = () => this.session(key, name, scope);
    return scope.store === null ? this.#storeless.getOrAdd(key + filtersOf(scope), open) : open();
  }

  /** Whether the filters allow a tool, whatever was on offer. It opens no store, so it need not wait. */
  filtersAllow(scope: CheckedScope, name: string, tool: Offered | undefined): boolean {
    return now(() => this.adapter.filtersAllow(filtersOf(scope), name, tool?.inner));
  }
}

function filtersOf({ store, allow, deny }: CheckedScope): string {
  return stringify({ allow, deny, isStoreUnknown: store === null });
}
