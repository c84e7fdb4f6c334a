// The adapters' own layer, for a framework that has no adapter.

import { AdapterBackend, SEARCH } from "./adapter/backend.js";
import type { AdapterOptions, Scope } from "./adapter/options.js";
import { readScope } from "./adapter/scope.js";
import { Catalog, type Tools } from "./catalog.js";
import { text } from "./checks.js";
import type { JsonObject } from "./json.js";
import { mapped, now } from "./native.js";
import type { Router } from "./router.js";
import { Session } from "./session.js";
import { Shortlist } from "./shortlist.js";

export interface ConversationOptions extends Scope {
  /** What it is known and recorded by, such as a thread id. Without one, it is a new conversation. */
  id?: string;
  /** The `Session.state` that was saved with its messages, if there is one. */
  state?: string;
}

/** What the framework adapters do, for any other framework or a loop on a provider's client. Make one, and keep it. */
export class Adapter {
  readonly #backend: AdapterBackend;

  /** @param tools All the tools of all users. */
  constructor(tools: Tools, options?: AdapterOptions) {
    this.#backend = new AdapterBackend(options, now(Catalog.read(tools)));
  }

  /** The router behind it, whose `tracker` has the history. */
  get router(): Router {
    return this.#backend.router;
  }

  /** The search tool's definition, in MCP's shape. `undefined` if the model is shown every tool. */
  get searchTool(): JsonObject | undefined {
    const name = this.#backend.searchTool;
    return name === undefined ? undefined : { ...structuredClone(SEARCH), name };
  }

  /** Replaces the tools. Conversations have them from their next step on. */
  setCatalog(tools: Tools): void {
    this.#backend.adapter.setCatalog(now(Catalog.read(tools)));
  }

  /** The session of one conversation, for one run. */
  conversation(...options: [options?: ConversationOptions | null]): Session {
    const [scope, { id, state }] = readScope(options, { id: text, state: text });
    const backend = this.#backend;
    return new Session(backend.session(id, id, backend.inherited(scope)), {
      listing: (work) => mapped(work, (inner) => new Shortlist(inner)),
      notify: () => backend.notify(),
      onStep: backend.onStep,
      state,
    });
  }
}
