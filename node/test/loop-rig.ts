// An agent's loop on the providers' own clients, with `request` and `reply`.

import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { Adapter, type Api, type JsonObject, type ToolCall } from "toolcue";
import { DEFINITIONS, GUARDED, newOutcome, type Rig } from "./rig.js";

interface Client {
  open(url: string): JsonObject;
  whole: string;
  said(response: JsonObject): object[];
  answered(id: string, content: string): object;
}

const CLIENTS: Record<Api, Client> = {
  messages: {
    open: (baseURL) => new Anthropic({ baseURL, apiKey: "none" }).messages,
    whole: "finalMessage",
    said: ({ content }) => [{ role: "assistant", content }],
    answered: (id, content) => ({
      role: "user",
      content: [{ type: "tool_result", tool_use_id: id, content }],
    }),
  },
  chat: {
    open: (baseURL) => new OpenAI({ baseURL, apiKey: "none" }).chat.completions,
    whole: "finalChatCompletion",
    said: ({ choices }) => [choices[0].message],
    answered: (id, content) => ({ role: "tool", tool_call_id: id, content }),
  },
  responses: {
    open: (baseURL) => new OpenAI({ baseURL, apiKey: "none" }).responses,
    whole: "finalResponse",
    said: ({ output }) => output,
    answered: (id, output) => ({ type: "function_call_output", call_id: id, output }),
  },
};

const inputSchema = { type: "object", properties: { serial: { type: "string" } } };
const chats = new Map<string | undefined, string>();

export const loopRig: Rig = {
  runsUnlisted: true,
  agent(options, { model, tools = DEFINITIONS } = {}) {
    const { api, name, url } = model!;
    const { open, whole, said, answered } = CLIENTS[api];
    const adapter = new Adapter(
      tools.map((tool) => ({ name: tool.name, description: tool.description, inputSchema })),
      options,
    );
    return {
      router: adapter.router,
      async run(request, _, { chat, scope, stream, compact, marks } = {}) {
        const [client, outcome, saved] = [open(url), newOutcome(), JSON.parse(chats.get(chat) ?? "{}")];
        const session = adapter.conversation({ ...scope, id: chat, state: saved.state });
        const messages: object[] = compact ? [] : (saved.messages ?? []);
        if (request !== undefined) messages.push({ role: "user", content: request });
        const system = marks?.map((ttl) => ({
          type: "text",
          text: "Be brief.",
          cache_control: { type: "ephemeral", ttl },
        }));
        const own = {
          messages: { messages, system, max_tokens: 99 },
          chat: { messages, stream_options: stream ? { include_usage: true } : undefined },
          responses: { input: messages },
        }[api];
        let calls: ToolCall[] = saved.calls ?? [];
        do {
          for (const call of calls) {
            if (call.answer === undefined) {
              outcome.ran.push(call.name);
              await tools.find((tool) => tool.name === call.name)!.run?.();
            }
            messages.push(answered(call.id, call.answer ?? `${call.name} worked`));
          }
          const { body, headers } = await session.request(api, { model: name, ...own });
          const response = await (stream
            ? client.stream(body, { headers })[whole]()
            : client.create(body, { headers }));
          messages.push(...said(response));
          calls = await session.reply(response);
          outcome.seen.push(...calls.map((call) => call.name));
        } while (calls.length > 0 && !calls.some((call) => call.name === GUARDED));
        if (chat) chats.set(chat, JSON.stringify({ messages, calls, state: session.state }));
        return outcome;
      },
    };
  },
};
