// The options that say what a shortlist may hold.

import { count, finite, flag, isObject, list, names, readOptions, text, wrongType } from "./checks.js";
import type { Check, Names } from "./checks.js";
import { stringify } from "./json.js";

/** The shape of tool definitions. */
export type Provider = "mcp" | "openai" | "openai-responses" | "anthropic" | "gemini";

/**
 * A `budget` that is worked out for each step: a base by complexity, then raises that compound.
 * The keys are those of `[task_budget]` in toolcue.toml, which gives the ones left out.
 */
export interface TaskBudget {
  complexity?: number;
  base?: readonly [number, number, number];
  newPercent?: number;
  rarePercent?: number;
  rareBelow?: number;
  likeness?: number;
  retryPercent?: number;
  laterTurnPercent?: number;
  hasCallsPercent?: number;
  floorEasing?: number;
}

/**
 * The model of a bill that a working set minimises. The unit is one input token at the plain price.
 * The keys are those of `[prices]` in toolcue.toml, which gives the ones left out.
 */
export interface Prices {
  /** What a token costs that is read from the prompt cache. By default the model's price. */
  cached?: number;
  /** What any other token costs, with its writing to the cache. By default the model's price. */
  fresh?: number;
  /** The tokens of the system text. */
  systemTokens?: number;
  /** The tokens by which one step's calls and results grow a conversation. */
  stepTokens?: number;
  /** What a search for a missing tool is worth avoiding beyond its bill. */
  miss?: number;
}

/**
 * The options of every call that routes. A pattern is a name with or without its server, with `*` and `?`
 * as wildcards, or `server:NAME`, or `tag:NAME`.
 */
export interface Limits {
  /**
   * List what the rest of the conversation is likely to use, and change that list only when it pays.
   * "list" is for the request's `tools`, and "inline" adds later tools inside the conversation. It needs no `k`.
   */
  workingSet?: "list" | "inline";
  /** What a working set takes tokens and misses to cost. */
  prices?: Prices;
  /** The most tools, pins aside. By default 5, or as many as fit the budget. */
  k?: number;
  /** The most tokens, pins included: a number, "auto" to fit the task, or a `TaskBudget`. */
  budget?: number | "auto" | TaskBudget;
  /** Patterns of tools that are always listed, first. */
  pins?: Names;
  /** Patterns of the only tools that may be listed. An empty list allows nothing. */
  allow?: Names;
  /** Patterns of tools that are never listed or named. Letter case and separators do not count. */
  deny?: Names;
  /** Allow only tools that are marked read-only. */
  readOnly?: boolean;
  /** For each pattern, the share of the budget, from 0 to 1, set aside for its tools. */
  shares?: Record<string, number>;
  /** The shape that definitions are counted and given in. By default "mcp". */
  provider?: Provider;
  /** Count and give only each tool's name and first sentence. */
  brief?: boolean;
  /** Leave out a tool whose words are nearly those of a better one. */
  distinct?: boolean;
  /** Leave out tools that score below this share of the best score. */
  floor?: number;
  /** Start from this profile of the router's `settings`. `pins`, `deny` and `shares` add to it. */
  profile?: string;
}

type ChecksOf<T> = Record<keyof T, Check<unknown>>;

const PRICES: ChecksOf<Prices> = {
  cached: finite,
  fresh: finite,
  systemTokens: count,
  stepTokens: count,
  miss: finite,
};

const TASK_BUDGET: ChecksOf<TaskBudget> = {
  complexity: count,
  base: (value, key) => list(value, key, count),
  newPercent: count,
  rarePercent: count,
  rareBelow: count,
  likeness: finite,
  retryPercent: count,
  laterTurnPercent: count,
  hasCallsPercent: count,
  floorEasing: finite,
};

export const LIMITS: ChecksOf<Limits> = {
  workingSet: text,
  prices: (value, key) => snakeKeys(readOptions(value, PRICES, key)),
  k: count,
  budget,
  pins: names,
  allow: names,
  deny: names,
  readOnly: flag,
  shares,
  provider: text,
  brief: flag,
  distinct: flag,
  floor: finite,
  profile: text,
};

const SNAKE_CASE = new Map(
  Object.keys({ ...LIMITS, ...PRICES, ...TASK_BUDGET }).map((key) => [
    key,
    key.replaceAll(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
  ]),
);

function budget(value: unknown, key: string): unknown {
  if (typeof value === "string") return value;
  return isObject(value) ? snakeKeys(readOptions(value, TASK_BUDGET, key)) : count(value, key);
}

function shares(value: unknown, key: string): Record<string, number> {
  if (!isObject(value) || Symbol.iterator in value) {
    throw wrongType(key, "an object of patterns and shares", value);
  }
  return Object.fromEntries(Object.entries(value).map(([pattern, share]) => [pattern, finite(share, key)]));
}

/** The limits among `checked`, under their keys in toolcue.toml. */
function snakeKeys(checked: Record<string, unknown>): Record<string, unknown> {
  const renamed: Record<string, unknown> = {};
  for (const key in checked) {
    const snakeKey = SNAKE_CASE.get(key);
    if (snakeKey) renamed[snakeKey] = checked[key];
  }
  return renamed;
}

/** The limits among options that have been through `readOptions`, for the compiled module. */
export function limitsAmong(checked: Record<string, unknown>): string {
  return stringify(snakeKeys(checked));
}

export function readLimits(limits: Limits | undefined): string {
  return limitsAmong(readOptions(limits, LIMITS, "limits"));
}
