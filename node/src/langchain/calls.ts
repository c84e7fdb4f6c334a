// Calls through `call_tool`: the framework sees the real call, and the model sees what it wrote.

import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import { CALL_TOOL, realCall } from "../adapter/provider.js";
import { type JsonObject, jsonText } from "../json.js";
import { change } from "./messages.js";

type Calls = Map<unknown, { name: string; json: string }>;

/** Turns each call of `call_tool` into the real one, in place, and adds its id to `wrapped`. */
export function unwrap(reply: JsonObject, wrapped: Set<string>): void {
  const calls: Calls = new Map();
  for (const { id, name, args } of reply.tool_calls ?? []) {
    // A chunk's parsed arguments are a guess at how they would go on.
    const chunk = reply.tool_call_chunks?.find((each: JsonObject) => each.id === id);
    const real = realCall(name, chunk?.args ?? args);
    if (!real) continue;
    calls.set(id, real);
    wrapped.add(id);
  }
  if (calls.size > 0) rewrite(reply, calls);
}

/** Makes these calls, or the result of one, go through `call_tool` again, in place. */
export function wrap(message: BaseMessage, ids: string[]): void {
  if (ToolMessage.isInstance(message) && ids.includes(message.tool_call_id))
    change(message, { name: CALL_TOOL });
  if (!AIMessage.isInstance(message)) return;
  const calls: Calls = new Map();
  for (const { id, name, args } of message.tool_calls ?? []) {
    if (ids.includes(id!)) calls.set(id, { name: CALL_TOOL, json: jsonText({ name, arguments: args }) });
  }
  if (calls.size > 0) rewrite(message, calls);
}

/** A reply holds a call in up to four places, each under its provider's keys. */
function rewrite(reply: JsonObject, calls: Calls): void {
  const changed = (part: JsonObject) => {
    const call = calls.get(part?.id) ?? calls.get(part?.call_id);
    if (!call) return part;
    const { name, json } = call;
    if (part.function) return { ...part, function: { name, arguments: json } };
    const keys = ["args", "arguments", "input"].filter((key) => key in part);
    const inputs = keys.map((key) => [key, typeof part[key] === "string" ? json : JSON.parse(json)]);
    return { ...part, name, ...Object.fromEntries(inputs) };
  };
  const lists = (holder: JsonObject, keys: string[]) => {
    return Object.fromEntries(
      keys.filter((key) => Array.isArray(holder[key])).map((key) => [key, holder[key].map(changed)]),
    );
  };
  change(reply as BaseMessage, {
    ...lists(reply, ["tool_calls", "tool_call_chunks", "content"]),
    additional_kwargs: {
      ...reply.additional_kwargs,
      ...lists(reply.additional_kwargs ?? {}, ["tool_calls"]),
    },
  });
}
