// What the binding adds to a top-10 route. The same requests are routed by a loop in Rust and by a loop in
// JavaScript, in turns, and the median of the differences is printed.

import { setImmediate } from "node:timers/promises";
import { CoOccurrenceTracker, Router } from "toolcue";
import { readSessions, TOOLS, TRAIN } from "../test/support.js";
import { median } from "./median.js";

const ROUNDS = Number(process.env.ROUNDS ?? 200);
const LIMITS = { k: 10 };

/** The router in the compiled module, which is no part of the package's types. */
interface Inside {
  inner: { secondsPerRoute(requests: string[], limits: string): number };
}

async function measure(router: Router, requests: string[]) {
  const full = requests.filter((request) => router.route(request, LIMITS).length === LIMITS.k);
  const forms: Record<string, (request: string) => unknown> = {
    route: (request) => router.route(request, LIMITS),
    "route, names": (request) => router.route(request, LIMITS).names,
    "route, each hit's name and score": (request) => router.route(request, LIMITS).hits,
  };
  for (const [label, route] of Object.entries(forms)) {
    const [inRust, added]: [number[], number[]] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      const rust = (router as unknown as Inside).inner.secondsPerRoute(full, JSON.stringify(LIMITS)) * 1e6;
      const start = performance.now();
      full.forEach(route);
      // Node frees shortlists between turns of the event loop, which is part of their cost.
      await setImmediate();
      inRust.push(rust);
      added.push(((performance.now() - start) * 1000) / full.length - rust);
    }
    const figures = `Rust ${median(inRust).toFixed(1).padStart(6)} µs, binding +${median(added).toFixed(1)} µs`;
    console.log(`weight ${String(router.coOccurrenceWeight).padEnd(5)} ${label.padEnd(33)} ${figures}`);
  }
}

const sessions = readSessions(TRAIN);
const requests = sessions.flatMap((session) => session.turns.map((turn) => turn.query ?? ""));
const store = new CoOccurrenceTracker();
store.learn(sessions);
await measure(new Router(TOOLS), requests);
await measure(new Router(TOOLS, { store, coOccurrenceWeight: "auto" }), requests);
