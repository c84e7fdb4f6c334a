import { Catalog, type Tools } from "./catalog.js";
import { anything, count, list, names, path, readOptions, text, wrongType } from "./checks.js";
import type { Checks, Names, Path } from "./checks.js";
import { plainTool } from "./definitions.js";
import { warnOnce, warn } from "./errors.js";
import type { Audit, Transcript } from "./history.js";
import { catalogJson, type JsonObject, logJson, parseResult } from "./json.js";
import { LIMITS, type Limits, limitsAmong, readLimits } from "./limits.js";
import { later, mapped, native, now } from "./native.js";
import type * as Native from "./native.js";
import { Session } from "./session.js";
import { Shortlist } from "./shortlist.js";
import { CoOccurrenceTracker, type Store } from "./tracker.js";

/** From 0 (text alone) to 1 (only what followed the last tool), or "auto" for a blend that is fitted to the history. */
export type Weight = number | "auto";

export interface RouterOptions {
  /** The folder that history is kept in, or a `CoOccurrenceTracker`. By default, memory. */
  store?: Store;
  /** How history is blended with text. By default 0. */
  coOccurrenceWeight?: Weight;
  /** The path of a toolcue.toml with profiles, aliases and tags. */
  settings?: Path;
  /**
   * Also go by what requests and tools mean: "english", "multilingual", a Hugging Face id or a folder. It needs
   * the weight "auto". The first use downloads the model.
   */
  embeddings?: Path;
}

/** The `Limits`, and what `Router.route` can be told of a conversation that keeps its own state. */
export interface RouteOptions extends Limits {
  /** The tools called since the request, in order. */
  after?: Names;
  /** The names on the previous model call's list, which a working set goes on from. */
  shown?: Names;
  /** The names that a search has just turned up. */
  found?: Names;
}

/** @internal */
export const ROUTER: Checks = {
  store: anything,
  coOccurrenceWeight: weight,
  settings: path,
  embeddings: path,
};
const ROUTE = { ...LIMITS, after: names, shown: names, found: names };

/**
 * Picks the tools for each step of an agent. Each method that ends in `Async` does the same as its namesake, off
 * the event loop.
 */
export class Router {
  #inner: Native.Router;
  #tracker: CoOccurrenceTracker;
  #weight: Weight;

  /**
   * Indexes the tools, opens the store, and for "auto" loads or fits the weights. With `embeddings`, the fit is left
   * to the first call that needs it.
   */
  constructor(tools: Tools = [], options?: RouterOptions) {
    const checked = readOptions(options, ROUTER) as RouterOptions;
    const catalog = now(Catalog.read(tools));
    const { store } = checked;
    this.#tracker = store instanceof CoOccurrenceTracker ? store : new CoOccurrenceTracker(store);
    this.#weight = weightOf(checked);
    this.#inner = now(open(catalog, this.#tracker, checked));
  }

  /** The constructor, off the event loop. */
  static async open(tools: Tools = [], options?: RouterOptions): Promise<Router> {
    const checked = readOptions(options, ROUTER) as RouterOptions;
    const catalog = await later(Catalog.read(tools));
    const { store } = checked;
    const router = new Router();
    router.#tracker = store instanceof CoOccurrenceTracker ? store : await CoOccurrenceTracker.open(store);
    router.#weight = weightOf(checked);
    router.#inner = await later(open(catalog, router.#tracker, checked));
    return router;
  }

  /** @internal */
  get inner(): Native.Router {
    return this.#inner;
  }

  /** The history. */
  get tracker(): CoOccurrenceTracker {
    return this.#tracker;
  }

  /** How history is blended with text. */
  get coOccurrenceWeight(): Weight {
    return this.#weight;
  }

