// The compiled module, crates/node. A value that is not text or a number crosses as JSON.

import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { ToolcueError, typed } from "./errors.js";

/** What a function gives whose first argument is `background`: with `true`, a promise. */
export type Reply<T> = T | Promise<T>;
/** Work that can be done at once or on a thread of the library's. */
export type Work<T> = (background: boolean) => Reply<T>;

type Json = string;
type Maybe<T> = T | undefined;

export interface Catalog {
  onServer(server: string): Catalog;
  names(): string[];
  notices(): string[];
  resolve(name: string): string | null;
  definition(name: string): Json;
  definitions(provider: string): Json;
  originalNames(name: string, provider: string): Json;
}

export type Shortlist = { readonly kind: "Shortlist" };

export interface Tracker {
  path(): string | null;
  damage(): string[];
  record(background: boolean, before: string, after: string): Reply<void>;
  score(before: string, after: string): number;
  topK(before: string, k: number): Json;
  learn(background: boolean, items: [Json, Maybe<string>][]): Reply<Json>;
  learnLogs(background: boolean, paths: string[], strict: boolean): Reply<Json>;
  export(background: boolean, format: string, filter: object): Reply<string>;
  chains(background: boolean, filter: object, top: number): Reply<Json>;
  stats(background: boolean): Reply<Json>;
  verify(background: boolean): Reply<Json>;
  rename(background: boolean, oldName: string, newName: string): Reply<Json>;
  forget(background: boolean, options: object): Reply<Json>;
}

export interface Session {
  ask(background: boolean, request: string): Reply<void>;
  route(background: boolean, limits: Json): Reply<Shortlist>;
  step(background: boolean, input: Json, tools?: ToolList, limits?: Json): Reply<Json>;
  request(background: boolean, api: string, body: Json, saved: Maybe<string>): Reply<Json>;
  reply(background: boolean, reply: Json): Reply<Json>;
  recordUsage(background: boolean, usage: Json): Reply<void>;
  search(background: boolean, query: string, limits?: Json): Reply<string>;
  refusal(background: boolean, name: string, limits?: Json): Reply<string | null>;
  whyNot(background: boolean, name: string, limits?: Json): Reply<string | null>;
  answerUnlisted(background: boolean, name: string): Reply<string>;
  record(
    background: boolean,
    tool: string,
    failed: boolean,
    together?: boolean,
    said?: string,
    result?: string,
  ): Reply<void>;
  resume(background: boolean, soFar: Json, shown: string[]): Reply<void>;
  resumeCalls(background: boolean, input: Json, tools?: ToolList): Reply<void>;
  isAt(background: boolean, state: Maybe<string>): Reply<boolean>;
  state(): string | null;
  offer(background: boolean, tools: ToolList): Reply<string[]>;
  passesFilters(background: boolean, name: string, tool: Maybe<OfferedTool>): Reply<boolean>;
  rank(background: boolean, tools: ToolList, query: string): Reply<string[]>;
  transcript(): Json;
}

export interface Router {
  route(
    background: boolean,
    request: string,
    isJson: boolean,
    limits: Json,
    after: Maybe<string[]>,
    shown: Maybe<string[]>,
    found: Maybe<string[]>,
  ): Reply<Shortlist>;
  routeBatch(background: boolean, requests: [string, boolean][], limits: Json): Reply<Shortlist[]>;
  takeWarnings(): string[] | null;
  session(name: Maybe<string>): Session;
  catalog(): Catalog;
  setCatalog(background: boolean, catalog: Catalog): Reply<void>;
  insert(background: boolean, definition: Json): Reply<boolean>;
  remove(background: boolean, name: string): Reply<boolean>;
  allows(name: string, limits: Json): boolean;
  suggest(name: string, limits: Json): string[];
  refit(background: boolean): Reply<void>;
  digest(background: boolean, maxChars: number, limits: Json): Reply<string>;
  audit(background: boolean, limits: Json): Reply<Json>;
  deferredTools(limits: Json): Json;
}

export type OfferedTool = { readonly kind: "OfferedTool" };
export type ToolList = { readonly kind: "ToolList" };

export interface Adapter {
  searchTool(): string | null;
  tool(definition: Json, server: Maybe<string>): OfferedTool;
  setCatalog(catalog: Catalog): void;
  toolList(tools: OfferedTool[]): ToolList;
  filtersAllow(filters: Json, name: string, tool: Maybe<OfferedTool>): boolean;
  session(
    key: Maybe<string>,
    name: Maybe<string>,
    folder: Maybe<string>,
    tracker: Maybe<Tracker>,
    filters: Json,
  ): Session;
  takeNotices(): string[];
}

interface Module {
  shortlistNames(list: Shortlist): Json;
  shortlistHits(list: Shortlist): Json;
  shortlistDetails(list: Shortlist): Json;
  shortlistDefinitions(list: Shortlist): Json;
  shortlistVerdict(list: Shortlist): "good" | "weak" | "none";
  shortlistWhyNot(list: Shortlist, name: string): string | null;
  shortlistDeferredTools(list: Shortlist): Json;
  shortlistReveal(list: Shortlist, callId: Maybe<string>): Json;
  shortlistReply(list: Shortlist, explain: boolean): Json;
  hitDefinition(list: Shortlist, place: number): Json;
  hitExplanation(list: Shortlist, place: number): string;
  searchTool(): Json;
  cacheMarks(own: Json): Json;
  realCall(given: Json): [name: string, input: Json] | null;
  openAdapter(router: Router, limits: Json, options: object, catalog: Maybe<Catalog>): Adapter;
  catalogFromJson(background: boolean, json: Json): Reply<Catalog>;
  catalogFromSources(background: boolean, sources: [Maybe<string>, string][]): Reply<Catalog>;
  openTracker(background: boolean, path: Maybe<string>, options: object): Reply<Tracker>;
  openRouter(
    background: boolean,
    catalog: Catalog,
    tracker: Tracker,
    weight: string,
    settings: Maybe<string>,
    embeddings: Maybe<string>,
  ): Reply<Router>;
}

function load(): Module {
  const platform = `${process.platform}-${process.arch}`;
  const file = `./toolcue.${platform}.node`;
  if (!existsSync(new URL(file, import.meta.url))) {
    throw new ToolcueError(
      `toolcue has no library for ${platform}; install it from source on this platform, ` +
        "and keep it out of bundles",
    );
  }
  return createRequire(import.meta.url)(file);
}

export const native: Module = load();

/** Does the work on this thread. */
export function now<T>(work: Work<T>): T {
  try {
    return work(false) as T;
  } catch (error) {
    throw typed(error);
  }
}

/** Does the work off the event loop. */
export async function later<T>(work: Work<T>): Promise<T> {
  try {
    return await work(true);
  } catch (error) {
    throw typed(error);
  }
}

/** The same work, with `convert` applied to its result. */
export function mapped<T, U>(work: Work<T>, convert: (value: T) => U): Work<U> {
  return (background) => (background ? (work(true) as Promise<T>).then(convert) : convert(work(false) as T));
}

/** Runs work off the event loop, in the order that it was asked for. */
export class Queue {
  #last: Promise<unknown> = Promise.resolve();

  later<T>(work: Work<T>): Promise<T> {
    const result = this.#last.then(() => later(work));
    this.#last = result.catch(() => {});
    return result;
  }
}
