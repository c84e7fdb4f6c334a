// JavaScript's values as the JSON that the compiled module reads, and back.

import { isIterable, isObject } from "./checks.js";
import { camelCase, type ToolcueError } from "./errors.js";

/** A JSON object, such as a tool's definition. */
// oxlint-disable-next-line typescript/no-explicit-any -- so that it can be passed to any provider's client
export type JsonObject = Record<string, any>;

/** The compiled module reads no deeper. A cycle ends here too. */
const MAX_DEPTH = 128;

/** `Failure` is the error for a value that is no data. */
export function toJson(value: unknown, Failure: typeof ToolcueError): string {
  return stringify(toPlain(value, Failure));
}

/** The same as arrays and plain objects. */
export function toPlain(value: unknown, Failure: typeof ToolcueError): unknown {
  if (!isObject(value))
    throw new Failure(`not usable as JSON: found ${typeof value} where data was expected`);
  if (value instanceof Promise) throw new Failure("not usable as JSON: found a promise; await it first");
  try {
    return plain(value, 0);
  } catch (cause) {
    throw new Failure(`not usable as JSON: ${(cause as Error).message}`, { cause });
  }
}

/** Text from a model or a user may hold lone surrogates, which UTF-8 lacks. `JSON.stringify` escapes only those. */
export function stringify(value: unknown): string {
  const json = JSON.stringify(value);
  if (!json.includes("\\ud")) return json;
  return json.replaceAll(/\\\\|\\ud[89a-f][\da-f]{2}/g, (match) => (match === "\\\\" ? match : "\ufffd"));
}

function plain(value: unknown, depth: number): unknown {
  if (typeof value === "bigint") return String(value);
  if (!isObject(value)) return value;
  if (depth === MAX_DEPTH) throw new Error(`it has a cycle, or is nested more than ${MAX_DEPTH} deep`);
  // An image or a file in a message, which routing does not read.
  if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) return null;
  const inner = (item: unknown) => plain(item, depth + 1);
  if (value instanceof Map) return inner(Object.fromEntries(value));
  if (typeof value.toJSON === "function") return inner(value.toJSON());
  if (isIterable(value as unknown)) return Array.from(value as unknown as Iterable<unknown>, inner);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inner(item)]));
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
