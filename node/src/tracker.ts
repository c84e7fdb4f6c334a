import { count, duration, flag, isPath, list, names, path, readOptions, text, time } from "./checks.js";
import type { Names, Path } from "./checks.js";
import { SettingError, warn } from "./errors.js";
import type { Chains, Counts, Forgotten, Learned, Stats, Transcript, Verification } from "./history.js";
import { logJson, parseResult } from "./json.js";
import { later, mapped, native, now } from "./native.js";
import type * as Native from "./native.js";

export interface TrackerOptions {
  /** How much of each request to store. By default "redacted". */
  requests?: "redacted" | "off" | "full";
  /** Wait for the disk on every write, so that it survives a loss of power. */
  fsync?: boolean;
  /** How long a write waits for other writers. By default 30 seconds. */
  lockTimeoutMs?: number;
  /** Score only what happened this recently. */
  windowMs?: number;
  /** Halve the weight of an event each time that this passes. */
  halfLifeMs?: number;
}

/** The formats of `toolcue export`. */
export type Format = "counts" | "sessions" | "chainweaver" | "csv" | "dfg" | "dot" | "mermaid";

/** Which history to export or mine. */
export interface Filter {
  /** Only calls at or after this time. */
  since?: Date;
  /** Only calls before this time. */
  until?: Date;
  /** Only tools that match one of these patterns. */
  tools?: Names;
  /** Only what was seen this often. Not for "sessions", "chainweaver" or "csv". */
  minCount?: number;
}

/** Name exactly one of the first four. If the store syncs, the next sync removes the same on every host. */
export interface ForgetOptions {
  /** Every session of this name. */
  session?: string;
  /** Every call of this tool. */
  tool?: string;
  /** Everything from before this time. */
  before?: Date;
  /** Everything older than this. */
  olderThanMs?: number;
  /** Only count. */
  dryRun?: boolean;
}

/** The folder that history is kept in, or a tracker. */
export type Store = Path | CoOccurrenceTracker;

const TRACKER = {
  requests: text,
  fsync: flag,
  lockTimeoutMs: duration,
  windowMs: duration,
  halfLifeMs: duration,
};
const FILTER = { since: time, until: time, tools: names, minCount: count };
const FORGET = { session: text, tool: text, before: time, olderThanMs: duration, dryRun: flag };

/**
 * Records tool calls and tells which tool follows which. Threads and processes may share a folder, with Python
 * and the command too. Each method that ends in `Async` does the same as its namesake, off the event loop.
 */
export class CoOccurrenceTracker {
  #inner: Native.Tracker;

  /**
   * Damaged bytes in the store are passed over, with a `ToolcueWarning`.
   *
   * @param store The folder, which the first write creates. By default history is kept in memory.
   */
  constructor(store?: Path, options?: TrackerOptions) {
    this.#inner = now(open(store, options));
  }

  /** The constructor, off the event loop. */
  static async open(store?: Path, options?: TrackerOptions): Promise<CoOccurrenceTracker> {
    return CoOccurrenceTracker.wrapping(await later(open(store, options)));
  }

  /** @internal */
  static wrapping(inner: Native.Tracker): CoOccurrenceTracker {
    const tracker = new CoOccurrenceTracker();
    tracker.#inner = inner;
    return tracker;
  }

  /** @internal */
  get inner(): Native.Tracker {
    return this.#inner;
  }

  /** The store's folder, or `undefined` in memory. */
  get path(): string | undefined {
    return this.#inner.path() ?? undefined;
  }

  /** Records that `after` followed `before`, outside any session. */
  record(before: string, after: string): void {
    now(this.#record(before, after));
  }

  async recordAsync(before: string, after: string): Promise<void> {
    await later(this.#record(before, after));
  }

  #record(before: string, after: string): Native.Work<void> {
    return (background) => this.#inner.record(background, text(before, "before"), text(after, "after"));
  }

