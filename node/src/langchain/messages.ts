// LangChain's messages.

import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { StepInput } from "../adapter/backend.js";
import {
  callPart,
  type Message,
  type Note,
  noteIn,
  resultPart,
  textPart,
  wordsOf,
} from "../adapter/messages.js";

export function noteOn(message: BaseMessage | undefined): Note | undefined {
  return noteIn(message?.response_metadata);
}

/** A checkpointer keeps a reply's metadata, and no provider is sent it. */
export function leaveNote(reply: BaseMessage, note: Note): void {
  reply.response_metadata = { ...reply.response_metadata, toolcue: note };
  // A message is serialised by the keys that it was made with.
  reply.lc_kwargs.response_metadata = reply.response_metadata;
}

export function readMessages(messages: BaseMessage[]): Pick<StepInput, "messages" | "turn"> {
  // A summary of earlier messages comes in the user's role, but the user did not write it.
  const written = messages.filter((message) => message.additional_kwargs?.lc_source !== "summarization");
  return {
    messages: written.map(plainMessage),
    turn: written.findLast((message) => message.type === "human")?.id,
  };
}

function plainMessage(message: BaseMessage): Message {
  const words = wordsOf(message.content);
  if (ToolMessage.isInstance(message)) {
    return { role: "tool", content: [resultPart(message.tool_call_id, words, message.status === "error")] };
  }
  const calls = AIMessage.isInstance(message) ? (message.tool_calls ?? []) : [];
  const role = "role" in message && typeof message.role === "string" ? message.role : message.type;
  return { role, content: [textPart(words), ...calls.map((call) => callPart(call.id, call.name))] };
}
