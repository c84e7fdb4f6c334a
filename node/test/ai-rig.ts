import { AsyncLocalStorage } from "node:async_hooks";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import * as ai from "ai";
import { Toolcue } from "toolcue/ai";
import { z } from "zod";
import { BROKEN, DEFINITIONS, GUARDED, newOutcome, READ_ONLY } from "./rig.js";
import type { Outcome, Rig, Script, Setup, TestTool } from "./rig.js";

export const VERSION = "toolSearch" in ai ? 7 : 6;

const current = new AsyncLocalStorage<Outcome>();
const inputSchema = z.object({ serial: z.string().optional() });
const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
let calls = 0;

function toolsOf(definitions: TestTool[]): ai.ToolSet {
  const entries = definitions.map(({ name, description, strict, run }) => {
    const execute = async () => {
      current.getStore()?.ran.push(name);
      if (name === BROKEN) throw new Error("no such mailbox");
      await run?.();
      return `${name} worked`;
    };
    const metadata = { annotations: { readOnlyHint: name === READ_ONLY } };
    return [name, { description, inputSchema, strict, needsApproval: name === GUARDED, metadata, execute }];
  });
  return Object.fromEntries(entries);
}

export const tools = toolsOf(DEFINITIONS);

export function realModel({ api, name, url }: NonNullable<Setup["model"]>): ai.LanguageModel {
  const options = { baseURL: `${url}/v1`, apiKey: "none" };
  return api === "messages" ? createAnthropic(options)(name) : createOpenAI(options)[api](name);
}

interface Request {
  tools?: { name: string }[];
  prompt: { role: string; content: { output?: { value: unknown } }[] }[];
}

export function scriptedModel(script: Script, outcome: Outcome = newOutcome()): ai.LanguageModel {
  const replies = [...script];
  const reply = ({ tools: shown = [], prompt }: Request) => {
    const json = JSON.stringify(prompt, (_, value) => (typeof value === "bigint" ? String(value) : value));
    if (json.includes('"toolcue":')) throw new Error("a note was sent to the provider");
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
  agent(options, setup = {}) {
    const toolcue = new Toolcue(options);
    return {
      router: toolcue.router,
      run(request, script, { chat, name, scope: own, stream, toolChoice, compact, marks } = {}) {
        const [outcome, scope] = [newOutcome(), { ...own, conversation: name }];
        const messages: ai.ModelMessage[] = compact ? [] : JSON.parse(chats.get(chat) ?? "[]");
        messages.push(request === undefined ? approval(messages) : { role: "user", content: request });
        const settings = {
          model: setup.model ? realModel(setup.model) : scriptedModel(script, outcome),
          tools: setup.tools ? toolsOf(setup.tools) : tools,
          system: marks?.map((ttl) => {
            const providerOptions = { anthropic: { cacheControl: { type: "ephemeral", ttl } } };
            return { role: "system" as const, content: "Be brief.", providerOptions };
          }),
          onStepFinish: ({ toolCalls }: { toolCalls: { toolName: string }[] }) => {
            outcome.seen.push(...toolCalls.map((call) => call.toolName));
          },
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
          if (!("fullStream" in result)) outcome.text.push(result.text);
          for await (const part of "fullStream" in result ? result.fullStream : []) {
            if (part.type === "error") throw part.error;
            if (part.type === "text-delta") outcome.text.push(part.text);
            if ("toolName" in part) outcome.seen.push(part.toolName);
          }
          const all = result as { responseMessages?: ai.ModelMessage[] | PromiseLike<ai.ModelMessage[]> };
          const replies = (await all.responseMessages) ?? (await result.response).messages;
          if (chat) chats.set(chat, JSON.stringify([...messages, ...replies]));
          return outcome;
        });
      },
    };
  },
};
