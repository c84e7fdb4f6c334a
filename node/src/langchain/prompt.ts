// The messages as the model has seen them: without their notes, and with each addition in its place.

import { type BaseMessage, HumanMessage, SystemMessage } from "@langchain/core/messages";
import { withAdditions } from "../adapter/additions.js";
import type { Addition, Sent, Step } from "../adapter/conversation.js";
import type { Api } from "../adapter/provider.js";
import { wrap } from "./calls.js";
import { change, copyOf, noteOn, notesOf } from "./messages.js";

export function promptOf(messages: BaseMessage[], agent: string, step: Step, api: Api): BaseMessage[] {
  const prompt = withAdditions(
    messages,
    step.additions,
    (message) => notesOf(agent, [message]).length,
    (soFar, addition) => add(soFar, addition, api),
  );
  let wrapped: string[] = [];
  return prompt.map((message) => {
    const note = noteOn(message);
    if (message.type === "ai") wrapped = (step.hasCallTool && note?.wrapped) || [];
    if (!note && wrapped.length === 0) return message;
    // A note differs from run to run, so LangChain's cache of replies would never match.
    const { toolcue: _, ...metadata } = message.response_metadata as Record<string, unknown>;
    const copy = change(copyOf(message), { response_metadata: metadata });
    wrap(copy, wrapped);
    return copy;
  });
}

function add(soFar: BaseMessage[], { text, tools }: Addition, api: Api): void {
  const last = soFar.at(-1);
  // Some models refuse a user's message after a result, or two in a row.
  if (text !== null && (last?.type === "human" || last?.type === "tool")) {
    const own = last.content;
    const content = typeof own === "string" ? `${own}\n\n${text}` : [...own, { type: "text", text }];
    soFar.splice(-1, 1, change(copyOf(last), { content }));
  } else if (text !== null) {
    soFar.push(new HumanMessage(text));
  }
  if (tools.length > 0) {
    soFar.push(new SystemMessage({ content: api === "messages" ? forAnthropic(tools) : forOpenAI(tools) }));
  }
}

function forAnthropic(tools: Sent[]): { type: string }[] {
  return tools.map(({ inputSchema, ...tool }) => ({
    type: "tool_addition",
    tool: { type: "tool_definition", definition: { ...tool, input_schema: inputSchema } },
  }));
}

function forOpenAI(tools: Sent[]): { type: string }[] {
  const functions = tools.map(({ inputSchema, ...tool }) => {
    return { type: "function", ...tool, parameters: inputSchema, strict: false };
  });
  const item = { type: "additional_tools", role: "developer", tools: functions };
  return [item];
}
