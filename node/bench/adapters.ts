// What each adapter adds to a step, with 600 tools and a model that answers at once. Runs with and without
// toolcue take turns, and the medians are printed. With "--ai6", it measures version 6 of the AI SDK instead.

import type { BaseMessage } from "@langchain/core/messages";
import type { Script } from "../test/rig.js";
import { manyTools, newFolder } from "../test/support.js";
import { useAi6 } from "../test/use-ai6.js";
import { median } from "./median.js";

const ROUNDS = Number(process.env.ROUNDS ?? 100);
const USERS = 20;
const REQUEST = "search my emails and send a summary";
const SCRIPT: Script = ["search_emails", "search_emails", "send_email", "send_email"].map((name) => [[name]]);
const STEPS = SCRIPT.length + 1;

const definitions = manyTools(600);
const schema = { type: "object" as const, properties: { serial: { type: "string" as const } } };
/** Each user lacks other tools of the plant's. */
const subsets = Array.from({ length: USERS }, (_, user) => {
  const plant = definitions.filter(({ description }) => description.includes("plant log"));
  const lacking = new Set(plant.filter((_tool, place) => place % USERS === user));
  return definitions.filter((tool) => !lacking.has(tool)).map(({ name }) => name);
});

type Run = (allow: string[]) => Promise<unknown>;

async function measure(framework: string, runs: Record<"bare" | "one list" | "a subset each", Run>) {
  const times = new Map(Object.keys(runs).map((label) => [label, [] as number[]]));
  // The first round of each user is not counted, since it indexes and fits.
  for (let round = -USERS; round < ROUNDS; round++) {
    for (const [label, run] of Object.entries(runs)) {
      const start = performance.now();
      await run(subsets.at(round % USERS)!);
      if (round >= 0) times.get(label)!.push((performance.now() - start) / STEPS);
    }
  }
  const bare = median(times.get("bare")!);
  const figures = [...times].map(([label, each]) => {
    return `${label} ${median(each).toFixed(2)} ms (${(median(each) / bare).toFixed(2)}x)`;
  });
  console.log(`${framework.padEnd(12)} ${figures.join(", ")}`);
}

async function aiSdk() {
  const [ai, { Toolcue }, rig] = await Promise.all([
    import("ai"),
    import("toolcue/ai"),
    import("../test/ai-rig.js"),
  ]);
  const inputSchema = ai.jsonSchema(schema);
  const tools = Object.fromEntries(
    definitions.map(({ name, description }) => [
      name,
      ai.tool({ description, inputSchema, execute: () => "ok" }),
    ]),
  );
  const settings = () => ({
    model: rig.scriptedModel(SCRIPT),
    tools,
    prompt: REQUEST,
    stopWhen: ai.stepCountIs(STEPS),
  });
  const [shared, each] = [new Toolcue({ store: newFolder() }), new Toolcue({ store: newFolder() })];
  await measure(`AI SDK ${rig.VERSION}`, {
    bare: () => ai.generateText(settings()),
    "one list": () => shared.wrap(ai.generateText)(settings()),
    "a subset each": (allow) => each.wrap(ai.generateText, { allow })(settings()),
  });
}

async function langChain() {
  const [{ createAgent, tool }, { toolcueMiddleware }, { scripted, ScriptedModel }] = await Promise.all([
    import("langchain"),
    import("toolcue/langchain"),
    import("../test/langchain-rig.js"),
  ]);
  const tools = definitions.map(({ name, description }) => tool(() => "ok", { name, description, schema }));
  const agent = (...middleware: ReturnType<typeof toolcueMiddleware>[]): Run => {
    const { graph } = createAgent({ model: new ScriptedModel(), tools, middleware });
    const messages = [{ role: "user", content: REQUEST }] as unknown as BaseMessage[];
    return (allow) => scripted(SCRIPT, () => graph.invoke({ messages }, { context: { allow } }));
  };
  await measure("LangChain", {
    bare: agent(),
    "one list": agent(toolcueMiddleware({ store: newFolder() })),
    "a subset each": agent(toolcueMiddleware({ store: newFolder(), allow: (context) => context.allow })),
  });
}

if (process.argv.includes("--ai6")) {
  useAi6();
  await aiSdk();
} else {
  await aiSdk();
  await langChain();
}
