/**
 * A tool router for LLM agents: a short list of tools for each step.
 *
 * ```ts
 * const router = new Router(tools, { store: ".toolcue", coOccurrenceWeight: "auto" });
 * const session = router.session();
 * session.ask("summarise my unread mail");
 * const toolsForTheModel = session.route({ workingSet: "list", provider: "openai" }).definitions;
 * session.record("search_emails");
 * ```
 *
 * `toolcue/ai` and `toolcue/langchain` do this inside those frameworks.
 *
 * @module
 */

export { Adapter, type ConversationOptions } from "./adapter.js";
export type { AdapterOptions, Scope, StepReport } from "./adapter/options.js";
export type { Api } from "./adapter/provider.js";
export { Catalog, type Sources, type Tools } from "./catalog.js";
export type { Names, Path } from "./checks.js";
export {
  CatalogError,
  LogError,
  SettingError,
  StoreBusyError,
  StoreError,
  StoreFullError,
  ToolcueError,
} from "./errors.js";
export type * from "./history.js";
export type { JsonObject } from "./json.js";
export type { Limits, Prices, Provider, TaskBudget } from "./limits.js";
export { type RouteOptions, Router, type RouterOptions, type Weight } from "./router.js";
export {
  type CallOptions,
  type ProviderRequest,
  Session,
  type StepOptions,
  type ToolCall,
} from "./session.js";
export { type Hit, type NearMiss, Shortlist } from "./shortlist.js";
export { CoOccurrenceTracker } from "./tracker.js";
export type { Filter, ForgetOptions, Format, Store, TrackerOptions } from "./tracker.js";
