// A reply on its way from the provider to the SDK, whole or as a stream.

import type { Conversation, Step } from "../adapter/conversation.js";
import type { Note } from "../adapter/messages.js";
import { CALL_TOOL, realCall } from "../adapter/provider.js";
import { type JsonObject, parseObject } from "../json.js";

/** What the model and the tools of one step share. */
export interface ModelCall {
  conversation: Conversation;
  step: Step;
  activeTools: string[];
  searchTool: string | undefined;
  /** The answers to the reply's searches, by the id of the call. */
  answers: Map<string, string>;
}

/** A part of a reply or of its stream. */
export type Part = JsonObject & { type: string };

/** Turns `call_tool` into the real call, and leaves notes on parts, which the SDK takes into stored messages. */
export class ReplyReader {
  readonly #call: ModelCall;
  /** The start of each streamed `call_tool`. It is held back, since the real name comes among the arguments. */
  readonly #held = new Map<string, Part>();
  /** The first text or call, which has the step's note. */
  #carrier: Part | undefined;
  /** In a stream, a text's later metadata replaces its earlier, so each text's latest is carried along. */
  readonly #textMetadata = new Map<string, object>();

  constructor(call: ModelCall) {
    this.#call = call;
  }

  /** The parts that the SDK gets in place of this one. */
  async read(part: Part): Promise<Part[]> {
    if (part.type === "finish") await this.recordUsage(part.usage);
    if (part.type === "tool-call") return this.#readCall(part);
    if (part.type === "text" || part.type.startsWith("text-")) return [this.#readText(part)];
    if (part.type === "tool-input-start" && part.toolName === CALL_TOOL && this.#call.step.hasCallTool) {
      this.#held.set(part.id, part);
    }
    return part.type.startsWith("tool-input-") && this.#held.has(part.id) ? [] : [part];
  }

  recordUsage(usage: JsonObject | undefined): Promise<void> {
    const { total: input, cacheRead: cached, cacheWrite: written } = usage?.inputTokens ?? {};
    return this.#call.conversation.recordUsage({
      input,
      cached,
      written,
      output: usage?.outputTokens?.total,
    });
  }

  async #readCall(given: Part): Promise<Part[]> {
    const { conversation, step, searchTool, answers } = this.#call;
    const id = given.toolCallId;
    const real = step.hasCallTool ? realCall(given.toolName, given.input) : undefined;
    const part: Part = real ? { ...given, toolName: real.name, input: real.json } : given;
    // A tool's result can hold no note. So the search runs now, and its call keeps what it has promised.
    const query = part.toolName === searchTool ? queryIn(part.input) : undefined;
    if (query !== undefined) answers.set(id, await conversation.search(query));

    this.#carrier ??= part;
    const note = {
      ...(part === this.#carrier && step.note),
      ...conversation.note,
      ...(real && { wrapped: [id] }),
    };
    const call = part === this.#carrier || real || query !== undefined ? withNote(part, note) : part;
    const start = this.#held.get(id);
    if (!start) return [call];
    return [
      { ...start, toolName: part.toolName },
      { type: "tool-input-delta", id, delta: part.input },
      { type: "tool-input-end", id },
      call,
    ];
  }

  #readText(part: Part): Part {
    if (part.id !== undefined && part.providerMetadata)
      this.#textMetadata.set(part.id, part.providerMetadata);
    // The SDK drops a text that stays empty.
    if (part.text || part.delta) this.#carrier ??= part;
    const replaces = part.id !== undefined && part.id === this.#carrier?.id && part.providerMetadata;
    if (part !== this.#carrier && !replaces) return part;
    return withNote(
      { ...part, providerMetadata: part.providerMetadata ?? this.#textMetadata.get(part.id) },
      this.#call.step.note,
    );
  }
}

function withNote(part: Part, note: Note): Part {
  return { ...part, providerMetadata: { ...part.providerMetadata, toolcue: note } };
}

/** Arguments that do not fit are left to the SDK, which tells the model. */
function queryIn(json: string): string | undefined {
  const query = parseObject(json)?.query;
  return typeof query === "string" ? query : undefined;
}
