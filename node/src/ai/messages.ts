// The AI SDK's messages.

import type { ModelMessage, ToolResultPart } from "ai";
import {
  callPart,
  type Message,
  type Note,
  noteIn,
  resultPart,
  textPart,
  wordsOf,
} from "../adapter/messages.js";

/** The note on a reply, which one of its parts carries. */
export function noteOn(message: { role: string; content: unknown }): Note | undefined {
  if (message.role !== "assistant" || !Array.isArray(message.content)) return undefined;
  return message.content.map((part) => noteIn(part.providerOptions)).findLast(Boolean);
}

/** `instructions` is the system prompt: text, a message, or several. */
export function plainMessages(instructions: unknown, messages: ModelMessage[]): Message[] {
  const system = [instructions ?? []].flat().map((each) => {
    return typeof each === "string" ? { role: "system" as const, content: each } : (each as ModelMessage);
  });
  return [...system, ...messages].map(({ role, content }) => {
    if (typeof content === "string") return { role, content: [textPart(content)] };
    const parts = content.flatMap((part) => {
      if (part.type === "text") return [textPart(part.text)];
      if (part.type === "tool-call" && !part.providerExecuted)
        return [callPart(part.toolCallId, part.toolName)];
      return part.type === "tool-result" && role === "tool" ? [plainResult(part)] : [];
    });
    return { role, content: parts };
  });
}

function plainResult({ toolCallId, output }: ToolResultPart): object {
  if (output.type === "execution-denied") return resultPart(toolCallId, "", true);
  const isJson = output.type === "json" || output.type === "error-json";
  const text = isJson ? JSON.stringify(output.value ?? null) : wordsOf(output.value);
  return resultPart(toolCallId, text, output.type.startsWith("error"));
}
