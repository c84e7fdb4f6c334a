// LangChain's messages.

import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { StepInput } from "../adapter/conversation.js";
import {
  callParts,
  type Message,
  type Note,
  noteIn,
  resultPart,
  textPart,
  wordsOf,
} from "../adapter/messages.js";
import { bytesOf, recent } from "../adapter/recent.js";

export function noteOn(message: BaseMessage | undefined): Note | undefined {
  return noteIn(message?.response_metadata);
}

/** Agents that share their messages each have a list of their own. A note that names no agent is anyone's. */
export function notesOf(agent: string, messages: BaseMessage[]): Note[] {
  return messages
    .flatMap((message) => noteOn(message) ?? [])
    .filter((note) => (note.agent ?? agent) === agent);
}

/** A checkpointer keeps a reply's metadata, and no provider is sent it. */
export function leaveNote(reply: BaseMessage, note: Note): void {
  change(reply, { response_metadata: { ...reply.response_metadata, toolcue: note } });
}

/** Changes a message in place. It is serialised by the keys that it was made with, so those change too. */
export function change<M extends BaseMessage>(message: M, fields: object): M {
  return Object.assign(message, fields, { lc_kwargs: { ...message.lc_kwargs, ...fields } });
}

export function copyOf<M extends BaseMessage>(message: M): M {
  return Object.assign(Object.create(Object.getPrototypeOf(message)), message);
}

export function readMessages(
  messages: BaseMessage[],
): Pick<StepInput, "messages" | "omitted" | "turn" | "messageBytes"> {
  // A summary of earlier messages comes in the user's role, but the user did not write it.
  const written = messages.filter((message) => message.additional_kwargs?.lc_source !== "summarization");
  const { kept, omitted } = recent(written);
  return {
    messages: kept.map(plainMessage),
    omitted,
    turn: kept.findLast((message) => message.type === "human")?.id,
    messageBytes: bytesOf(messages, ({ content }) => wordsOf(content)),
  };
}

function plainMessage(message: BaseMessage): Message {
  const words = wordsOf(message.content);
  if (ToolMessage.isInstance(message)) {
    return { role: "tool", content: [resultPart(message.tool_call_id, words, message.status === "error")] };
  }
  const calls = AIMessage.isInstance(message) ? (message.tool_calls ?? []) : [];
  const role = "role" in message && typeof message.role === "string" ? message.role : message.type;
  return { role, content: [textPart(words), ...calls.flatMap((call) => callParts(call.id, call.name))] };
}
