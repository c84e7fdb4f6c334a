// A framework's tools in the compiled module. Reading hundreds takes far longer than a route, so they are kept.

import { isObject } from "../checks.js";
import { catalogJson } from "../json.js";
import { now } from "../native.js";
import type * as Native from "../native.js";
import { Lru } from "./lru.js";

/** An application may make its tool objects anew for each request, so equal definitions are known again. */
const KEPT_DEFINITIONS = 20_000;
/** Enough for the users that one process serves at a time. */
const KEPT_LISTS = 1024;

export interface Definition {
  name: string;
  description?: string;
  inputSchema?: unknown;
  /** A tool's `metadata`, where both frameworks' MCP clients put its annotations, and the AI SDK's its name. */
  metadata?: unknown;
}

export interface Offered {
  readonly name: string;
  readonly id: number;
  readonly inner: Native.OfferedTool;
}

export class OfferedTools {
  readonly #adapter: Native.Adapter;
  readonly #byObject = new WeakMap<object, { description: unknown; schema: unknown; offered: Offered }>();
  readonly #byDefinition = new Lru<Offered>(KEPT_DEFINITIONS);
  readonly #lists = new Lru<Native.ToolList>(KEPT_LISTS);
  readonly #listsByArray = new WeakMap<readonly Offered[], Native.ToolList>();
  #nextId = 0;

  constructor(adapter: Native.Adapter) {
    this.#adapter = adapter;
  }

  /** What was made of the framework's `tool`, if it has not changed since. */
  known(tool: object, name: string, description: unknown, schema: unknown): Offered | undefined {
    const known = this.#byObject.get(tool);
    const isSame =
      known?.offered.name === name && known.description === description && known.schema === schema;
    return isSame ? known.offered : undefined;
  }

  /** `schema` is the framework's own object, of which the definition has the JSON. */
  keep(tool: object, schema: unknown, definition: Definition): Offered {
    const offered = this.read(definition);
    this.#byObject.set(tool, { description: definition.description, schema, offered });
    return offered;
  }

  read({ name, description = "", inputSchema = {}, metadata }: Definition): Offered {
    const hints = isObject(metadata) ? metadata.annotations : undefined;
    const annotations = isObject(hints) && hints.readOnlyHint === true ? { readOnlyHint: true } : undefined;
    const json = catalogJson({ name, description, inputSchema, annotations });
    const server =
      isObject(metadata) && typeof metadata.clientName === "string" ? metadata.clientName : undefined;
    return this.#byDefinition.getOrAdd(json + (server ?? ""), () => ({
      name,
      id: this.#nextId++,
      inner: now(() => this.#adapter.tool(json, server)),
    }));
  }

  /** `tools` must not be changed afterwards. */
  list(tools: readonly Offered[]): Native.ToolList {
    let list = this.#listsByArray.get(tools);
    if (list === undefined) {
      const key = Buffer.from(new Uint32Array(tools.map((tool) => tool.id)).buffer).toString("latin1");
      list = this.#lists.getOrAdd(key, () => this.#adapter.toolList(tools.map((tool) => tool.inner)));
      this.#listsByArray.set(tools, list);
    }
    return list;
  }
}
