// The real name of a `call_tool` comes among its arguments, so a stream is held back from the first one on.

import type { CallbackManagerForLLMRun } from "@langchain/core/callbacks/manager";
import type { AIMessageChunk } from "@langchain/core/messages";
import type { ChatGenerationChunk } from "@langchain/core/outputs";
import { CALL_TOOL, realCall } from "../adapter/provider.js";
import type { JsonObject } from "../json.js";
import { unwrap } from "./calls.js";

/** The end of a stream of chunks, as one chunk. */
export class HeldChunks {
  #whole: ChatGenerationChunk | undefined;

  /** Whether the chunk was held back. */
  holds(chunk: ChatGenerationChunk | undefined): boolean {
    const calls = (chunk?.message as AIMessageChunk | undefined)?.tool_call_chunks;
    if (!chunk || !(this.#whole || calls?.some((call) => call.name === CALL_TOOL))) return false;
    this.#whole = this.#whole?.concat(chunk) ?? chunk;
    return true;
  }

  release(wrapped: Set<string>): ChatGenerationChunk[] {
    if (this.#whole) unwrap(this.#whole.message, wrapped);
    return this.#whole ? [this.#whole] : [];
  }
}

/** A model tells its callbacks of each chunk by itself. Gives a manager that holds those back, and their release. */
export function heldCallbacks(
  manager: CallbackManagerForLLMRun | undefined,
  wrapped: Set<string>,
): [CallbackManagerForLLMRun | undefined, () => Promise<void>] {
  const held = new HeldChunks();
  const handleLLMNewToken: CallbackManagerForLLMRun["handleLLMNewToken"] = async (...given) => {
    if (!held.holds(given[5]?.chunk as ChatGenerationChunk)) await manager!.handleLLMNewToken(...given);
  };
  const release = async () => {
    for (const chunk of held.release(wrapped)) {
      await manager!.handleLLMNewToken(chunk.message.text, undefined, undefined, undefined, undefined, {
        chunk,
      });
    }
  };
  return [manager && Object.assign(Object.create(manager), { handleLLMNewToken }), release];
}

/** The same for a stream of content blocks' events. */
export async function* unwrappedEvents(
  events: AsyncIterable<JsonObject>,
  wrapped: Set<string>,
): AsyncGenerator<JsonObject> {
  const held: JsonObject[] = [];
  for await (const event of events) {
    if (held.length > 0 || (event.content ?? event.delta?.fields)?.name === CALL_TOOL) held.push(event);
    else yield event;
  }
  const calls = new Map<number, { name: string; json: string; id: string }>();
  for (const { event, index, content } of held) {
    const real = event === "content-block-finish" && realCall(content.name, content.args);
    if (!real) continue;
    calls.set(index, { ...real, id: content.id });
    wrapped.add(content.id);
  }
  for (const each of held) {
    const call = calls.get(each.index);
    if (!call) {
      yield each;
    } else if (each.event === "content-block-start") {
      yield { ...each, content: { ...each.content, name: call.name, args: "" } };
    } else if (each.event === "content-block-finish") {
      const fields = { type: "tool_call_chunk", id: call.id, name: call.name, args: call.json };
      yield { event: "content-block-delta", index: each.index, delta: { type: "block-delta", fields } };
      yield { ...each, content: { ...each.content, name: call.name, args: JSON.parse(call.json) } };
    }
  }
}
