// A session of the library, found again by the notes that a framework's messages carry.

import { randomUUID } from "node:crypto";
import { type JsonObject, jsonText, stringify } from "../json.js";
import type * as Native from "../native.js";
import type { AdapterBackend } from "./backend.js";
import type { Message, Note } from "./messages.js";
import { reported } from "./observe.js";
import { CALL_TOOL, type ModelFacts } from "./provider.js";
import type { CheckedScope } from "./scope.js";
import { type Inside, insideTool, subagent } from "./subagent.js";
import type { Offered } from "./tools.js";

/** What a framework knows before a model call. The keys are the fields of the library's `StepInput`. */
export interface StepInput {
  messages: Message[];
  /** How many earlier messages were left out. */
  omitted: number;
  /** The size of all the messages, those too. */
  messageBytes: number;
  /** An id of the latest request. */
  turn?: string;
  /** Tools that are sent whatever the router says, as those that are loaded on demand. */
  passed?: string[];
  /** Tools that this model call must have. */
  required?: string[];
  /** How many tools the request has beside the routed ones and toolcue's own. */
  otherTools?: number;
  model?: ModelFacts;
}

/** A definition as the prompt has it. */
export interface Sent {
  name: string;
  description: string;
  inputSchema: JsonObject;
}

/** Tools that stand before the reply that has the note of place `before`, or at the end of the messages. */
export interface Addition {
  before: number;
  names: string[];
  /** To send in the provider's own form. */
  tools: Sent[];
  /** To append to the message before. */
  text: string | null;
}

interface NativeStep {
  ownTools: Sent[];
  /** The routed tools, which follow `ownTools`. */
  send: string[];
  kept: Record<string, Sent>;
  additions: Addition[];
  /** The tool to put a cache mark on, if the provider needs marks. */
  markAfter: string | null;
  state: string;
}

/** What a request must hold. */
export interface Step extends Omit<NativeStep, "kept" | "state"> {
  /** What to send in place of a tool of `send` that has changed, left or been denied. */
  kept: Map<string, Sent>;
  /** What the framework sent beside each definition. */
  extras: Map<string, JsonObject>;
  hasCallTool: boolean;
  /** To keep with the model's reply. */
  note: Note;
  /** For an OpenTelemetry span. */
  attributes: object | undefined;
}

/** One conversation, under the filters of one run. */
export class Conversation {
  readonly id: string;
  readonly #backend: AdapterBackend;
  readonly #scope: CheckedScope;
  readonly #notes: Note[];
  readonly #subagent = subagent()?.name;
  readonly #inner: Native.Session;

