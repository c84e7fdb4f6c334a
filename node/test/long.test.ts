// A step reads only the end of a long conversation, and loses nothing by that.

import assert from "node:assert/strict";
import { test } from "node:test";
import { AIMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { Adapter } from "toolcue";
import { DEFINITIONS } from "./rig.js";
import { storedTurns } from "./support.js";

const REQUEST = "search my emails";

function stepOf(id: string, calls = 1): object[] {
  const ids = Array.from({ length: calls }, (_, place) => `${id}-${place}`);
  const made = ids.map((each) => ({ id: each, function: { name: "search_emails" } }));
  return [
    { role: "assistant", tool_calls: made },
    ...ids.map((each) => ({ role: "tool", tool_call_id: each, content: "none" })),
  ];
}

test("old results are not read, and the system text and a request far back still count", async () => {
  let reads = 0;
  const old = Object.defineProperty({ role: "tool" }, "content", { enumerable: true, get: () => reads++ });
  const opening = [
    { role: "system", content: "You look after the island's rotors." },
    { role: "user", content: REQUEST },
  ];
  const steps = Array.from({ length: 1000 }, (_, place) => stepOf(String(place))).flat();
  const list = (messages: object[]) => new Adapter(DEFINITIONS, { k: 8 }).conversation().step(messages);
  assert.deepEqual(await list([...opening, old, ...steps]), await list([...opening, ...steps.slice(-256)]));
  assert.equal(reads, 0);
});

test("each request and call of a long conversation is recorded once", async () => {
  const adapter = new Adapter(DEFINITIONS.slice(0, 20));
  const [session, messages, sizes] = [adapter.conversation(), [] as object[], [150, 2, 2]];
  for (const size of sizes) {
    messages.push({ role: "user", content: REQUEST });
    await session.step(messages, { record: true });
    for (let step = 0; step < size; step++) {
      messages.push(...stepOf(String(messages.length), 1 + (step % 2)));
      await session.step(messages, { record: true });
      await session.step(messages, { record: true });
    }
  }
  const turns = storedTurns(adapter.router.tracker);
  assert.deepEqual(
    [turns.filter((turn) => turn.query).length, turns.flatMap((turn) => turn.calls).length],
    [sizes.length, 231],
  );
});

test("the frameworks pass on few messages, with the size of all", async () => {
  const reader = (folder: string) =>
    import(new URL(`../../dist/${folder}/messages.js`, import.meta.url).href);
  const many = (step: () => object[]) => Array.from({ length: 1000 }, step).flat();
  const part = { toolCallId: "1", toolName: "search_emails" };
  const ofAi = (await reader("ai")).readMessages(undefined, [
    { role: "user", content: REQUEST },
    ...many(() => [
      { role: "assistant", content: [{ ...part, type: "tool-call" }] },
      { role: "tool", content: [{ ...part, type: "tool-result", output: { type: "text", value: "none" } }] },
    ]),
  ]);
  const ofLangChain = (await reader("langchain")).readMessages([
    new HumanMessage(REQUEST),
    ...many(() => [
      new AIMessage({ content: "", tool_calls: [{ id: "1", name: "search_emails", args: {} }] }),
      new ToolMessage({ tool_call_id: "1", content: "none" }),
    ]),
  ]);
  for (const { messages, omitted, messageBytes } of [ofAi, ofLangChain]) {
    assert.deepEqual(
      [messages[0].content[0].text, messages.length, omitted, messageBytes],
      [REQUEST, 257, 1744, REQUEST.length + 4000],
    );
  }
});
