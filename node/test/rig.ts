// What the tests of every adapter need from its framework, with a scripted model.

import type { AdapterOptions, Router, Scope } from "toolcue";
import { manyTools } from "./support.js";

export const DEFINITIONS = manyTools();
/** No request of these tests puts it on the list. */
export const RARE = "polish_island_rotor";
/** It throws. */
export const BROKEN = "read_email";
/** It pauses the run for an approval. */
export const GUARDED = "create_event";
/** The only one that is marked read-only. */
export const READ_ONLY = "search_emails";

export type Call = [name: string, args?: object];
/** The calls of each reply. After them the model says "done". */
export type Script = Call[][];

export interface RunOptions {
  /** Its messages are stored under this id, as JSON, where every agent of the rig finds them. */
  chat?: string;
  scope?: Scope;
  stream?: boolean;
  /** A tool that the model must call. */
  toolChoice?: string;
}

export interface Outcome {
  /** The names of the tools of each model call. */
  shown: string[][];
  /** The tools that ran. */
  ran: string[];
  /** The results that the last model call was given. */
  answers: string[];
  /** What the run gave its caller, piece by piece if it was streamed. */
  text: string[];
}

export interface Agent {
  router: Router;
  /** With no request, it approves the call that paused the chat. */
  run(request: string | undefined, script: Script, options?: RunOptions): Promise<Outcome>;
}

export interface Rig {
  /** Whether an allowed tool runs that the model names unseen. */
  runsUnlisted: boolean;
  agent(options?: AdapterOptions, model?: object): Agent;
  /** The framework's real Anthropic model, whose requests go to `fetch`. */
  anthropic(fetch: typeof globalThis.fetch): object;
  /** The same for OpenAI's Responses API, where the framework can add tools to that inline. */
  openai: ((fetch: typeof globalThis.fetch) => object) | undefined;
}

export function newOutcome(): Outcome {
  return { shown: [], ran: [], answers: [], text: [] };
}

let replies = 0;

/** What Anthropic's API answers for a model that makes this call, or else says "done". */
export function anthropicReply(call: Call | undefined): Response {
  const id = String(replies++);
  return Response.json({
    type: "message",
    id: `message-${id}`,
    role: "assistant",
    content: [
      call ? { type: "tool_use", id, name: call[0], input: call[1] ?? {} } : { type: "text", text: "done" },
    ],
    stop_reason: call ? "tool_use" : "end_turn",
    usage: { input_tokens: 1, output_tokens: 1 },
  });
}

/** The same from OpenAI's Responses API. */
export function openaiReply(call: Call | undefined): Response {
  const id = String(replies++);
  const item = call
    ? { type: "function_call", call_id: id, name: call[0], arguments: JSON.stringify(call[1] ?? {}) }
    : {
        type: "message",
        role: "assistant",
        content: [{ type: "output_text", text: "done", annotations: [] }],
      };
  const output = [{ ...item, id: `item-${id}`, status: "completed" }];
  const usage = { input_tokens: 1, output_tokens: 1 };
  return Response.json({
    object: "response",
    id: `response-${id}`,
    created_at: 1,
    model: "any",
    output,
    usage,
  });
}
