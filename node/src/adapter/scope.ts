// What one run may use. A look-up that has failed opens nothing.

import { names, path, readOptions } from "../checks.js";
import type { Checked, Checks } from "../checks.js";
import { warnOnce } from "../errors.js";
import { CoOccurrenceTracker } from "../tracker.js";

export interface CheckedScope {
  /** `null` if it is not known. Such a run has no history, and nothing of it is kept. */
  store?: string | CoOccurrenceTracker | null;
  allow?: string[];
  deny?: string[];
}

const SCOPE = {
  store: (value: unknown, key: string) => (value instanceof CoOccurrenceTracker ? value : path(value, key)),
  allow: names,
  deny: names,
};

/**
 * Reads a scope and the `others` among its keys. Unlike any other option, a scope, its `store` or its `allow` that
 * is given as `null` or `undefined` is not the same as one that is left out.
 *
 * @param given The arguments that the scope is the first of.
 */
export function readScope<C extends Checks>(given: unknown[], others: C): [CheckedScope, Checked<C>] {
  const options = given.length === 0 ? {} : (given[0] ?? { store: null, allow: null });
  const checked = readOptions(options, { ...SCOPE, ...others });
  const { store, allow, deny } = checked as Checked<typeof SCOPE>;
  const scope: CheckedScope = { store, allow, deny };
  if (!allow && "allow" in (options as object)) {
    warnOnce("toolcue allows no tool in a run whose scope or allow is null or undefined");
    scope.allow = [];
  }
  if (store === undefined && "store" in (options as object)) scope.store = null;
  return [scope, checked as Checked<C>];
}
