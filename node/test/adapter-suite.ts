// What every adapter does, in its real framework.

import assert from "node:assert/strict";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { context, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import { CoOccurrenceTracker, SettingError, type StepReport, StoreError } from "toolcue";
import { BROKEN, type Call, DEFINITIONS, GUARDED, RARE, READ_ONLY, type Rig } from "./rig.js";
import { newFolder, storedTurns, warningsOf } from "./support.js";

const REQUEST = "search my emails";
const SEARCH: Call = ["search_tools", { query: "polish the island rotor" }];

context.setGlobalContextManager(new AsyncLocalStorageContextManager());

function history(store: string | CoOccurrenceTracker) {
  const tracker = typeof store === "string" ? new CoOccurrenceTracker(store) : store;
  return storedTurns(tracker).map((turn) => [turn.query, turn.calls]);
}

export function adapterSuite(rig: Rig): void {
  for (const stream of [false, true]) {
    const how = stream ? "streaming" : "not streaming";

    test(`the list is kept, a miss recovers, and calls are recorded with their outcomes: ${how}`, async () => {
      const steps: StepReport[] = [];
      const agent = rig.agent({ workingSet: "list", onStep: (step) => steps.push(step) });
      const script: Call[][] = [
        [["search_emails"], [BROKEN]],
        [SEARCH],
        [[RARE]],
        [["search_emails", { serial: 5 }]],
      ];
      const { shown, ran, answers, text } = await agent.run(REQUEST, script, { stream });

      assert.deepEqual(text, stream ? ["do", "ne"] : ["done"]);
      assert.deepEqual(ran.toSorted(), [RARE, BROKEN, "search_emails"]);
      assert.match(answers[1]!, /no such mailbox/);
      assert.ok(shown[0]!.length <= 128 && !shown[0]!.includes(RARE) && shown[2]!.includes(RARE));
      assert.deepEqual(shown, [shown[0], shown[0], shown[2], shown[2], shown[2]]);
      assert.deepEqual(
        shown,
        steps.map((step) => ["search_tools", ...step.tools]),
      );
      assert.deepEqual(
        steps.map((step) => step.reason),
        ["first", "kept", "search", "kept", "kept"],
      );
      assert.deepEqual([steps[2]!.searches, steps[3]!.missed], [["polish the island rotor"], [RARE]]);
      assert.ok(steps[0]!.tokens > 0 && steps[0]!.tokens < steps[0]!.catalogTokens);

      const [turn, ...others] = storedTurns(agent.router.tracker);
      assert.deepEqual([turn!.query, turn!.steps, turn!.ranks![2], others], [REQUEST, [0, 0, 1, 2], 0, []]);
      assert.deepEqual(
        turn!.failed!.map((place) => turn!.calls![place]),
        [BROKEN, "search_emails"],
      );
    });

    test(`a restart keeps the list, in order, and stores no request twice: ${how}`, async () => {
      const [store, run, steps] = [newFolder(), { chat: `restart ${how}`, stream }, [] as StepReport[]];
      const restarted = () =>
        rig.agent({ workingSet: "list", store, pins: GUARDED, onStep: (step) => steps.push(step) });
      const paused = await restarted().run(REQUEST, [[SEARCH], [[RARE]], [[GUARDED]]], run);
      const approved = await restarted().run(undefined, [], run);
      assert.notDeepEqual(paused.shown[2], paused.shown[0]);
      assert.deepEqual([paused.ran, approved.ran, approved.shown], [[RARE], [GUARDED], [paused.shown[2]]]);

      // A new request may change the list, but starts from that one.
      await restarted().run("polish it again", [[[RARE]]], run);
      const { number, tools, added, removed } = steps[4]!;
      const before = [...tools.filter((name) => !added.includes(name)), ...removed];
      assert.deepEqual([number, before.toSorted()], [5, steps[3]!.tools.toSorted()]);
      assert.deepEqual(history(store), [
        [REQUEST, [RARE]],
        ["", [GUARDED]],
        ["polish it again", [RARE]],
      ]);
    });
  }

  test("two tenants stay apart, in their tools and their history", async () => {
    const agent = rig.agent();
    const mail = { store: newFolder(), allow: ["*_email*"] };
    const plant = { store: new CoOccurrenceTracker(), deny: "*email*" };
    const script: Call[][] = [
      [SEARCH, ["search_tools", { query: "email" }]],
      [[RARE], ["send_email"]],
    ];
    const [first, second] = await Promise.all([
      agent.run("for the mail room", script, { scope: mail }),
      agent.run("for the plant", script, { scope: plant }),
    ]);
    assert.deepEqual([first.ran, second.ran], [["send_email"], [RARE]]);
    assert.ok(first.shown.flat().every((name) => /^(search_tools|call_tool)$|_email/.test(name)));
    assert.doesNotMatch([second.shown, second.answers.slice(0, 2)].join(), /_email/);
    assert.deepEqual(history(mail.store), [["for the mail room", ["send_email"]]]);
    assert.deepEqual(history(plant.store), [["for the plant", [RARE]]]);
    assert.deepEqual(history(agent.router.tracker), []);
  });

  test("a failed look-up opens no tool, and leaves nothing in the shared history", async () => {
    const agent = rig.agent({ pins: READ_ONLY });
    for (const missing of [null, undefined]) {
      const closed = await agent.run(REQUEST, [[SEARCH], [[READ_ONLY]]], { scope: { allow: missing } });
      assert.deepEqual([closed.ran, closed.shown.flat().includes(READ_ONLY)], [[], false]);
      const storeless = await agent.run(REQUEST, [[SEARCH], [[RARE]]], { scope: { store: missing } });
      assert.deepEqual(storeless.ran, [RARE]);
      assert.match(storeless.answers[0]!, new RegExp(RARE));
    }
    assert.deepEqual(history(agent.router.tracker), []);
  });

  test("a subagent is denied what its parent's run or adapter is", async () => {
    const [pins, deny] = [["send_email", READ_ONLY], "send_*"];
    const script: Call[][] = [[["send_email"], [READ_ONLY]]];
    const ran: string[][] = [];
    const run = async () => ran.push((await rig.agent({ pins }).run("inner", script)).ran);
    const tools = [{ name: "delegate", description: "Asks", run }];
    await rig.agent({}, { tools }).run("outer", [[["delegate"]]], { scope: { deny } });
    await rig.agent({ deny }, { tools }).run("outer", [[["delegate"]]]);
    assert.deepEqual(ran, [[READ_ONLY], [READ_ONLY]]);
  });

  test("requests are kept out of every store that the adapter is told to keep them out of", async () => {
    const store = newFolder();
    await rig.agent({ requests: "off" }).run(REQUEST, [[[READ_ONLY]]], { scope: { store } });
    assert.deepEqual(history(store), [["", [READ_ONLY]]]);
    assert.throws(() => rig.agent({ requests: "some" as "off" }), SettingError);
  });

  test("a store that exists and cannot be read is an error at the start", () => {
    const store = newFolder();
    new CoOccurrenceTracker(store).record("a", "b");
    // Permissions would not stop a superuser.
    for (const file of readdirSync(store).map((name) => join(store, name))) {
      rmSync(file, { recursive: true });
      mkdirSync(file);
    }
    assert.throws(() => rig.agent({ store }), StoreError);
  });

  test("a filtered tool does not run, and no answer names one", async () => {
    const agent = rig.agent({ readOnly: true });
    const { shown, ran, answers } = await agent.run("delete it", [
      [["delete_file"]],
      [["delete_files"]],
      [[READ_ONLY]],
    ]);
    assert.deepEqual([shown[0], ran], [["search_tools", "call_tool", READ_ONLY], [READ_ONLY]]);
    assert.match(answers[0]!, /The tool 'delete_file' is not available, and was not run\.$/);
    assert.doesNotMatch(answers[1]!, /delete_file\b/);
    assert.deepEqual(history(agent.router.tracker), [["delete it", [READ_ONLY]]]);
  });

  test("an allowed tool that the model names unseen is not lost", async () => {
    const { shown, ran, answers } = await rig.agent().run(REQUEST, [[[RARE]], [[RARE]]]);
    assert.ok(!shown[0]!.includes(RARE));
    assert.deepEqual(ran, rig.runsUnlisted ? [RARE, RARE] : [RARE]);
    assert.match(answers[0]!, rig.runsUnlisted ? /worked/ : /Call it again/);
  });

  test("an approved call does not run if it is denied by then, in this process or another", async () => {
    const agent = rig.agent({ pins: GUARDED });
    for (const [chat, later] of [
      ["same", agent],
      ["other", rig.agent()],
    ] as const) {
      await agent.run(REQUEST, [[[GUARDED]]], { chat });
      const denied = await later.run(undefined, [], { chat, scope: { deny: GUARDED } });
      assert.deepEqual(denied.ran, []);
      assert.match(denied.answers.at(-1)!, /is not available, and was not run/);
    }
  });

  test("a tool that the run requires is shown, and without a working set a step has the best k", async () => {
    const agent = rig.agent({ workingSet: false, k: 2, searchTool: "find" });
    const { shown } = await agent.run(REQUEST, [[[RARE]]], { toolChoice: RARE });
    assert.deepEqual(
      [shown[0]!.length, shown[0]!.slice(0, 2), shown[0]![3]],
      [4, ["find", "search_emails"], RARE],
    );
  });

  test("shadow mode shows every tool and reports the list, and narrow: false only records", async () => {
    const all = DEFINITIONS.map((tool) => tool.name).filter((name) => name !== "delete_file");
    for (const mode of [{ shadow: true }, { narrow: false }]) {
      const steps: StepReport[] = [];
      const agent = rig.agent({ ...mode, deny: "delete_file", onStep: (step) => steps.push(step) });
      const { shown, ran } = await agent.run(REQUEST, [[[RARE], ["delete_file"]]]);
      assert.deepEqual([shown, ran], [[all, all], [RARE]]);
      assert.deepEqual(history(agent.router.tracker), [[REQUEST, [RARE]]]);
      assert.deepEqual(
        steps.map((step) => [step.shadow, step.missed]),
        mode.shadow
          ? [
              [true, []],
              [true, [RARE]],
            ]
          : [],
      );
    }
  });

  test("the current span gets the step's attributes", async () => {
    const exporter = new InMemorySpanExporter();
    const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
    const span = provider.getTracer("test").startSpan("run");
    const { shown } = await context.with(trace.setSpan(context.active(), span), () =>
      rig.agent().run(REQUEST, []),
    );
    span.end();
    await provider.forceFlush();
    const { attributes } = exporter.getFinishedSpans()[0]!;
    assert.deepEqual(
      [attributes["toolcue.reason"], attributes["toolcue.tools"]],
      ["first", shown[0]!.length - 2],
    );
  });

  test("a broken store or callback gives a warning each, and the run goes on", async () => {
    const file = join(newFolder(), "file");
    const warnings = await warningsOf(async () => {
      const agent = rig.agent({ store: join(file, "shared"), onStep: () => Promise.reject(new Error(file)) });
      writeFileSync(file, "");
      const { ran } = await agent.run(REQUEST, [[["search_emails"]]], { scope: {} });
      assert.deepEqual(ran, ["search_emails"]);
    });
    assert.equal(warnings.length, 3);
    for (const cause of [/without a history/, /without storing calls/, /onStep failed/])
      assert.match(warnings.join(), cause);
  });

  test("bad options are refused", async () => {
    assert.throws(() => rig.agent({ searchTool: "two words" }), SettingError);
    assert.throws(() => rig.agent({ unrouted: 2 }), SettingError);
    assert.throws(() => rig.agent({ denny: "a" } as object), TypeError);
    await assert.rejects(async () => rig.agent({ searchTool: "send_email" }).run(REQUEST, []), /send_email/);
  });
}
