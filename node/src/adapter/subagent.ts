// Tells an agent that runs inside another's tool call from its parent, and what it inherits.

import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import type { CheckedScope } from "./scope.js";

/** The run whose tool is running. */
export interface Parent {
  /** Tells its adapter from others. */
  adapter: object;
  store: CheckedScope["store"];
  /** Its own, its adapter's and its parent's. */
  deny: string[];
}

/** Runs the work of one call of a tool. */
export type Inside = <T>(work: () => T) => T;

const current = new AsyncLocalStorage<{ name: string; parent: Parent }>();

/** An agent that the tool starts has a name of its own. */
export function insideTool(tool: string, parent: Parent): Inside {
  const name = `${tool}:${randomUUID().slice(0, 8)}`;
  return (work) => current.run({ name, parent }, work);
}

export function subagent(): { name: string; parent: Parent } | undefined {
  return current.getStore();
}
