import { AsyncLocalStorage } from "node:async_hooks";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import * as ai from "ai";
import { Toolcue } from "toolcue/ai";
import { z } from "zod";
import { BROKEN, DEFINITIONS, GUARDED, newOutcome, READ_ONLY } from "./rig.js";
import type { Outcome, Rig, Script } from "./rig.js";

export const VERSION = "toolSearch" in ai ? 7 : 6;

const current = new AsyncLocalStorage<Outcome>();
const inputSchema = z.object({ serial: z.string().optional() });
const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
let calls = 0;

export const tools: ai.ToolSet = Object.fromEntries(
  DEFINITIONS.map(({ name, description }) => [
    name,
    {
      description,
      inputSchema,
      needsApproval: name === GUARDED,
      metadata: { annotations: { readOnlyHint: name === READ_ONLY } },
      async execute() {
        current.getStore()?.ran.push(name);
        if (name === BROKEN) throw new Error("no such mailbox");
        return `${name} worked`;
      },
    },
  ]),
);

interface Request {
  tools?: { name: string }[];
  prompt: { role: string; content: { output?: { value: unknown } }[] }[];
}

export function scriptedModel(script: Script, outcome: Outcome = newOutcome()): ai.LanguageModel {
  const replies = [...script];
  const reply = ({ tools: shown = [], prompt }: Request) => {
    if (JSON.stringify(prompt).includes("toolcue")) throw new Error("a note was sent to the provider");
    outcome.shown.push(shown.map((tool) => tool.name));
    const results = prompt.filter(({ role }) => role === "tool").flatMap(({ content }) => content);
    outcome.answers = results.flatMap(({ output }) => (output ? [String(output.value)] : []));
    const parts = (replies.shift() ?? []).map(([toolName, args = {}]) => {
      return { type: "tool-call", toolCallId: `call-${calls++}`, toolName, input: JSON.stringify(args) };
    });
    return { parts, finish: { finishReason: { unified: parts.length > 0 ? "tool-calls" : "stop" }, usage } };
  };
  const model = {
    specificationVersion: VERSION === 7 ? "v4" : "v3",
    provider: "script",
    modelId: "script",
    supportedUrls: {},
    async doGenerate(request: Request) {
      const { parts, finish } = reply(request);
      return {
        ...finish,
        warnings: [],
        content: parts.length > 0 ? parts : [{ type: "text", text: "done" }],
      };
    },
    async doStream(request: Request) {
      const { parts, finish } = reply(request);
      const text = [
        { type: "text-start", id: "1", providerMetadata: { script: { item: "open" } } },
        ...["do", "ne"].map((delta) => ({ type: "text-delta", id: "1", delta })),
        { type: "text-end", id: "1", providerMetadata: { script: { item: "closed" } } },
      ];
      const chunks = [...(parts.length > 0 ? parts : text), { type: "finish", ...finish }];
      return { stream: ai.simulateReadableStream({ chunks, initialDelayInMs: null, chunkDelayInMs: null }) };
    },
  };
  return model as unknown as ai.LanguageModel;
}

function approval(messages: ai.ModelMessage[]): ai.ModelMessage {
  const parts = messages.flatMap(({ content }) => content as { type: string; approvalId: string }[]);
  const { approvalId } = parts.findLast((part) => part.type === "tool-approval-request")!;
  return { role: "tool", content: [{ type: "tool-approval-response", approvalId, approved: true }] };
}

const chats = new Map<string | undefined, string>();

export const rig: Rig = {
  runsUnlisted: false,
  anthropic: (fetch) => createAnthropic({ apiKey: "none", fetch })("claude-sonnet-5-5"),
  openai: VERSION === 7 ? (fetch) => createOpenAI({ apiKey: "none", fetch })("gpt-5.5") : undefined,
  agent(options, ownModel) {
    const toolcue = new Toolcue(options);
    return {
      router: toolcue.router,
      run(request, script, { chat, scope, stream, toolChoice } = {}) {
        const outcome = newOutcome();
        const messages: ai.ModelMessage[] = JSON.parse(chats.get(chat) ?? "[]");
        messages.push(request === undefined ? approval(messages) : { role: "user", content: request });
        const settings = {
          model: (ownModel as ai.LanguageModel | undefined) ?? scriptedModel(script, outcome),
          tools,
          messages,
          stopWhen: ai.stepCountIs(20),
          prepareStep: ({ stepNumber }: { stepNumber: number }) => {
            return toolChoice && stepNumber === 0
              ? { toolChoice: { type: "tool" as const, toolName: toolChoice } }
              : undefined;
          },
        };
        return current.run(outcome, async () => {
          const result = stream
            ? toolcue.wrap(ai.streamText, scope)(settings)
            : await toolcue.wrap(ai.generateText, scope)(settings);
          if ("textStream" in result) for await (const piece of result.textStream) outcome.text.push(piece);
          else outcome.text.push(result.text);
          const all = result as { responseMessages?: ai.ModelMessage[] | PromiseLike<ai.ModelMessage[]> };
          const replies = (await all.responseMessages) ?? (await result.response).messages;
          if (chat) chats.set(chat, JSON.stringify([...messages, ...replies]));
          return outcome;
        });
      },
    };
  },
};
