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

/** The notes on a reply, which its parts carry. The SDK copies a call's note to its result, where it is ignored. */
export function notesOn(message: { role: string; content: unknown }): Note[] {
  if (message.role !== "assistant" || !Array.isArray(message.content)) return [];
  return message.content.flatMap((part) => noteIn(part.providerOptions) ?? []);
}

/** `instructions` is the system prompt: text, a message, or several. */
export function readMessages(
  instructions: unknown,
  messages: ModelMessage[],
): { messages: Message[]; messageBytes: number } {
  const system = [instructions ?? []].flat().map((each) => {
    return typeof each === "string" ? { role: "system" as const, content: each } : (each as ModelMessage);
  });
  let messageBytes = 0;
  const counted = (text: string) => {
    messageBytes += Buffer.byteLength(text);
    return text;
  };
  const plain = [...system, ...messages].map(({ role, content }) => {
    if (typeof content === "string") return { role, content: [textPart(counted(content))] };
    const parts = content.flatMap((part) => {
      if (part.type === "text") return [textPart(counted(part.text))];
      if (part.type === "tool-call" && !part.providerExecuted)
        return [callPart(part.toolCallId, part.toolName)];
      if (part.type !== "tool-result" || role !== "tool") return [];
      return [resultPart(part.toolCallId, counted(outputText(part.output)), hasFailed(part.output))];
    });
    return { role, content: parts };
  });
  return { messages: plain, messageBytes };
}

export function outputText(output: ToolResultPart["output"]): string {
  if (output.type === "execution-denied") return output.reason ?? "The call was denied.";
  const isJson = output.type === "json" || output.type === "error-json";
  return isJson ? JSON.stringify(output.value ?? null) : wordsOf(output.value);
}

export function hasFailed(output: ToolResultPart["output"]): boolean {
  return output.type === "execution-denied" || output.type.startsWith("error");
}
