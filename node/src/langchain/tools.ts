// LangChain's tools: its own classes, and the plain objects that providers take.

import { toJsonSchema } from "@langchain/core/utils/json_schema";
import type { Sent } from "../adapter/conversation.js";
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

/** A tool that is only there to be sent. It is no `Runnable`, since an agent refuses a changed copy of one. */
export function standIn({ name, description, inputSchema }: Sent, extras?: JsonObject): JsonObject {
  return { name, description, schema: inputSchema, extras };
}

/** The names in a tool choice. Providers nest them in many ways, and `allowed_tools` has several. */
export function forcedNames(choice: unknown): string[] {
  if (!isObject(choice)) return typeof choice === "string" ? [choice] : [];
  const entries = Object.entries(choice).filter(([key]) => key !== "type" && key !== "mode");
  return entries.flatMap(([, item]) => forcedNames(item));
}
