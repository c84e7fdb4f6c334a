// The part of a conversation that a step reads, so that a step costs little more as the conversation grows.

import { isObject } from "../checks.js";

/** Ranking keeps 16 requests and 128 calls. A call and its result are two messages. */
const KEPT_REQUESTS = 16;
const KEPT_MESSAGES = 256;

type Kind = "system" | "request" | "result" | "other";

const ROLES = new Map<unknown, Kind>([
  ["system", "system"],
  ["developer", "system"],
  ["user", "request"],
  ["human", "request"],
  ["tool", "result"],
  ["function", "result"],
  ["function_call_output", "result"],
]);

/** The system text, the latest requests and the latest messages. Messages of an unknown form are all kept. */
export function recent<M>(messages: readonly M[]): { kept: M[]; omitted: number } {
  const kindAt = (place: number) => kindOf(messages[place]);
  let start = Math.max(messages.length - KEPT_MESSAGES, 0);
  // A step is kept whole, however many calls it made.
  while (start > 0 && kindAt(start) === "result") start--;
  while (start > 0 && kindAt(start - 1) === "other") start--;

  const opening = messages.slice(0, Math.min(start, KEPT_MESSAGES));
  const system = opening.filter((message) => kindOf(message) === "system");
  const earlier: M[] = [];
  for (let [place, requests] = [messages.length - 1, 0]; place >= 0 && requests < KEPT_REQUESTS; place--) {
    if (kindAt(place) !== "request") continue;
    requests++;
    if (place < start) earlier.unshift(messages[place]!);
  }
  const kept = [...system, ...earlier, ...messages.slice(start)];
  return { kept, omitted: messages.length - kept.length };
}

function kindOf(message: unknown): Kind {
  if (!isObject(message)) return "other";
  const kind = ROLES.get(message.role ?? message.type) ?? "other";
  if (kind !== "request") return kind;
  const parts = message.content ?? message.parts;
  return Array.isArray(parts) && parts.some(isResult) ? "result" : kind;
}

/** Anthropic, Bedrock and Gemini give results in the user's role. */
function isResult(part: unknown): boolean {
  return (
    isObject(part) &&
    (part.type === "tool_result" ||
      Boolean(part.toolResult ?? part.functionResponse ?? part.function_response))
  );
}

const sizes = new WeakMap<object, number>();

/** The size of all the messages' text. Each message is measured once. */
export function bytesOf<M extends object>(messages: readonly M[], textOf: (message: M) => string): number {
  let total = 0;
  for (const message of messages) {
    let size = sizes.get(message);
    if (size === undefined) sizes.set(message, (size = Buffer.byteLength(textOf(message))));
    total += size;
  }
  return total;
}
