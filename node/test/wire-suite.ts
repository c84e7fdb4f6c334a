// What every adapter sends, through the providers' real packages to the mock provider.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { AdapterOptions, Api, StepReport } from "toolcue";
import { call, provider } from "./provider.js";
import { DEFINITIONS, GUARDED, RARE, type Rig, type RunOptions, type TestTool } from "./rig.js";
import { command, newFolder } from "./support.js";

const REQUEST = "search my emails";
const [LISTED, CHANGED, OTHER, JOINED] = ["search_emails", "send_email", "drain_desert_gasket", "tune_harp"];
const BINDING = "claude-sonnet-5-5";

/** The first and the last take added tools in a form of their own. */
const MODELS: [Api, string][] = [
  ["messages", BINDING],
  ["messages", "claude-sonnet-5"],
  ["chat", "gpt-5.5"],
  ["responses", "gpt-5.5"],
];

let chats = 0;

/** One conversation. Each of its runs is made by a new agent, as after a restart. */
function conversation(
  rig: Rig,
  [api, name]: [Api, string],
  always: AdapterOptions = {},
  how: RunOptions = {},
) {
  const [chat, model] = [`wire-${chats++}`, { api, name, url: provider.url }];
  return (request: string | undefined, { tools, ...run }: RunOptions & { tools?: TestTool[] } = {}) => {
    return rig.agent(always, { model, tools }).run(request, [], { chat, ...how, ...run });
  };
}

export function wireSuite(rig: Rig, streams: RunOptions["stream"][] = [false, true]): void {
  for (const model of MODELS) {
    for (const stream of streams) {
      const how = `${model.join(" ")}, stream ${stream}`;

      test(`a conversation only appends, whatever becomes of its tools: ${how}`, async () => {
        const pins = [LISTED, CHANGED];
        const run = conversation(rig, model, { pins: "s*_email*" }, { stream });
        const both = { text: "Both.", calls: [...call(RARE, { serial: "7" }).calls, ...call(LISTED).calls] };
        const refused = { calls: [...call(RARE).calls, ...call(LISTED).calls] };
        await provider.start([
          both,
          call(GUARDED),
          "One.",
          call(JOINED),
          call(CHANGED),
          "Two.",
          refused,
          call(OTHER),
        ]);

        const tools = DEFINITIONS.map((tool) => ({ ...tool, strict: tool.name === LISTED || undefined }));
        const paused = await run(REQUEST, { tools });
        assert.deepEqual(paused.ran.toSorted(), [RARE, LISTED]);
        assert.deepEqual(new Set(paused.seen), new Set(["search_tools", RARE, LISTED, GUARDED]));
        assert.deepEqual((await run(undefined, { tools })).ran, [GUARDED]);

        const changed = [
          ...tools.map((tool) =>
            tool.name === CHANGED ? { ...tool, description: "Sends by pigeon" } : tool,
          ),
          { name: JOINED, description: "Tunes a harp" },
        ];
        assert.deepEqual((await run("go on", { tools: changed })).ran, [JOINED, CHANGED]);
        const fewer = changed.filter((tool) => tool.name !== LISTED);
        assert.deepEqual((await run("and again", { tools: fewer, scope: { deny: RARE } })).ran, [OTHER]);

        const requests = await provider.appended();
        assert.ok(
          pins.every((name) => requests[0]!.offered.includes(name)) && requests[0]!.offered.length < 128,
        );
        assert.match(
          JSON.stringify(requests.at(-1)!.body),
          /Sends by pigeon.*is not available, and was not run/,
        );
        assert.doesNotMatch(JSON.stringify(requests.at(-1)!.body), /"toolcue":/);
        assert.ok(requests.slice(1).every(({ usage }) => usage.cached > 0 || usage.written === 0));
        if (model[1] === BINDING) assert.ok(requests.at(-1)!.offered.includes(OTHER));

        await provider.script([call(OTHER), call(RARE)]);
        assert.deepEqual((await run("a summary", { compact: true })).ran, [OTHER, RARE]);
        await provider.appended();
      });
    }

    test(`a subagent has its own prompt and reports, and usage is stored: ${model.join(" ")}`, async () => {
      const [steps, store] = [[] as StepReport[], newFolder()];
      const options = { store, onStep: (step: StepReport) => steps.push(step) };
      const inner = conversation(rig, model, options, { name: "shared" });
      const tools = [
        ...DEFINITIONS,
        { name: "delegate", description: "Asks", run: () => inner("the inner task") },
      ];
      await provider.start([call("delegate"), call(RARE)]);
      await provider.script([call(OTHER)], "the inner task");
      assert.deepEqual(
        (await conversation(rig, model, options, { name: "shared", stream: true })(REQUEST, { tools })).ran,
        ["delegate", RARE],
      );

      const requests = await provider.appended();
      const numbers = new Map<string | null, number[]>();
      for (const { conversation: name, number } of steps)
        numbers.set(name, [...(numbers.get(name) ?? []), number]);
      assert.equal(numbers.size, 2);
      for (const each of numbers.values())
        assert.deepEqual(
          each,
          each.map((_, place) => place + 1),
        );
      const { routed } = JSON.parse(command(["store", "live", "--store", store, "--json"]));
      const total = (key: "fresh" | "cached" | "written") =>
        requests.reduce((sum, { usage }) => sum + usage[key], 0);
      assert.deepEqual(
        [routed.tasks, routed.fresh_tokens, routed.cached_tokens, routed.written_tokens],
        [2, total("fresh"), total("cached"), total("written")],
      );
    });
  }

  for (const options of [{ workingSet: "list" }, { k: 5 }, { workingSet: false }, { unrouted: 1 }] as const) {
    test(`a model that binds its thinking is only appended to: ${JSON.stringify(options)}`, async () => {
      const run = conversation(rig, MODELS[0]!, options);
      await provider.start([call(RARE), call(LISTED), "One.", call(OTHER)]);
      assert.deepEqual([(await run(REQUEST)).ran, (await run("drain it")).ran], [[RARE, LISTED], [OTHER]]);
      const [first] = await provider.appended();
      assert.equal(first!.offered.length > DEFINITIONS.length, "unrouted" in options);
    });
  }

  for (const marks of [
    undefined,
    ["1h"],
    ["1h", "5m", "5m"],
    ["5m", "5m", "5m", "5m"],
  ] as RunOptions["marks"][]) {
    test(`the cache is marked beside the user's own marks: ${marks ?? "none"}`, async () => {
      await provider.start([call(RARE)]);
      await conversation(rig, MODELS[0]!)(REQUEST, { marks });
      await provider.script([]);
      await conversation(rig, MODELS[0]!)("book a meeting", { marks });
      const requests = await provider.appended();
      for (const { body } of requests) {
        assert.equal(
          JSON.stringify(body).match(/cache_control/g)!.length,
          Math.min((marks?.length ?? 0) + 2, 4),
        );
      }
      assert.ok(requests.slice(1).every(({ usage }) => usage.cached > 0));
    });
  }
}