  /** The share of `before`'s successors that were `after`, from 0 to 1. */
  score(before: string, after: string): number {
    return now(() => this.#inner.score(text(before, "before"), text(after, "after")));
  }

  /** The `k` tools that most often followed `before`, with their scores. Ties go by name. */
  topK(before: string, k = 5): [name: string, score: number][] {
    return JSON.parse(now(() => this.#inner.topK(text(before, "before"), count(k, "k"))));
  }

  /**
   * Adds sessions such as `{ session: "id", turns: [{ query: "text", calls: ["a", "b"] }] }`. A list of messages
   * stands for a session without an id, which is new every time. One with an id adds only what the store lacks.
   */
  learn(sessions: Iterable<Transcript>): Learned {
    return now(this.#learn(sessions));
  }

  async learnAsync(sessions: Iterable<Transcript>): Promise<Learned> {
    return later(this.#learn(sessions));
  }

  /**
   * Learns one conversation from its OpenAI, Anthropic, AI SDK or LangChain messages. Under the same `session`
   * id, a conversation that has grown adds only its new calls.
   */
  learnMessages(messages: readonly unknown[], options?: { session?: string }): Learned {
    return now(this.#learn([messages], options));
  }

  async learnMessagesAsync(messages: readonly unknown[], options?: { session?: string }): Promise<Learned> {
    return later(this.#learn([messages], options));
  }

  #learn(sessions: Iterable<Transcript>, options?: { session?: string }): Native.Work<Learned> {
    const { session } = readOptions(options, { session: text });
    const items = list(sessions, "sessions", (each): [string, string | undefined] => [
      logJson(each),
      session,
    ]);
    return learning((background) => this.#inner.learn(background, items));
  }

  /**
   * Learns from files and folders of agent logs, as `toolcue learn` does. Damaged lines are skipped with a
   * `ToolcueWarning`, or with `strict` throw `LogError`.
   */
  learnLogs(paths: Path | Iterable<Path>, options?: { strict?: boolean }): Learned {
    return now(this.#learnLogs(paths, options));
  }

  async learnLogsAsync(paths: Path | Iterable<Path>, options?: { strict?: boolean }): Promise<Learned> {
    return later(this.#learnLogs(paths, options));
  }

  #learnLogs(paths: Path | Iterable<Path>, options: unknown): Native.Work<Learned> {
    const files = list(isPath(paths) ? [paths] : paths, "paths", path);
    const { strict = false } = readOptions(options, { strict: flag });
    return learning((background) => this.#inner.learnLogs(background, files, strict));
  }

  /** The raw counts: `export().a.b` is how often b followed a. With a format, what `toolcue export` writes. */
  export(format?: undefined, filter?: Filter): Counts;
  export(format: Format, filter?: Filter): string;
  export(format?: Format, filter?: Filter): Counts | string {
    return now(this.#export(format, filter));
  }

  exportAsync(format?: undefined, filter?: Filter): Promise<Counts>;
  exportAsync(format: Format, filter?: Filter): Promise<string>;
  async exportAsync(format?: Format, filter?: Filter): Promise<Counts | string> {
    return later(this.#export(format, filter));
  }

  #export(format: Format | undefined, filter: Filter | undefined): Native.Work<Counts | string> {
    const picked = readOptions(filter, FILTER, "filter");
    if (
      picked.minCount !== undefined &&
      (format === "sessions" || format === "chainweaver" || format === "csv")
    ) {
      throw new SettingError(`minCount is for counts, dfg, dot and mermaid; ${format} lists every call`);
    }
    return mapped(
      (background) => this.#inner.export(background, text(format ?? "counts", "format"), picked),
      (exported) => (format == null ? JSON.parse(exported) : exported),
    );
  }

  /** The `top` frequent chains, loops and failing tools: by default 20 of each, that were seen twice. */
  chains(filter?: Filter & { top?: number }): Chains {
    return now(this.#chains(filter));
  }

  async chainsAsync(filter?: Filter & { top?: number }): Promise<Chains> {
    return later(this.#chains(filter));
  }

  #chains(filter: unknown): Native.Work<Chains> {
    const { top = 20, ...picked } = readOptions(filter, { ...FILTER, top: count }, "filter");
    return result((background) => this.#inner.chains(background, picked, top));
  }

  /** How many sessions, calls and bytes the store has, and the times of its first and last event. */
  stats(): Stats {
    return now(this.#stats());
  }

  async statsAsync(): Promise<Stats> {
    return later(this.#stats());
  }

  #stats(): Native.Work<Stats> {
    type Timestamps = Omit<Stats, "first" | "last"> & Record<"first" | "last", number | null>;
    const work = result<Timestamps>((background) => this.#inner.stats(background));
    return mapped(work, (stats) => ({ ...stats, first: date(stats.first), last: date(stats.last) }));
  }

  /** Checks every byte of the store against its checksums. */
  verify(): Verification {
    return now(result((background) => this.#inner.verify(background)));
  }

  async verifyAsync(): Promise<Verification> {
    return later(result((background) => this.#inner.verify(background)));
  }

  /** Moves a tool's history to another name, and returns how many events that is. */
  rename(from: string, to: string): number {
    return now(this.#rename(from, to));
  }

  async renameAsync(from: string, to: string): Promise<number> {
    return later(this.#rename(from, to));
  }

  #rename(from: string, to: string): Native.Work<number> {
    return result((background) => this.#inner.rename(background, text(from, "from"), text(to, "to")));
  }

  /** Removes history for good, and counts what went. */
  forget(options: ForgetOptions): Forgotten {
    return now(this.#forget(options));
  }

  async forgetAsync(options: ForgetOptions): Promise<Forgotten> {
    return later(this.#forget(options));
  }

  #forget(options: ForgetOptions): Native.Work<Forgotten> {
    const { olderThanMs: olderThan, ...others } = readOptions(options, FORGET);
    return result((background) => this.#inner.forget(background, { ...others, olderThan }));
  }
}

function open(store: Path | undefined, options: TrackerOptions | undefined): Native.Work<Native.Tracker> {
  const folder = store == null ? undefined : path(store, "store");
  const {
    lockTimeoutMs: lockTimeout,
    windowMs: window,
    halfLifeMs: halfLife,
    ...others
  } = readOptions(options, TRACKER);
  return mapped(
    (background) => native.openTracker(background, folder, { ...others, lockTimeout, window, halfLife }),
    (tracker) => {
      warn(tracker.damage().map((damage) => `${folder}: ${damage}`));
      return tracker;
    },
  );
}

function result<T>(work: Native.Work<string>): Native.Work<T> {
  return mapped(work, parseResult<T>);
}

/** Warns of what was left out. */
function learning(work: Native.Work<string>): Native.Work<Learned> {
  return mapped(result<[Learned, string[]]>(work), ([learned, leftOut]) => {
    warn(leftOut);
    return learned;
  });
}

function date(timestamp: number | null): Date | undefined {
  return timestamp === null ? undefined : new Date(timestamp * 1000);
}
