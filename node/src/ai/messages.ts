// The AI SDK's messages.

import type { ModelMessage, ToolResultPart } from "ai";
import type { StepInput } from "../adapter/conversation.js";
import { callParts, type Note, noteIn, resultPart, textPart, wordsOf } from "../adapter/messages.js";
import { bytesOf, recent } from "../adapter/recent.js";
import { jsonText } from "../json.js";

/** The notes on a reply, which its parts carry. The SDK copies a call's note to its result, where it is ignored. */
export function notesOn(message: { role: string; content: unknown }): Note[] {
  if (message.role !== "assistant" || !Array.isArray(message.content)) return [];
  return message.content.flatMap((part) => noteIn(part.providerOptions) ?? []);
}

/**
 * @param instructions The system prompt: text, a message, or several.
 * @param sent The messages that the model gets, where a hook has changed them.
 */
export function readMessages(
  instructions: unknown,
  messages: ModelMessage[],
  sent: ModelMessage[] = messages,
): Pick<StepInput, "messages" | "omitted" | "messageBytes"> {
  const system = [instructions ?? []].flat().map((each) => {
    return typeof each === "string" ? { role: "system" as const, content: each } : (each as ModelMessage);
  });
  const { kept, omitted } = recent(messages);
  const plain = [...system, ...kept].map(({ role, content }) => {
    if (typeof content === "string") return { role, content: [textPart(content)] };
    const parts = content.flatMap((part) => {
      if (part.type === "text") return [textPart(part.text)];
      if (part.type === "tool-call" && !part.providerExecuted)
        return callParts(part.toolCallId, part.toolName);
      if (part.type !== "tool-result" || role !== "tool") return [];
      return [resultPart(part.toolCallId, outputText(part.output), hasFailed(part.output))];
    });
    return { role, content: parts };
  });
  return { messages: plain, omitted, messageBytes: bytesOf(system, textOf) + bytesOf(sent, textOf) };
}

function textOf({ role, content }: ModelMessage): string {
  if (role !== "tool") return wordsOf(content);
  return content.map((part) => (part.type === "tool-result" ? outputText(part.output) : "")).join("");
}

export function outputText(output: ToolResultPart["output"]): string {
  if (output.type === "execution-denied") return output.reason ?? "The call was denied.";
  const isJson = output.type === "json" || output.type === "error-json";
  return isJson ? jsonText(output.value) : wordsOf(output.value);
}

export function hasFailed(output: ToolResultPart["output"]): boolean {
  return output.type === "execution-denied" || output.type.startsWith("error");
}
