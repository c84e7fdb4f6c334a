// Checks of arguments. JavaScript callers have no compiler, and JSON would turn a wrong value into none.

import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import { SettingError } from "./errors.js";

/** A file or folder. */
export type Path = string | URL;
/** Names or patterns. A bare string is one name, and not its letters. */
export type Names = string | Iterable<string>;

/** Returns the value in the form that the compiled module takes, or throws. `key` names it in messages. */
export type Check<T> = (value: unknown, key: string) => T;
export type Checks = Record<string, Check<unknown>>;
export type Checked<C extends Checks> = { [K in keyof C]?: ReturnType<C[K]> };

export function wrongType(key: string, expected: string, value: unknown): TypeError {
  const shown = inspect(value, { depth: 0, maxArrayLength: 3, maxStringLength: 40, breakLength: Infinity });
  return new TypeError(`${key} must be ${expected}, not ${shown}`);
}

export function isObject(value: unknown): value is Record<PropertyKey, unknown> {
  return typeof value === "object" && value !== null;
}

export function isIterable(value: unknown): value is Iterable<unknown> {
  return isObject(value) && Symbol.iterator in value;
}

export function isPath(value: unknown): value is Path {
  return typeof value === "string" || value instanceof URL;
}

export function text(value: unknown, key: string): string {
  if (typeof value !== "string") throw wrongType(key, "a string", value);
  return value;
}

export function flag(value: unknown, key: string): boolean {
  if (typeof value !== "boolean") throw wrongType(key, "true or false", value);
  return value;
}

export function finite(value: unknown, key: string): number {
  if (typeof value !== "number") throw wrongType(key, "a number", value);
  if (!Number.isFinite(value)) throw new SettingError(`${key}: ${value} is not a finite number`);
  return value;
}

export function count(value: unknown, key: string): number {
  if (typeof value !== "number") throw wrongType(key, "a whole number", value);
  if (!Number.isSafeInteger(value) || value < 0) {
    throw new SettingError(`${key}: ${value} is out of range; use a whole number from 0 up`);
  }
  return value;
}

export function list<T>(value: unknown, key: string, item: Check<T>): T[] {
  if (!isIterable(value)) throw wrongType(key, "a list", value);
  const itemKey = `an item of ${key}`;
  return Array.from(value, (each) => item(each, itemKey));
}

export function names(value: unknown, key: string): string[] {
  return typeof value === "string" ? [value] : list(value, key, text);
}

export function path(value: unknown, key: string): string {
  if (!isPath(value)) throw wrongType(key, "a path or a file URL", value);
  return typeof value === "string" ? value : fileURLToPath(value);
}

/** Milliseconds, as seconds. */
export function duration(value: unknown, key: string): number {
  const milliseconds = finite(value, key);
  if (milliseconds < 0) throw new SettingError(`${key}: ${milliseconds} is not a length of time`);
  return milliseconds / 1000;
}

/** A `Date`, as a POSIX timestamp. */
export function time(value: unknown, key: string): number {
  if (!(value instanceof Date) || Number.isNaN(value.getTime())) throw wrongType(key, "a valid Date", value);
  return value.getTime() / 1000;
}

/** For a value that is checked where it is used. */
export function anything(value: unknown): unknown {
  return value;
}

/** Checks an object of options. `undefined` and `null` are the same as leaving a key out. */
export function readOptions<C extends Checks>(options: unknown, checks: C, what = "options"): Checked<C> {
  if (options == null) return {};
  if (!isObject(options) || isIterable(options) || options instanceof Promise) {
    throw wrongType(what, "a plain object", options);
  }
  const checked: Record<string, unknown> = {};
  for (const key in options) {
    const check = Object.hasOwn(checks, key) ? checks[key] : undefined;
    if (!check) {
      throw new TypeError(
        `${what}: there is no key "${key}"; the keys are ${Object.keys(checks).join(", ")}`,
      );
    }
    if (options[key] != null) checked[key] = check(options[key], key);
  }
  return checked as Checked<C>;
}
