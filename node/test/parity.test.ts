// Node, Python and the command on one store.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { type Limits, Router, type Weight } from "toolcue";
import { command, jsonLines, manyTools, newFolder, python, readSessions, TEST, TRAIN } from "./support.js";

const folder = newFolder();
const [tools, store] = [join(folder, "tools.json"), join(folder, "store")];
writeFileSync(tools, JSON.stringify(manyTools()));

// Each of the three writes a part of the history.
command(["learn", "--store", store, TRAIN]);
const session = new Router(tools, { store }).session("from-node");
session.ask("see to the island plant");
session.record("polish_island_rotor");
session.record("drain_island_pump");
python(
  "import sys, toolcue; toolcue.CoOccurrenceTracker(sys.argv[1]).record('drain_island_pump', 'send_email')",
  [store],
);

test("each reads what the others wrote", () => {
  const counts = new Router(tools, { store }).tracker.export();
  assert.deepEqual(
    [counts.polish_island_rotor, counts.drain_island_pump],
    [{ drain_island_pump: 1 }, { send_email: 1 }],
  );
  assert.ok(counts.search_emails!.summarize_text! > 1);
  const source =
    "import json, sys, toolcue; print(json.dumps(toolcue.CoOccurrenceTracker(sys.argv[1]).export()))";
  assert.deepEqual(JSON.parse(python(source, [store])), counts);
  assert.deepEqual(JSON.parse(command(["export", "--store", store, "--format", "counts"])), counts);
});

const ROUTE = `
import json, sys, toolcue
tools, store, weight, limits = sys.argv[1:]
router = toolcue.Router(tools, store=store, co_occurrence_weight=weight)
for line in sys.stdin:
    print(json.dumps(router.route(json.loads(line), **json.loads(limits)).to_dict()))
`;

const CASES: [Weight, Limits, python: object, flags: string][] = [
  [0, { k: 10 }, { k: 10 }, "-k 10"],
  [0.4, { budget: 400, deny: "send_*" }, { budget: 400, deny: "send_*" }, "--budget 400 --deny send_*"],
  ["auto", { k: 10 }, { k: 10 }, "-k 10"],
  ["auto", { workingSet: "list" }, { working_set: "list" }, "--working-set list"],
];

for (const [weight, limits, keywords, flags] of CASES) {
  test(`all give the same tools and scores: weight ${weight}, ${flags}`, () => {
    const lines = readSessions(TEST).map(({ turns }) => ({
      turns: [{ query: turns[0]!.query, calls: turns[0]!.calls!.slice(0, -1) }],
    }));
    const input = lines.map((line) => `${JSON.stringify(line)}\n`).join("");
    const router = new Router(tools, { store, coOccurrenceWeight: weight });
    const replies = lines.map((line) => router.route(line, limits).toObject());
    assert.ok(new Set(replies.map((reply) => JSON.stringify(reply.tools))).size > lines.length / 2);

    const args = [tools, store, String(weight), JSON.stringify(keywords)];
    assert.deepEqual(jsonLines(python(ROUTE, args, input)), replies);
    const route = ["route", "--batch", "--tools", tools, "--store", store, "--weight", String(weight)];
    assert.deepEqual(jsonLines(command([...route, ...flags.split(" ")], input)), replies);
  });
}
