// What the library knows of providers, for an adapter that stands next to one.

import { isObject } from "../checks.js";
import { type JsonObject, jsonText, parseObject, RoundTrip, stringify } from "../json.js";
import { native } from "../native.js";

/** Chat Completions, OpenAI's Responses, or Anthropic's Messages. */
export type Api = "chat" | "responses" | "messages";

export interface ModelFacts {
  name: string;
  api: Api;
  /** Whether the framework can send this provider's own form of an added tool. */
  canAddTools: boolean;
}

/** The tool through which a model runs one that it was given as text. */
export const CALL_TOOL = "call_tool";

/** The call that a call of `call_tool` stands for. `input` is an object, or its JSON. */
export function realCall(name: unknown, input: unknown): { name: string; json: string } | undefined {
  if (name !== CALL_TOOL) return undefined;
  const [given, trip] = [typeof input === "string" ? parseObject(input) : input, new RoundTrip()];
  const real = isObject(given) && native.realCall(trip.send(given));
  return real
    ? { name: trip.receive(real[0]), json: jsonText(trip.receive(JSON.parse(real[1]))) }
    : undefined;
}

/** The `cache_control` to add to the tools and to the end of a request that has these already. */
export function cacheMarks(own: unknown[]): { tools: JsonObject | null; end: JsonObject | null } {
  return JSON.parse(native.cacheMarks(stringify(own.filter(Boolean))));
}
