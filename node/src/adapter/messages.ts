// Messages as the conversation layer reads them, and the note that an adapter leaves on each reply.

import { isObject } from "../checks.js";
import type { JsonObject } from "../json.js";

/** Routing reads only the start of a result, so no more than this crosses at each step. */
const RESULT_CHARS = 1000;

/** A message in the AI SDK's form, without arguments, files or images. */
export interface Message {
  role: string;
  content: object[];
}

export function textPart(text: string): object {
  return { type: "text", text };
}

/** A model may make a call with no name, which the library would refuse to read. */
export function callParts(toolCallId: string | undefined, toolName: string): object[] {
  return toolName?.trim() ? [{ type: "tool-call", toolCallId, toolName }] : [];
}

export function resultPart(toolCallId: string, text: string, failed: boolean): object {
  const output = { type: failed ? "error-text" : "text", value: text.slice(0, RESULT_CHARS) };
  return { type: "tool-result", toolCallId, output };
}

/** The words of a string, or of the text parts of a list. */
export function wordsOf(content: unknown): string {
  if (!Array.isArray(content)) return typeof content === "string" ? content : "";
  return content.flatMap((part) => (isObject(part) && part.type === "text" ? [part.text] : [])).join("\n");
}

/** What another process needs to go on with a conversation. Users store it, so only add fields. */
export type Note = {
  /** The conversation's key. */
  id: string;
  /** The conversation layer's own. */
  state: string;
  /** Whose reply it is, where agents share their messages. */
  agent?: string;
  /** The ids of the reply's calls that came through `call_tool`. */
  wrapped?: string[];
  /** By tool, what the framework sends beside a definition. A stand-in must repeat that too. */
  extras?: Record<string, JsonObject>;
};

/** The note in a reply's metadata. Messages may come back from a browser, so its shape is checked. */
export function noteIn(metadata: unknown): Note | undefined {
  const note = isObject(metadata) ? metadata.toolcue : undefined;
  if (!isObject(note) || typeof note.id !== "string" || typeof note.state !== "string") return undefined;
  return note.wrapped === undefined || Array.isArray(note.wrapped) ? (note as Note) : undefined;
}
