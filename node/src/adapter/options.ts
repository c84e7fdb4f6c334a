// The options that every adapter takes.

import type { Names } from "../checks.js";
import type { Limits } from "../limits.js";
import type { RouterOptions } from "../router.js";
import type { Store, TrackerOptions } from "../tracker.js";

/** Those of `Router`, the `Limits` of each step, and these. `coOccurrenceWeight` is "auto" by default. */
export interface AdapterOptions extends RouterOptions, Omit<Limits, "workingSet"> {
  /**
   * By default "inline", which only appends to the conversation. "list" rewrites the request's tools when that
   * pays. With `false`, or with `k` or `budget` alone, each step gets a fresh list. On a model that binds its
   * thinking to the prompt, all of these only append.
   */
  workingSet?: "list" | "inline" | false;
  /** With `false`, show every allowed tool and only record. */
  narrow?: boolean;
  /** Show every allowed tool, and report and record the list that would have been shown. */
  shadow?: boolean;
  /** The share of conversations, from 0 to 1, that get every tool, so that the saving can be measured. */
  unrouted?: number;
  /** Another name for `search_tools`, with which the model finds more tools. */
  searchTool?: string;
  /** How much of each request is stored, in every store. By default "redacted". */
  requests?: TrackerOptions["requests"];
  /** How many tenants' histories are held in memory, within about 2 GiB. By default 10,000. */
  maxStores?: number;
  /** Called before each model call. If it throws, the run goes on with a warning. */
  onStep?: (step: StepReport) => unknown;
}

/**
 * What one run may use. The adapter's own filters hold as well. A scope that is given as `null` or `undefined`
 * is a look-up that failed: the run has no tools and no history.
 */
export interface Scope {
  /** Where its history is, in place of the adapter's store. Given as `null` or `undefined`, it has none. */
  store?: Store | null;
  /** Patterns of the only tools that it may use. Given as `null` or `undefined`, it may use none. */
  allow?: Names | null;
  /** Patterns of tools that it and its subagents may not use. */
  deny?: Names | null;
}

/** What the router chose for one model call. */
export interface StepReport {
  /** The name that the conversation is recorded under. */
  conversation: string | null;
  /** The model call's number in the conversation, from 1. */
  number: number;
  /** The list, in order. In shadow mode, the one that would have been shown. */
  tools: string[];
  /** The tools that the previous list lacked. */
  added: string[];
  /** The tools of the previous list that this one lacks. */
  removed: string[];
  /**
   * Why the list is as it is: it is the "first"; it was "kept"; the allowed "tools" changed; it takes in what a
   * "search" found; the user made a new "request"; or the latest "calls" changed the ranking.
   */
  reason: "first" | "kept" | "tools" | "search" | "request" | "calls";
  /** The tokens of the list. */
  tokens: number;
  /** The tokens of all the tools that the run may use. */
  catalogTokens: number;
  /** The words of each search since the previous model call. */
  searches: string[];
  /** The tools called since then that the model had to search for, or named without seeing them. */
  missed: string[];
  /** Whether the model was shown every allowed tool instead. */
  shadow: boolean;
}
