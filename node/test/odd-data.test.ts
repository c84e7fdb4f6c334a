// Data that JSON or UTF-8 cannot hold never ends a run, and reaches the application as it was.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as ai from "ai";
import { createAgent, tool } from "langchain";
import { Adapter, type JsonObject } from "toolcue";
import { Toolcue } from "toolcue/ai";
import { toolcueMiddleware } from "toolcue/langchain";
import { z } from "zod";
import { scriptedModel } from "./ai-rig.js";
import { scripted, ScriptedModel } from "./langchain-rig.js";
import type { Script } from "./rig.js";
import { storedTurns } from "./support.js";

const HALF = "half of \ud83d";
const MODES = [{}, { shadow: true }, { narrow: false }];

let deep: unknown = [];
for (let depth = 0; depth < 300; depth++) deep = [deep];
const web: JsonObject[] = Array.from({ length: 30 }, () => ({}));
for (const node of web) node.links = [...web];

const ARGUMENTS = { [HALF]: HALF, other: "half of \ud83e", huge: 1e300, third: 1 / 3, deep };
const RESULT = { ...ARGUMENTS, big: 10n ** 30n, web };

test("the AI SDK's run goes on, and a tool gets its arguments", async () => {
  for (const [mode, script] of [
    ...MODES.map((each) => [each, [[["echo", ARGUMENTS]], [[""]]]]),
    [{}, [[["call_tool", { name: "echo", arguments: ARGUMENTS }]]]],
  ] as [object, Script][]) {
    const got: unknown[] = [];
    const echo = ai.tool({
      description: HALF,
      inputSchema: ai.jsonSchema({ type: "object" }),
      execute: (input) => got.push(input),
      toModelOutput: () => ({ type: "json", value: { ...ARGUMENTS, big: RESULT.big } as never }),
    });
    const model = scriptedModel(script);
    const { text } = await new Toolcue(mode).wrap(ai.generateText)({
      model,
      tools: { echo },
      prompt: HALF,
      stopWhen: ai.stepCountIs(5),
    });
    assert.deepEqual([text, got], ["done", [ARGUMENTS]]);
  }
});

test("a count of tokens that is no count is passed over", async () => {
  const model = scriptedModel([]) as JsonObject;
  const usage = { inputTokens: { total: 1e30 }, outputTokens: { total: Number.NaN } };
  const doGenerate = async (request: object) => ({ ...(await model.doGenerate(request)), usage });
  const tools = { echo: ai.tool({ inputSchema: z.object({}) }) };
  const settings = { model: { ...model, doGenerate } as never, tools, prompt: "echo" };
  assert.equal((await new Toolcue().wrap(ai.generateText)(settings)).text, "done");
});

test("LangChain's run goes on, and a tool gets its arguments", async () => {
  for (const [mode, script] of [
    ...MODES.map((each) => [each, [[["echo", ARGUMENTS]], [[""]]]]),
    [{}, [[["call_tool", { name: "echo", arguments: ARGUMENTS }]]]],
  ] as [object, Script][]) {
    const got: unknown[] = [];
    const echo = tool((input) => [got.push(input) && HALF, RESULT], {
      name: "echo",
      description: HALF,
      schema: z.looseObject({}),
      responseFormat: "content_and_artifact",
    });
    const middleware = [toolcueMiddleware(mode)];
    const agent = createAgent({ model: new ScriptedModel(), tools: [echo], middleware });
    await scripted(script, () => agent.invoke({ messages: HALF }));
    assert.deepEqual(got, [ARGUMENTS]);
  }
});

test("a provider's request and reply come back as they were", async () => {
  for (const mode of MODES) {
    const session = new Adapter([{ name: "echo", description: HALF }], mode).conversation();
    const use = { type: "tool_use", id: "1", name: "echo", input: { ...ARGUMENTS, big: RESULT.big } };
    const messages = [
      { role: "user", content: HALF },
      { role: "assistant", content: [use] },
      { role: "user", content: [{ type: "tool_result", tool_use_id: "1", content: HALF }] },
    ];
    const { body } = await session.request("messages", { model: "claude-sonnet-5-5", messages });
    assert.deepEqual(body.messages.slice(0, 3), messages);
    assert.deepEqual((await session.reply({ content: [use] }))[0]!.arguments, use.input);

    await session.request("chat", { model: "gpt-5.5", messages: messages.slice(0, 1) });
    const json = JSON.stringify(ARGUMENTS).replace("1e+300", "1e400");
    const made = { type: "function", id: "2", function: { name: "echo", arguments: json } };
    const [call] = await session.reply({ choices: [{ message: { tool_calls: [made] } }] });
    assert.deepEqual([call!.answer, call!.arguments], [undefined, JSON.parse(json)]);
  }
});

test("a step reads messages whatever their results hold", async () => {
  for (const mode of MODES) {
    const adapter = new Adapter([{ name: "echo" }], mode);
    const part = { toolCallId: "1", toolName: "echo" };
    const messages = [
      { role: "user", content: HALF },
      { role: "assistant", content: [{ ...part, type: "tool-call", input: RESULT }] },
      { role: "tool", content: [{ ...part, type: "tool-result", output: { type: "json", value: RESULT } }] },
    ];
    assert.deepEqual(await adapter.conversation().step(messages, { record: true }), ["echo"]);
    assert.deepEqual(storedTurns(adapter.router.tracker)[0]!.calls, ["echo"]);
  }
});
