// LangChain's tools: its own classes, and the plain objects that providers take.

import { convertToOpenAITool } from "@langchain/core/utils/function_calling";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import type { Offered, OfferedTools } from "../adapter/tools.js";
import { isObject } from "../checks.js";
import type { JsonObject } from "../json.js";

/** The name of a tool that is routed. A provider's built-in has a type of its own, or no name. */
export function routedName(tool: JsonObject): string | undefined {
  if (!("schema" in tool) && ![undefined, "function", "custom"].includes(tool.type)) return undefined;
  return typeof bodyOf(tool).name === "string" ? bodyOf(tool).name : undefined;
}

export function offer(tools: OfferedTools, tool: JsonObject): Offered {
  const body = bodyOf(tool);
  const { name, description, metadata } = body;
  const schema = body.schema ?? body.parameters ?? body.input_schema ?? body.inputSchema;
  return (
    tools.known(tool, name, description, schema) ??
    tools.keep(tool, schema, { name, description, metadata, inputSchema: schema && toJsonSchema(schema) })
  );
}

function bodyOf(tool: JsonObject): JsonObject {
  return tool.function ?? tool.custom ?? tool.toolSpec ?? tool;
}

/** Defined by the provider, or hidden until the provider's search finds it. */
export function isLoadedElsewhere(tool: JsonObject): boolean {
  return Boolean(tool.defer_loading || tool.extras?.defer_loading || tool.extras?.providerToolDefinition);
}

/** The tool as one that the provider loads only when it is revealed. An agent refuses a changed copy of a `Runnable`. */
function deferred(tool: JsonObject): JsonObject {
  if ("schema" in tool) {
    const { name, description, schema } = tool;
    return { name, description, schema, extras: { ...tool.extras, defer_loading: true } };
  }
  if (!tool.function) return { ...tool, defer_loading: true };
  const { name, description, parameters } = tool.function;
  return { name, description, input_schema: parameters, defer_loading: true };
}

/** The names in a tool choice. Providers nest them in many ways, and `allowed_tools` has several. */
export function forcedNames(choice: unknown): string[] {
  if (!isObject(choice)) return typeof choice === "string" ? [choice] : [];
  const entries = Object.entries(choice).filter(([key]) => key !== "type" && key !== "mode");
  return entries.flatMap(([, item]) => forcedNames(item));
}

/** How a provider is told of tools between messages. */
export interface Revealer {
  /** What the request declares of tools that wait to be revealed. */
  waiting(tools: JsonObject[]): JsonObject[];
  /** The content of the system message that reveals these tools. */
  addition(tools: JsonObject[]): { type: string }[];
}

const ANTHROPIC: Revealer = {
  waiting: (tools) => tools.map(deferred),
  addition: (tools) =>
    tools.map((tool) => ({
      type: "tool_addition",
      tool: { type: "tool_reference", name: routedName(tool) },
    })),
};

const OPENAI: Revealer = {
  waiting: () => [],
  addition(tools) {
    const converted: JsonObject[] = tools.map((tool) => convertToOpenAITool(tool));
    const flat = converted.map((tool) => (tool.function ? { type: "function", ...tool.function } : tool));
    return [{ type: "additional_tools", role: "developer", tools: flat }];
  },
};

/** `undefined` for a model that takes tools only in the request's own list. */
export function revealer(model: JsonObject): Revealer | undefined {
  if (model.bound) return revealer(model.bound);
  if (!model.profile?.midConversationTools) return undefined;
  // A model that was named by a string stands for the provider's own.
  const provider = String(model["_defaultConfig"]?.modelProvider ?? model["_llmType"]());
  if (provider.includes("anthropic")) return ANTHROPIC;
  return provider.includes("openai") ? OPENAI : undefined;
}
