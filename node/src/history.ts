// The shapes of history, and of what is reported about it.

/** One request and the calls made for it. Exports have more keys. */
export interface Turn {
  query?: string;
  calls?: readonly string[];
  /** The step of each call. Calls with equal numbers were made together. */
  steps?: readonly number[];
  /** The places in `calls` of those that failed. */
  failed?: readonly number[];
  /** Each call's place on its shortlist, counted from 1, or 0 for a miss. */
  ranks?: readonly (number | null)[];
  [key: string]: unknown;
}

/** A session, as a line of `toolcue export --format sessions` has it. */
export interface SessionLine {
  session?: string;
  turns: readonly Turn[];
  [key: string]: unknown;
}

/** A conversation: a session, or a list of OpenAI, Anthropic, Gemini, AI SDK or LangChain messages. */
export type Transcript = SessionLine | readonly unknown[];

/** `counts.a.b` is how often b followed a. */
export type Counts = Record<string, Record<string, number>>;

export interface Learned {
  /** How many were read. */
  sessions: number;
  /** How many were new. */
  calls: number;
  /** The calls that the store had. */
  known: number;
  /** How many of those turned out to be failures. */
  amended: number;
  /** The new pairs outside any session. */
  pairs: number;
}

export interface Stats {
  sessions: number;
  turns: number;
  /** Failed ones included. */
  calls: number;
  failed: number;
  pairs: number;
  tools: number;
  /** Events of which only the ids remain. */
  forgotten: number;
  /** The length of the log. */
  bytes: number;
  /** How much of it is the text of requests. */
  requestBytes: number;
  first: Date | undefined;
  last: Date | undefined;
}

export interface Verification {
  /** Records that are whole. */
  records: number;
  /** Those among them that a later release wrote. */
  unknownRecords: number;
  /** Empty in a sound store. */
  damage: { offset: number; length: number }[];
  /** The start of a last record that was never acknowledged, which is no damage. */
  incompleteBytes: number;
}

export interface Forgotten {
  sessions: number;
  turns: number;
  calls: number;
  pairs: number;
  damagedBytes: number;
}

interface Sequence {
  tools: string[];
  /** The step of each tool, counted from 0. Equal numbers were called together. */
  steps: number[];
  count: number;
  sessions: number;
}

/** What `toolcue chains` finds. */
export interface Chains {
  sessions: number;
  calls: number;
  chains: (Sequence & { determinism: number; successRate: number; roundTripsSaved: number })[];
  loops: (Sequence & { laps: number; longest: number })[];
  failures: {
    tool: string;
    calls: number;
    failures: number;
    retried: number;
    recovered: number;
    stopped: number;
    next: [tool: string, count: number][];
  }[];
}

export interface AuditRow {
  name: string;
  tokens: number;
  calls: number;
  sessionShare: number;
  failureRate: number;
  /** How it should be loaded, once there are 20 sessions. */
  tier: "core" | "extended" | "on_demand" | "deferred" | "never_used" | null;
  /** What hurts routing to a tool, in plain words. */
  flags: string[];
}

/** What `toolcue audit` finds. */
export interface Audit {
  sessions: number;
  /** The calls to tools that are neither in the catalog nor built in. */
  callsNotInCatalog: number;
  catalogTokens: number;
  /** The tokens saved on every step by loading only the core tools up front. */
  tokensSaved: number | null;
  tools: AuditRow[];
  servers: AuditRow[];
}