  /**
   * @param found.notes Those of the messages, in order.
   * @param found.id The id in the latest note. Without that or the application's `ownId`, it is a new conversation.
   * @param found.name What it is recorded under.
   */
  constructor(
    backend: AdapterBackend,
    scope: CheckedScope,
    found: { notes: Note[]; id?: string; ownId?: string; name?: string },
  ) {
    this.#backend = backend;
    this.#scope = backend.inherited(scope);
    this.#notes = found.notes;
    this.id = found.ownId ?? found.id ?? randomUUID();
    // A note cannot name a conversation that the application names itself. A subagent may have its parent's name.
    this.#inner =
      found.ownId === undefined
        ? backend.uniqueSession(stringify(["note", this.id]), found.name, this.#scope)
        : backend.session(stringify(["own", this.id, this.#subagent]), found.name, this.#scope);
  }

  /** The note for the latest model call or search. */
  get note(): Note {
    return { id: this.id, state: this.#inner.state() ?? "" };
  }

  /** Call before each model call. `extrasOf` gives what the framework sends of a tool beside its definition. */
  async step(
    tools: readonly Offered[],
    input: StepInput,
    extrasOf: (name: string) => unknown,
  ): Promise<Step> {
    const list = this.#backend.tools.list(tools);
    const json = await this.#backend.later((background) =>
      this.#inner.step(background, this.#json(input), list),
    );
    const { state, report, ...step } = reported<NativeStep>(json, this.#backend.onStep);
    const kept = new Map(Object.entries(step.kept));
    const extras = new Map(
      this.#notes.filter((note) => note.extras).flatMap((note) => Object.entries(note.extras!)),
    );
    const note: Note = { id: this.id, state };
    for (const name of step.send.filter((each) => !kept.has(each))) {
      const own = jsonText(extrasOf(name) ?? {});
      if (own !== jsonText(extras.get(name) ?? {})) note.extras = { ...note.extras, [name]: JSON.parse(own) };
    }
    const hasCallTool = step.ownTools.some((tool) => tool.name === CALL_TOOL);
    return { ...step, kept, extras, hasCallTool, note, attributes: report?.attributes };
  }

  /** The routed tools that the prompt of this step defines, and that the filters allow. */
  async callable(step: Step, tools: readonly Offered[]): Promise<string[]> {
    if (step.kept.size === 0 && step.additions.length === 0) return step.send;
    const list = this.#backend.tools.list(tools);
    const denied = new Set(await this.#backend.later((background) => this.#inner.offer(background, list)));
    const defined = new Set([...step.send, ...step.additions.flatMap((addition) => addition.names)]);
    return tools.map((tool) => tool.name).filter((name) => defined.has(name) && !denied.has(name));
  }

  /** `input` is the whole input, of which some tokens were read from the cache and some written to it. */
  recordUsage(tokens: { input?: number; cached?: number; written?: number; output?: number }): Promise<void> {
    const [cached, written, output] = [tokens.cached, tokens.written, tokens.output].map(tokenCount);
    const fresh = Math.max(tokenCount(tokens.input) - cached! - written!, 0);
    const json = stringify({ fresh, cached, written, output });
    return this.#backend.later((background) => this.#inner.recordUsage(background, json));
  }

  /** Whether this process made the latest model call. */
  isCurrent(): Promise<boolean> {
    return this.#backend.later((background) => this.#inner.isAt(background, this.#notes.at(-1)?.state));
  }

  /** Takes the conversation up between a model call and its tools, as after an approval. */
  resume(tools: readonly Offered[], input: StepInput): Promise<void> {
    const list = this.#backend.tools.list(tools);
    return this.#backend.later((background) => this.#inner.resumeCalls(background, this.#json(input), list));
  }

  /** Whether a tool may run. One that was not on offer is judged by `tool`, or else by its name. */
  allows(name: string, tool: Offered | undefined): Promise<boolean> {
    return this.#backend.later((background) => this.#inner.passesFilters(background, name, tool?.inner));
  }

  /** The same by the filters alone, whatever was on offer. */
  filtersAllow(name: string, tool: Offered | undefined): boolean {
    return this.#backend.filtersAllow(this.#scope, name, tool);
  }

  /** What a call of this tool runs inside, so that an agent that it starts is known as a subagent. */
  inside(tool: string): Inside {
    return insideTool(tool, this.#backend.asParent(this.#scope));
  }

  /** The text for a model that called a tool that is denied or unknown. */
  async refusal(name: string): Promise<string> {
    // The tools that were last on offer may stand in for the agent's, and so seem to be allowed.
    return (
      (await this.#backend.later((background) => this.#inner.refusal(background, name))) ??
      `The tool '${name}' is not available, and was not run.`
    );
  }

  search(query: string): Promise<string> {
    return this.#backend.later((background) => this.#inner.search(background, query));
  }

  /** Loads an allowed tool that the model named unseen, and tells the model what became of it. */
  answerUnlisted(name: string): Promise<string> {
    return this.#backend.later((background) => this.#inner.answerUnlisted(background, name));
  }

  /** Records a call. A store that cannot be written gives a warning. */
  record(name: string, failed: boolean): Promise<void> {
    return this.#backend.later((background) => this.#inner.record(background, name, failed));
  }

  #json(input: StepInput): string {
    return stringify({ ...input, subagent: this.#subagent, states: this.#notes.map((note) => note.state) });
  }
}

/** Some providers give `NaN` for a count that they lack. */
function tokenCount(given: number | undefined): number {
  return Number.isSafeInteger(given) ? Math.max(given!, 0) : 0;
}
