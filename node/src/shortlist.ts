import { inspect } from "node:util";
import { flag, readOptions, text } from "./checks.js";
import type { JsonObject } from "./json.js";
import { native, now } from "./native.js";
import type * as Native from "./native.js";

/** One tool on a `Shortlist`. */
export interface Hit {
  /** The tool's name in the catalog. */
  readonly name: string;
  /**
   * From 0 to 1. With the weight "auto", the probability that this tool is called next. In a working set, that
   * the rest of the conversation uses it, or 0 on a step that kept the list without weighing it.
   */
  readonly score: number;
  readonly description: string;
  /** Whether a pin put it on the list. */
  readonly pinned: boolean;
  /** Under a budget, the tokens that it takes. */
  readonly tokens: number | undefined;
  /** Set if history is used and the tool keeps failing. */
  readonly warning: string | undefined;
  /** Its definition in the shape of the route's `provider`. */
  readonly definition: JsonObject;
  /** Why it is on the list, in plain words. */
  readonly explanation: string;
}

/** A tool that was left out. */
export interface NearMiss {
  name: string;
  reason: string;
}

interface Details {
  hits: { description: string; pinned: boolean; tokens: number | null; warning: string | null }[];
  truncated: boolean;
  budget: number | null;
  budgetArithmetic: string | null;
  tokens: number | null;
  catalogTokens: number | null;
  nearMisses: NearMiss[];
  added: string[];
  evicted: boolean;
  sendsEverything: boolean;
}

/** A route must stay fast, so whatever is not asked for stays in the compiled module. */
class Source {
  readonly inner: Native.Shortlist;
  #details: Details | undefined;

  constructor(inner: Native.Shortlist) {
    this.inner = inner;
  }

  get details(): Details {
    return (this.#details ??= JSON.parse(now(() => native.shortlistDetails(this.inner))) as Details);
  }
}

class LazyHit implements Hit {
  readonly name: string;
  readonly score: number;
  readonly #source: Source;
  readonly #place: number;

  constructor(name: string, score: number, source: Source, place: number) {
    this.name = name;
    this.score = score;
    this.#source = source;
    this.#place = place;
  }

  get #details() {
    return this.#source.details.hits[this.#place]!;
  }

  get description() {
    return this.#details.description;
  }

  get pinned() {
    return this.#details.pinned;
  }

  get tokens() {
    return this.#details.tokens ?? undefined;
  }

  get warning() {
    return this.#details.warning ?? undefined;
  }

  get definition(): JsonObject {
    return JSON.parse(now(() => native.hitDefinition(this.#source.inner, this.#place)));
  }

  get explanation() {
    return now(() => native.hitExplanation(this.#source.inner, this.#place));
  }
}

/**
 * The tools for one step: pins first and then the best first. A working set is in the order to
 * send it in. Iterating gives its `hits`.
 */
export class Shortlist implements Iterable<Hit> {
  readonly #source: Source;
  #hits: Hit[] | undefined;

  /** @internal */
  constructor(inner: Native.Shortlist) {
    this.#source = new Source(inner);
  }

  /** The names of the hits. */
  get names(): string[] {
    return JSON.parse(native.shortlistNames(this.#source.inner));
  }

  get hits(): readonly Hit[] {
    if (!this.#hits) {
      const hits: [name: string, score: number][] = JSON.parse(native.shortlistHits(this.#source.inner));
      this.#hits = hits.map((hit, place) => new LazyHit(hit[0], hit[1], this.#source, place));
    }
    return this.#hits;
  }

  get length(): number {
    return this.hits.length;
  }

  /** Whether it lists the tool of this name. */
  has(name: string): boolean {
    return this.hits.some((hit) => hit.name === name);
  }

  [Symbol.iterator](): Iterator<Hit> {
    return this.hits[Symbol.iterator]();
  }

  /** What to send the model: each hit's definition in the shape of the route's `provider`. */
  get definitions(): JsonObject[] {
    return JSON.parse(now(() => native.shortlistDefinitions(this.#source.inner)));
  }

  /** "good", "weak" if the catalog may well lack the right tool, or "none" if only pins are listed. */
  get verdict(): "good" | "weak" | "none" {
    return now(() => native.shortlistVerdict(this.#source.inner));
  }

  /** Whether the request was too long, and its middle was cut. */
  get truncated(): boolean {
    return this.#source.details.truncated;
  }

  /** The token budget, if there is one. */
  get budget(): number | undefined {
    return this.#source.details.budget ?? undefined;
  }

  /** How a budget that fits the task came to that figure. */
  get budgetArithmetic(): string | undefined {
    return this.#source.details.budgetArithmetic ?? undefined;
  }

  /** Under a budget, the tokens that the hits take. */
  get tokens(): number | undefined {
    return this.#source.details.tokens ?? undefined;
  }

  /** Under a budget, the tokens that all allowed tools would take. */
  get catalogTokens(): number | undefined {
    return this.#source.details.catalogTokens ?? undefined;
  }

  /** Under a budget, a floor or `distinct`, the best few tools that were left out. */
  get nearMisses(): readonly NearMiss[] {
    return this.#source.details.nearMisses;
  }

  /** Why this tool is not listed: the filter or limit that cut it, or its score and the one that it needed. */
  whyNot(name: string): string | undefined {
    return now(() => native.shortlistWhyNot(this.#source.inner, text(name, "name"))) ?? undefined;
  }

  /** The hits that the previous working set lacked. For any other list, all of them. */
  get added(): Hit[] {
    const added = new Set(this.#source.details.added);
    return this.hits.filter((hit) => added.has(hit.name));
  }

  /** Whether a tool of the previous working set has gone or moved. */
  get evicted(): boolean {
    return this.#source.details.evicted;
  }

  /** Whether a working set holds every allowed tool, since the catalog is too small to be worth routing. */
  get sendsEverything(): boolean {
    return this.#source.details.sendsEverything;
  }

  /**
   * The request's `tools` for a conversation that starts with this list, and `reveal`s more later: the hits as
   * they are, then every other allowed tool with `defer_loading`. The route's `provider` must be "anthropic" or
   * "openai-responses".
   */
  deferredTools(): JsonObject[] {
    return JSON.parse(now(() => native.shortlistDeferredTools(this.#source.inner)));
  }

  /**
   * The item that reveals the added tools after `deferredTools` hid them.
   *
   * @param callId The id of the model's call to your search tool. Without one, OpenAI Responses gets an
   * `additional_tools` item, and Anthropic, under a working set only, a `system` message.
   */
  reveal(callId?: string): JsonObject {
    const id = callId == null ? undefined : text(callId, "callId");
    return JSON.parse(now(() => native.shortlistReveal(this.#source.inner, id)));
  }

  /** The reply that `toolcue route --json` prints. With `explain`, each tool has the parts of its score. */
  toObject(options?: { explain?: boolean }): JsonObject {
    const { explain = false } = readOptions(options, { explain: flag });
    return JSON.parse(now(() => native.shortlistReply(this.#source.inner, explain)));
  }

  toJSON(): JsonObject {
    return this.toObject();
  }
}

// As a method, it would make the package's types need Node's.
Object.defineProperty(Shortlist.prototype, inspect.custom, {
  value(this: Shortlist) {
    return `Shortlist ${inspect(this.names)}`;
  },
});
