import { flag, names, readOptions, text } from "./checks.js";
import type { Names } from "./checks.js";
import { LogError } from "./errors.js";
import type { SessionLine, Transcript } from "./history.js";
import { toJson } from "./json.js";
import { type Limits, readLimits } from "./limits.js";
import { now, Queue } from "./native.js";
import type * as Native from "./native.js";
import type { Shortlist } from "./shortlist.js";

export interface CallOptions {
  /** It returned an error. Such a call is tallied, and skipped in the chain. */
  failed?: boolean;
  /** The model made it in the same step as the call before. */
  together?: boolean;
  /** What the assistant wrote in the same message. It informs later routes, and is never stored. */
  said?: string;
  /** What the tool returned. Its start informs later routes, and is never stored. */
  result?: string;
}

type Listing = (work: Native.Work<Native.Shortlist>) => Native.Work<Shortlist>;

const CALL = { failed: flag, together: flag, said: text, result: text };

/**
 * Routes each step of one conversation, and records its calls. Made by `Router.session`.
 *
 * Each method that ends in `Async` does the same as its namesake, off the event loop. Those of one session run
 * in the order that they were called in.
 */
export class Session {
  readonly #inner: Native.Session;
  readonly #listing: Listing;
  readonly #queue = new Queue();

  /** @internal */
  constructor(inner: Native.Session, listing: Listing) {
    this.#inner = inner;
    this.#listing = listing;
  }

  /** Starts a turn with what the user asked. */
  ask(request: string): void {
    now((background) => this.#inner.ask(background, text(request, "request")));
  }

  async askAsync(request: string): Promise<void> {
    await this.#queue.later((background) => this.#inner.ask(background, text(request, "request")));
  }

  /**
   * Takes up a conversation that began elsewhere, as before a restart, in place of what this one held. The calls
   * in it are taken to be in the store already, with the requests before them.
   *
   * @param options.shown The names on the list of its last model call, in order.
   */
  resume(conversation: Transcript, options?: { shown?: Names }): void {
    now(this.#resume(conversation, options));
  }

  async resumeAsync(conversation: Transcript, options?: { shown?: Names }): Promise<void> {
    await this.#queue.later(this.#resume(conversation, options));
  }

  #resume(conversation: Transcript, options: unknown): Native.Work<void> {
    const { shown = [] } = readOptions(options, { shown: names });
    const json = toJson(conversation, LogError);
    return (background) => this.#inner.resume(background, json, shown);
  }

  /** The shortlist for the next step. */
  route(limits?: Limits): Shortlist {
    return now(this.#route(limits));
  }

  async routeAsync(limits?: Limits): Promise<Shortlist> {
    return this.#queue.later(this.#route(limits));
  }

  #route(limits: Limits | undefined): Native.Work<Shortlist> {
    const json = readLimits(limits);
    return this.#listing((background) => this.#inner.route(background, json));
  }

  /**
   * Searches for a model that lacks the tool it needs, with its own words in place of the request.
   *
   * What it finds is on every shortlist for the rest of the turn, and a call to such a tool is recorded as a miss
   * of the shortlist. Under a working set it finds up to five tools, which the next route takes in.
   */
  search(query: string, limits?: Limits): Shortlist {
    return now(this.#search(query, limits));
  }

  async searchAsync(query: string, limits?: Limits): Promise<Shortlist> {
    return this.#queue.later(this.#search(query, limits));
  }

  #search(query: string, limits: Limits | undefined): Native.Work<Shortlist> {
    const json = readLimits(limits);
    return this.#listing((background) => this.#inner.search(background, text(query, "query"), json));
  }

  /**
   * Records a call. The next route knows of it.
   *
   * @throws {StoreError} The call was not stored. This session still goes by it.
   */
  record(tool: string, options?: CallOptions): void {
    now(this.#record(tool, options));
  }

  async recordAsync(tool: string, options?: CallOptions): Promise<void> {
    await this.#queue.later(this.#record(tool, options));
  }

  #record(tool: string, options: unknown): Native.Work<void> {
    const { failed = false, together = false, said, result } = readOptions(options, CALL);
    return (background) => this.#inner.record(background, text(tool, "tool"), failed, together, said, result);
  }

  /** The latest turns and calls. */
  get transcript(): SessionLine {
    return JSON.parse(now(() => this.#inner.transcript()));
  }
}
