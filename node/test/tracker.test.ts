import assert from "node:assert/strict";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CoOccurrenceTracker, LogError } from "toolcue";
import { newFolder, readSessions, stored, TRAIN, warningsOf } from "./support.js";

const DAY = 86_400_000;

test("pairs are counted, scored and kept", async () => {
  const folder = newFolder();
  const tracker = new CoOccurrenceTracker(folder);
  for (const after of ["b", "b", "b"]) tracker.record("a", after);
  await tracker.recordAsync("a", "__proto__");
  const again = await CoOccurrenceTracker.open(folder);
  assert.deepEqual(again.topK("a"), [
    ["b", 0.75],
    ["__proto__", 0.25],
  ]);
  assert.deepEqual(Object.entries(again.export().a!), [
    ["__proto__", 1],
    ["b", 3],
  ]);
  assert.deepEqual(await again.exportAsync(undefined, { minCount: 2 }), { a: { b: 3 } });
  assert.deepEqual([again.path, new CoOccurrenceTracker().path], [folder, undefined]);
});

test("a conversation that has grown adds only its new calls", async () => {
  const tracker = new CoOccurrenceTracker();
  const call = (name: string) => ({ role: "assistant", tool_calls: [{ id: name, function: { name } }] });
  const messages = [{ role: "user", content: "rain? \ud83d \\ud83d" }, call("forecast")];
  assert.equal(tracker.learnMessages(messages, { session: "monday" }).calls, 1);
  const learned = await tracker.learnMessagesAsync([...messages, call("send")], { session: "monday" });
  assert.deepEqual(learned, { sessions: 1, calls: 1, known: 1, amended: 0, pairs: 0 });
  const [turn] = stored(tracker)[0]!.turns;
  assert.deepEqual([turn!.query, turn!.calls], ["rain? \ufffd \\ud83d", ["forecast", "send"]]);
});

test("a message that is left out for its role gives one warning", async () => {
  const messages = [
    { role: "user", content: "rain?" },
    { role: "customer", content: "and snow?" },
  ];
  const warnings = await warningsOf(() => new CoOccurrenceTracker().learn([messages, messages]));
  assert.deepEqual(warnings, [
    'messages with the unknown role "customer" were left out; use user, assistant, tool or system',
  ]);
});

test("an export is learned back whole, and mined for chains", () => {
  const [first, second] = [new CoOccurrenceTracker(), new CoOccurrenceTracker()];
  first.learn(readSessions(TRAIN));
  first.record("x", "y");
  second.learn(stored(first));
  assert.deepEqual(second.export(), first.export());
  assert.match(first.export("mermaid", { tools: ["search_emails", "summarize_text"] }), /search_emails/);
  const { chains } = first.chains({ top: 1 });
  assert.ok(chains.length === 1 && chains[0]!.roundTripsSaved >= chains[0]!.sessions);
});

test("times are Dates, and lengths of time are milliseconds", async () => {
  const at = new Date(Math.floor(Date.now() / 1000) * 1000 - 2 * DAY);
  const old = { session: "old", turns: [{ query: "", calls: ["a", "b"], at: [at, at] }] };
  const score = (windowMs: number) => {
    const windowed = new CoOccurrenceTracker(undefined, { windowMs });
    windowed.learn([old]);
    return windowed.score("a", "b");
  };
  assert.deepEqual([score(DAY), score(3 * DAY)], [0, 1]);

  const tracker = new CoOccurrenceTracker();
  tracker.learn([old]);
  assert.deepEqual((await tracker.statsAsync()).first, at);
  assert.deepEqual(tracker.export(undefined, { since: new Date(Date.now() - DAY) }), {});
  assert.equal(await tracker.renameAsync("b", "c"), 1);
  assert.equal(tracker.forget({ olderThanMs: 3 * DAY }).calls, 0);
  assert.equal(tracker.forget({ session: "old", dryRun: true }).calls, 2);
  assert.equal((await tracker.forgetAsync({ olderThanMs: DAY })).calls, 2);
  assert.deepEqual([tracker.export(), tracker.stats().last], [{}, undefined]);
});

test("damage in a log or a store is passed over with a warning", async () => {
  const folder = newFolder();
  const [log, store] = [join(folder, "log.jsonl"), join(folder, "store")];
  writeFileSync(log, readFileSync(TRAIN));
  appendFileSync(log, '{"turns": 5}\n');
  const tracker = new CoOccurrenceTracker(store);
  assert.equal((await warningsOf(() => tracker.learnLogs(log))).length, 1);
  await assert.rejects(tracker.learnLogsAsync([log], { strict: true }), LogError);
  assert.deepEqual(tracker.verify().damage, []);

  const bytes = readFileSync(join(store, "events.log"));
  bytes.fill(0xff, bytes.length >> 1, (bytes.length >> 1) + 4);
  writeFileSync(join(store, "events.log"), bytes);
  assert.equal((await warningsOf(() => CoOccurrenceTracker.open(store))).length, 1);
  assert.equal((await tracker.verifyAsync()).damage.length, 1);
});
