// JavaScript's values as the JSON that the compiled module reads, and back.

import { randomUUID } from "node:crypto";
import { isIterable, isObject } from "./checks.js";
import { camelCase, CatalogError, LogError, type ToolcueError } from "./errors.js";

/** A JSON object, such as a tool's definition. */
// oxlint-disable-next-line typescript/no-explicit-any -- so that it can be passed to any provider's client
export type JsonObject = Record<string, any>;

/** The compiled module reads little deeper. */
const MAX_DEPTH = 120;
/** Messages and their parts lie this near the top, and one object may well stand for several of them. */
const FRAME_DEPTH = 4;

/** Gives what crosses in place of a value. It gets each that is no object, and each object that JSON cannot hold. */
type Swap = (value: unknown, key: string) => unknown;

/** Tools as JSON. */
export function catalogJson(tools: unknown): string {
  return stringify(
    plain(data(tools, CatalogError), (value, key) => {
      if (!isObject(value) || isBinary(value)) return readable(value, key);
      throw new CatalogError(`not usable as JSON: it has a cycle, or is nested more than ${MAX_DEPTH} deep`);
    }),
  );
}

/** A conversation as arrays and plain objects, without what JSON cannot hold. Routing reads none of that. */
export function plainLog(conversation: unknown): unknown {
  return plain(data(conversation, LogError), readable);
}

export function logJson(conversation: unknown): string {
  return stringify(plainLog(conversation));
}

/** What `JSON.stringify` gives, and where that throws, as much as can be written. */
export function jsonText(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "null";
  } catch {
    return JSON.stringify(plain(value, readable));
  }
}

/** For data that the compiled module gives back. What would not come back the same stays here, behind a stand-in. */
export class RoundTrip {
  readonly #held = new Map<unknown, unknown>();

  send(value: unknown): string {
    return stringify(plain(data(value, LogError), this.#swap));
  }

  receive<T>(value: T): T {
    if (this.#held.size === 0) return value;
    if (!isObject(value)) return (this.#held.has(value) ? this.#held.get(value) : value) as T;
    if (Array.isArray(value)) return value.map((item) => this.receive(item)) as T;
    return Object.fromEntries(Object.entries(value).map((entry) => this.receive(entry))) as T;
  }

  readonly #swap: Swap = (value, key) => {
    let standIn: string;
    if (typeof value === "string") {
      standIn = (key === "arguments" && this.#arguments(value)) || value.toWellFormed();
      if (standIn === value) return value;
      // Text is read, so its stand-in is as much like it as can be.
      while ((this.#held.get(standIn) ?? value) !== value) standIn += " ";
    } else if (isObject(value) || typeof value === "bigint" || isInexact(value)) {
      standIn = randomUUID();
    } else {
      return value;
    }
    this.#held.set(standIn, value);
    return standIn;
  };

  /** Providers give a call's arguments as the text of their JSON, which the compiled module reads too. */
  #arguments(json: string): string | undefined {
    let isChanged = false;
    const parsed = plain(parseObject(json), (value, key) => {
      const swapped = this.#swap(value, key);
      isChanged ||= swapped !== value;
      return swapped;
    });
    return isChanged ? JSON.stringify(parsed) : undefined;
  }
}

/** `undefined` for text that is not the JSON of an object. */
export function parseObject(json: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(json);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Text from a model or a user may hold lone surrogates, which UTF-8 lacks. `JSON.stringify` escapes only those. */
export function stringify(value: unknown): string {
  const json = JSON.stringify(value);
  if (!json.includes("\\ud")) return json;
  return json.replaceAll(/\\\\|\\ud[89a-f][\da-f]{2}/g, (match) => (match === "\\\\" ? match : "\ufffd"));
}

function data(value: unknown, Failure: typeof ToolcueError): unknown {
  if (!isObject(value))
    throw new Failure(`not usable as JSON: found ${typeof value} where data was expected`);
  if (value instanceof Promise) throw new Failure("not usable as JSON: found a promise; await it first");
  return isIterable(value) && !(value instanceof Map) ? Array.from(value) : value;
}

const readable: Swap = (value) =>
  isObject(value) ? null : typeof value === "bigint" ? String(value) : value;

function isInexact(value: unknown): boolean {
  return typeof value === "number" && !Number.isSafeInteger(value);
}

function isBinary(value: object): boolean {
  return ArrayBuffer.isView(value) || value instanceof ArrayBuffer;
}

function plain(root: unknown, swap: Swap): unknown {
  // The objects that the walk is inside of, and those that lead to a cycle, whose paths may be countless.
  const avoided = new Set<object>();
  let cuts = 0;
  const walk = (value: unknown, key: string, depth: number): unknown => {
    if (!isObject(value) || isBinary(value)) return swap(value, key);
    const isCut = depth === MAX_DEPTH || (depth > FRAME_DEPTH && avoided.has(value));
    const content = isCut ? undefined : contentOf(value);
    if (!content) {
      cuts++;
      return swap(value, key);
    }
    const cutsBefore = cuts;
    avoided.add(value);
    const inner = (item: unknown, name = "") => walk(item, name, depth + 1);
    const result =
      "json" in content
        ? inner(content.json, key)
        : "items" in content
          ? content.items.map((item) => inner(item))
          : Object.fromEntries(content.entries.map(([name, item]) => [swap(name, ""), inner(item, name)]));
    if (cuts === cutsBefore) avoided.delete(value);
    return result;
  };
  return walk(root, "", 0);
}

type Content = { json: unknown } | { items: unknown[] } | { entries: [string, unknown][] };

/** `undefined` if a getter or `toJSON` throws. */
function contentOf(value: Record<PropertyKey, unknown>): Content | undefined {
  try {
    if (typeof value.toJSON === "function") return { json: value.toJSON() };
    if (Array.isArray(value) || value instanceof Set) return { items: [...value] };
    return { entries: Object.entries(value instanceof Map ? Object.fromEntries(value) : value) };
  } catch {
    return undefined;
  }
}

/** Reads a result of the library's own, whose keys are fixed, with those keys in camel case. */
export function parseResult<T>(json: string): T {
  return JSON.parse(json, (_, value: unknown) =>
    isObject(value) && !Array.isArray(value) ? camelKeys(value) : value,
  );
}

export function camelKeys(object: object): object {
  return Object.fromEntries(Object.entries(object).map(([key, item]) => [camelCase(key), item]));
}
