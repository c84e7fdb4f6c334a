// The providers' own clients through `toolcue proxy`. They know nothing of toolcue.

import Anthropic from "@anthropic-ai/sdk";
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { after, test } from "node:test";
import OpenAI from "openai";
import { call, provider } from "./provider.js";
import { COMMAND, newFolder } from "./support.js";

const proxy = spawn(COMMAND, ["proxy", "--upstream", provider.url, "--listen", "0", "--store", newFolder()]);
after(() => proxy.kill());
const baseURL = /http:\S+/.exec(String((await once(proxy.stderr, "data"))[0]))![0];

const schema = {
  type: "object" as const,
  properties: { text: { type: "string", description: "Any text at all. ".repeat(40) } },
};
const names = Array.from({ length: 200 }, (_, at) => `server${at % 20}__tool${at}`);
const request = { role: "user" as const, content: "Hello" };
type Ran = [string, unknown][];

async function claude(streams: boolean, ran: Ran): Promise<string | null> {
  const api = new Anthropic({ baseURL, apiKey: "none", maxRetries: 0 }).messages;
  const tools = names.map((name) => ({ name, description: name, input_schema: schema }));
  const messages: Anthropic.MessageParam[] = [request];
  for (;;) {
    const body = { model: "claude-sonnet-5-5", max_tokens: 99, tools, messages };
    const { content } = await (streams ? api.stream(body).finalMessage() : api.create(body));
    const calls = content.filter((block) => block.type === "tool_use");
    if (calls.length === 0) return content.map((block) => (block.type === "text" ? block.text : "")).join("");
    ran.push(...calls.map(({ name, input }): Ran[0] => [name, input]));
    const results = calls.map(({ id }) => ({ type: "tool_result" as const, tool_use_id: id, content: "ok" }));
    messages.push({ role: "assistant", content }, { role: "user", content: results });
  }
}

async function gpt(streams: boolean, ran: Ran): Promise<string | null> {
  const api = new OpenAI({ baseURL: `${baseURL}/v1`, apiKey: "none", maxRetries: 0 }).chat.completions;
  const tools = names.map((name) => ({ type: "function" as const, function: { name, parameters: schema } }));
  const messages: OpenAI.ChatCompletionMessageParam[] = [request];
  for (;;) {
    const body = { model: "gpt-5.6-terra", tools, messages };
    const { choices } = await (streams ? api.stream(body).finalChatCompletion() : api.create(body));
    const { message } = choices[0]!;
    if (!message.tool_calls?.length) return message.content;
    messages.push(message);
    for (const made of message.tool_calls) {
      assert(made.type === "function");
      ran.push([made.function.name, JSON.parse(made.function.arguments)]);
      messages.push({ role: "tool", tool_call_id: made.id, content: "ok" });
    }
  }
}

for (const agent of [claude, gpt]) {
  for (const streams of [false, true]) {
    test(`${agent.name} gets its own calls and never a search, ${streams ? "streamed" : "whole"}`, async () => {
      const expected: [string, object][] = [
        [names[77]!, { text: "é" }],
        [names[133]!, {}],
      ];
      await provider.start([...expected.map(([name, input]) => call(name, input)), "Finished."]);
      const ran: Ran = [];
      assert.equal(await agent(streams, ran), "Finished.");
      assert.deepEqual(ran, expected);
      const requests = await provider.appended();
      assert(requests.some(({ calls }) => calls[0]?.name === "search_tools"));
      assert(requests.every(({ offered }) => offered.length < names.length / 4));
    });
  }
}
