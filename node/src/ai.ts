/**
 * toolcue for the Vercel AI SDK, versions 6 and 7.
 *
 * ```ts
 * const toolcue = new Toolcue({ store: ".toolcue" });
 * await toolcue.wrap(generateText)({ model, tools, prompt, stopWhen: stepCountIs(20) });
 * ```
 *
 * @module
 */

import { AdapterBackend } from "./adapter/backend.js";
import type { AdapterOptions, Scope } from "./adapter/options.js";
import { readScope } from "./adapter/scope.js";
import { Hooks, type Settings } from "./ai/hooks.js";
import { isObject, text, wrongType } from "./checks.js";
import type { Router } from "./router.js";

export type { AdapterOptions, Scope, StepReport } from "./adapter/options.js";

export interface RunOptions extends Scope {
  /** Your id of the conversation, which it is recorded under. Runs with the same id are one conversation. */
  conversation?: string;
}

/** What version 7's `toolSearch` takes as its `search`. */
export type Search = (options: {
  query: string;
  tools: { name: string; description?: string }[];
}) => Promise<string[]>;

/** Shows the model a working set of the tools, and records the calls that it makes. Make one, and keep it. */
export class Toolcue {
  readonly #backend: AdapterBackend;

  constructor(options?: AdapterOptions) {
    this.#backend = new AdapterBackend(options);
  }

  /** The router behind it, whose `tracker` has the history. */
  get router(): Router {
    return this.#backend.router;
  }

  /**
   * Adds routing to `generateText` or `streamText`, or to the settings that an agent's `prepareCall` gets. A
   * call's own `prepareStep`, `activeTools` and repair of tool calls still apply.
   *
   * @param run The conversation's id, and the store and filters of its user.
   */
  wrap<T extends object>(target: T, ...run: [run?: RunOptions | null]): T {
    const [scope, { conversation }] = readScope(run, { conversation: text });
    const routed = (settings: unknown) => {
      if (!isObject(settings) || "generate" in settings) {
        throw wrongType("what toolcue wraps", "generateText, streamText or their settings", settings);
      }
      return {
        ...settings,
        ...new Hooks(this.#backend, settings as Settings, scope, conversation).overrides(),
      };
    };
    if (typeof target !== "function") return routed(target) as T;
    return ((settings: unknown) => (target as (settings: object) => unknown)(routed(settings))) as T;
  }

  /** A ranker for version 7's own search: `toolSearch({ search: toolcue.search() })`. It only reads history. */
  search(...scope: [scope?: Scope | null]): Search {
    const [checked] = readScope(scope, {});
    return async ({ query, tools }) => {
      const backend = this.#backend;
      const list = backend.tools.list(tools.map((tool) => backend.tools.read(tool)));
      const session = backend.session(undefined, undefined, backend.inherited(checked));
      return backend.later((background) => session.rank(background, list, query));
    };
  }
}
