// What the tests of every adapter need from its framework.

import type { AdapterOptions, Api, Router, Scope } from "toolcue";
import { type Definition, manyTools } from "./support.js";

export const DEFINITIONS: TestTool[] = manyTools();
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
  /** What it is recorded under, where that is not its `chat`. */
  name?: string;
  scope?: Scope;
  /** LangChain has a second kind of stream, of "events". */
  stream?: boolean | "events";
  /** Drop the earlier messages, as a compaction does. */
  compact?: boolean;
  /** The lives of the cache marks to put on the system text, one block for each. */
  marks?: ("5m" | "1h")[];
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
  /** The names of the calls that the framework's callbacks and streams told of. */
  seen: string[];
}

export interface TestTool extends Definition {
  strict?: boolean;
  /** What it does besides being noted. */
  run?(): Promise<unknown>;
}

export interface Setup {
  /** One of the mock provider's, through the real client. By default the run's script is the model. */
  model?: { api: Api; name: string; url: string };
  tools?: TestTool[];
}

export interface Agent {
  router: Router;
  /** With no request, it approves the call that paused the chat. */
  run(request: string | undefined, script: Script, options?: RunOptions): Promise<Outcome>;
}

export interface Rig {
  /** Whether an allowed tool runs that the model names unseen. */
  runsUnlisted: boolean;
  agent(options?: AdapterOptions, setup?: Setup): Agent;
}

export function newOutcome(): Outcome {
  return { shown: [], ran: [], answers: [], text: [], seen: [] };
}
