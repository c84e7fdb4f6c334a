// Tells an agent that runs inside another's tool call from its parent.

import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";

const current = new AsyncLocalStorage<string>();

/** Gives a function that runs the work of one call of `tool`. An agent that it starts has a name of its own. */
export function insideTool(tool: string): <T>(work: () => T) => T {
  const name = `${tool}:${randomUUID().slice(0, 8)}`;
  return (work) => current.run(name, work);
}

export function subagentName(): string | undefined {
  return current.getStore();
}
