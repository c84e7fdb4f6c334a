import { isIterable, isObject, isPath, list, path, readOptions, text, wrongType } from "./checks.js";
import type { Path } from "./checks.js";
import { plainTools } from "./definitions.js";
import { CatalogError, warn } from "./errors.js";
import { catalogJson, type JsonObject } from "./json.js";
import type { Provider } from "./limits.js";
import { later, mapped, native, now } from "./native.js";
import type * as Native from "./native.js";

/**
 * A `Catalog`, the path of a file, or its parsed content: a list of MCP, OpenAI, Anthropic or Gemini tools, an
 * MCP `tools/list` result, or an OpenAPI document. Also a list of LangChain's tools, or the AI SDK's `tools`.
 */
export type Tools = Catalog | Path | object;
/** Files, or an object of files by the name of their server. */
export type Sources = Iterable<Path> | Record<string, Path>;

/** Tools in the order of their names, each with its definition as it was read. */
export class Catalog implements Iterable<string> {
  #inner: Native.Catalog;

  /**
   * Entries that are no tool are skipped, with a `ToolcueWarning`.
   *
   * @param options.server Renames each tool to `server__name`.
   */
  constructor(tools: Tools = [], options?: { server?: string }) {
    const { server } = readOptions(options, { server: text });
    const inner = now(Catalog.read(tools));
    this.#inner = server === undefined ? inner : inner.onServer(server);
  }

  /** Reads several files as one catalog. */
  static fromSources(sources: Sources): Catalog {
    return Catalog.wrapping(now(readSources(sources)));
  }

  /** `fromSources`, off the event loop. */
  static async fromSourcesAsync(sources: Sources): Promise<Catalog> {
    return Catalog.wrapping(await later(readSources(sources)));
  }

  /** @internal */
  static wrapping(inner: Native.Catalog): Catalog {
    const catalog = new Catalog();
    catalog.#inner = inner;
    return catalog;
  }

  /** @internal */
  static read(tools: Tools): Native.Work<Native.Catalog> {
    if (tools instanceof Catalog) return () => tools.#inner;
    if (isPath(tools)) return readSources([tools]);
    if (!isObject(tools)) throw wrongType("tools", "a path or a list of definitions", tools);
    const json = catalogJson(plainTools(tools));
    return mapped((background) => native.catalogFromJson(background, json), withWarnings);
  }

  /** The tools' names. */
  get names(): string[] {
    return this.#inner.names();
  }

  get size(): number {
    return this.names.length;
  }

  has(name: string): boolean {
    return this.resolve(name) === name;
  }

  /** The definition of the tool of exactly this name. */
  get(name: string): JsonObject | undefined {
    return JSON.parse(now(() => this.#inner.definition(text(name, "name")))) ?? undefined;
  }

  /** The name of the tool that a logged or provider-safe name stands for. */
  resolve(name: string): string | undefined {
    return this.#inner.resolve(text(name, "name")) ?? undefined;
  }

  /** Every definition, in the shape that `provider` takes. */
  definitions(provider: Provider = "mcp"): JsonObject[] {
    return JSON.parse(now(() => this.#inner.definitions(text(provider, "provider"))));
  }

  /** A call's arguments under the tool's own names, where `provider` needed them respelt. */
  restoreArguments(name: string, args: JsonObject, provider: Provider): JsonObject {
    const json = now(() => this.#inner.originalNames(text(name, "name"), text(provider, "provider")));
    if (json === "null") throw new CatalogError(`there is no tool "${name}"`);
    const original = new Map<string, string>(Object.entries(JSON.parse(json)));
    return Object.fromEntries(Object.entries(args).map(([key, value]) => [original.get(key) ?? key, value]));
  }

  [Symbol.iterator](): Iterator<string> {
    return this.names[Symbol.iterator]();
  }
}

function readSources(sources: Sources): Native.Work<Native.Catalog> {
  let pairs: [string | undefined, string][];
  if (isObject(sources) && !isIterable(sources) && !isPath(sources)) {
    pairs = Object.entries(sources).map(([server, file]) => [server, path(file, server)]);
  } else {
    pairs = list(isPath(sources) ? [sources] : sources, "sources", path).map((file) => [undefined, file]);
  }
  return mapped((background) => native.catalogFromSources(background, pairs), withWarnings);
}

function withWarnings(catalog: Native.Catalog): Native.Catalog {
  warn(catalog.notices());
  return catalog;
}