  /** A copy of the catalog as it is now. */
  get catalog(): Catalog {
    return Catalog.wrapping(this.#inner.catalog());
  }

  /**
   * The shortlist for the next step. It records nothing.
   *
   * @param request What the user asked, or the conversation so far.
   */
  route(request: string | Transcript, options?: RouteOptions): Shortlist {
    return now(this.#route(request, options));
  }

  async routeAsync(request: string | Transcript, options?: RouteOptions): Promise<Shortlist> {
    return later(this.#route(request, options));
  }

  #route(request: unknown, options: unknown): Native.Work<Shortlist> {
    const [words, isJson] = readRequest(request, "request");
    const checked = readOptions(options, ROUTE);
    const { after, shown, found } = checked;
    const limits = limitsAmong(checked);
    return this.#listing((background) =>
      this.#inner.route(background, words, isJson, limits, after, shown, found),
    );
  }

  /** Routes many requests on all cores. The shortlists are in the same order. */
  routeBatch(requests: Iterable<string | Transcript>, limits?: Limits): Shortlist[] {
    return now(this.#routeBatch(requests, limits));
  }

  async routeBatchAsync(requests: Iterable<string | Transcript>, limits?: Limits): Promise<Shortlist[]> {
    return later(this.#routeBatch(requests, limits));
  }

  #routeBatch(requests: unknown, limits: Limits | undefined): Native.Work<Shortlist[]> {
    const items = list(requests, "requests", readRequest);
    return this.#limited(
      (background) => this.#inner.routeBatch(background, items, readLimits(limits)),
      (shortlists) => shortlists.map((each) => new Shortlist(each)),
    );
  }

  /**
   * Starts a session, which routes and records one conversation.
   *
   * @param name For forgetting it, and stored as a hash. It is a new session even if the name is not.
   */
  session(name?: string): Session {
    const inner = now(() => this.#inner.session(name == null ? undefined : text(name, "name")));
    return new Session(inner, {
      listing: (work) => this.#listing(work),
      notify: () => warn(this.inner.takeWarnings() ?? []),
    });
  }

  /** Replaces the catalog. Only the tools that differ are analysed, and routing goes on meanwhile. */
  setCatalog(tools: Tools): void {
    const catalog = now(Catalog.read(tools));
    now((background) => this.#inner.setCatalog(background, catalog));
  }

  async setCatalogAsync(tools: Tools): Promise<void> {
    const catalog = await later(Catalog.read(tools));
    await later((background) => this.#inner.setCatalog(background, catalog));
  }

  /** Adds one definition, and tells whether it replaced a tool of the same name. */
  insert(tool: object): boolean {
    return now((background) => this.#inner.insert(background, catalogJson(plainTool(tool))));
  }

  async insertAsync(tool: object): Promise<boolean> {
    return later((background) => this.#inner.insert(background, catalogJson(plainTool(tool))));
  }

  /** Removes a tool, and tells whether there was one. Its history stays. */
  remove(name: string): boolean {
    return now((background) => this.#inner.remove(background, text(name, "name")));
  }

  async removeAsync(name: string): Promise<boolean> {
    return later((background) => this.#inner.remove(background, text(name, "name")));
  }

  /** Whether a tool of exactly this name passes the filters. Check it before running a model's call. */
  allows(name: string, limits?: Limits): boolean {
    return now(this.#limited(() => this.#inner.allows(text(name, "name"), readLimits(limits)), Boolean));
  }

  /** Up to three allowed tools that `name` could be a slip for, the likeliest first. */
  suggest(name: string, limits?: Limits): string[] {
    const work = () => this.#inner.suggest(text(name, "name"), readLimits(limits));
    return now(this.#limited(work, (similar) => similar));
  }

  /** Brings the weights of "auto" up to date now. Otherwise that happens in the background. */
  refit(): void {
    now((background) => this.#inner.refit(background));
  }

  async refitAsync(): Promise<void> {
    await later((background) => this.#inner.refit(background));
  }

  /**
   * Every allowed tool, all but the pins with `defer_loading`. `Shortlist.reveal` shows some later. `provider`
   * must be "anthropic" or "openai-responses".
   */
  deferredTools(limits: Limits): JsonObject[] {
    return now(this.#limited(() => this.#inner.deferredTools(readLimits(limits)), JSON.parse));
  }

  /** An "## Available Tools" section for a system prompt, the most used first. By default up to 500 characters. */
  digest(options?: Limits & { maxChars?: number }): string {
    return now(this.#digest(options));
  }

  async digestAsync(options?: Limits & { maxChars?: number }): Promise<string> {
    return later(this.#digest(options));
  }

  #digest(options: unknown): Native.Work<string> {
    const { maxChars = 500, ...limits } = readOptions(options, { ...LIMITS, maxChars: count });
    return this.#limited(
      (background) => this.#inner.digest(background, maxChars, limitsAmong(limits)),
      String,
    );
  }

  /** Each tool's cost against its use. */
  audit(limits?: Limits): Audit {
    return now(this.#audit(limits));
  }

  async auditAsync(limits?: Limits): Promise<Audit> {
    return later(this.#audit(limits));
  }

  #audit(limits: Limits | undefined): Native.Work<Audit> {
    return this.#limited(
      (background) => this.#inner.audit(background, readLimits(limits)),
      parseResult<Audit>,
    );
  }

  #listing(work: Native.Work<Native.Shortlist>): Native.Work<Shortlist> {
    return this.#limited(work, (inner) => new Shortlist(inner));
  }

  /** For work under limits, whose filters may match no tool, and whose embedding model may fail. */
  #limited<T, U>(work: Native.Work<T>, convert: (value: T) => U): Native.Work<U> {
    return mapped(work, (value) => {
      this.#inner.takeWarnings()?.forEach(warnOnce);
      return convert(value);
    });
  }
}

function weightOf(options: RouterOptions): Weight {
  return options.coOccurrenceWeight ?? (options.embeddings === undefined ? 0 : "auto");
}

function weight(value: unknown, key: string): unknown {
  if (typeof value !== "number" && typeof value !== "string")
    throw wrongType(key, 'a number or "auto"', value);
  return value;
}

function readRequest(request: unknown, key: string): [string, isJson: boolean] {
  if (typeof request === "string") return [request, false];
  if (typeof request !== "object" || request === null)
    throw wrongType(key, "a string or a conversation", request);
  return [logJson(request), true];
}

function open(
  catalog: Native.Catalog,
  tracker: CoOccurrenceTracker,
  options: RouterOptions,
): Native.Work<Native.Router> {
  const blend = String(weightOf(options));
  const { settings, embeddings } = options as Record<string, string | undefined>;
  return (background) => native.openRouter(background, catalog, tracker.inner, blend, settings, embeddings);
}
