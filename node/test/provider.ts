// The project's mock provider, which refuses what the real ones refuse. See tests/provider.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { join } from "node:path";
import type { JsonObject } from "toolcue";
import { PYTHON, ROOT } from "./support.js";

export interface Request {
  body: JsonObject;
  offered: string[];
  edit: string | null;
  refusal: string | null;
  usage: { fresh: number; cached: number; written: number };
  calls: { name: string }[];
}

type Step = string | object;

const server = spawn(PYTHON, ["-B", "-m", "provider"], {
  cwd: join(ROOT, "tests"),
  stdio: ["pipe", "pipe", "inherit"],
});
const url = String((await once(server.stdout, "data"))[0]).trim();
// It ends when this process closes its input, so it must not keep this process alive.
for (const handle of [server, server.stdin as Socket, server.stdout as Socket]) handle.unref();

async function control(action: string, body = {}): Promise<Request[]> {
  const response = await fetch(`${url}/control/${action}`, { method: "POST", body: JSON.stringify(body) });
  return ((await response.json()) as JsonObject).requests;
}

/** A step in which the model finds its own way to this tool. */
export function call(name: string, input = {}): { calls: object[] } {
  return { calls: [{ name, arguments: input }] };
}

export const provider = {
  url,
  /** Forgets every request and the cache. */
  async start(steps: Step[]) {
    await control("reset");
    await control("script", { steps });
  },
  /** Starts another conversation, for the requests in which the user says `when`. */
  script: (steps: Step[], when = "") => control("script", { steps, when }),
  requests: () => control("notes"),
  /** The requests, of which none may have been refused or have changed the one before it. */
  async appended() {
    const requests = await control("notes");
    assert.deepEqual(
      requests.flatMap(({ edit, refusal }) => refusal ?? edit ?? []),
      [],
    );
    return requests;
  },
};
