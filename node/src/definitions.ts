// The frameworks' tool objects as plain definitions. They hold a schema as an object of their own, or of Zod's.

import { isIterable, isObject } from "./checks.js";
import { CatalogError } from "./errors.js";

const AI_SDK_SCHEMA = Symbol.for("vercel.ai.schema");

/** https://standardschema.dev/json-schema */
interface StandardSchema {
  jsonSchema?: { input(options: { target: string; libraryOptions?: object }): unknown };
}

/** `tools` with each of LangChain's tools, or the AI SDK's object of tools, replaced by definitions. */
export function plainTools(tools: unknown): unknown {
  if (isIterable(tools) && !(tools instanceof Map)) return Array.from(tools, plainTool);
  const entries = isObject(tools) ? Object.entries(tools) : [];
  if (!entries.some(([, tool]) => isObject(tool) && isSchemaObject(tool.inputSchema))) return tools;
  return entries.map(([name, tool]) => plainTool({ ...(tool as object), name }));
}

export function plainTool(tool: unknown): unknown {
  if (!isObject(tool)) return tool;
  const isLangChains = typeof tool.invoke === "function" && "schema" in tool;
  if (!isLangChains && !isSchemaObject(tool.inputSchema)) return tool;
  const inputSchema = jsonSchema(isLangChains ? tool.schema : tool.inputSchema, String(tool.name));
  return { name: tool.name, description: tool.description, inputSchema };
}

function isSchemaObject(schema: unknown): boolean {
  return (
    typeof schema === "function" || (isObject(schema) && ("~standard" in schema || AI_SDK_SCHEMA in schema))
  );
}

function jsonSchema(schema: unknown, tool: string): unknown {
  if (!isSchemaObject(schema)) return schema;
  const fields = schema as Record<PropertyKey, unknown>;
  let converted = fields.jsonSchema;
  if ("~standard" in fields) {
    const options = { target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } };
    converted = (fields["~standard"] as StandardSchema).jsonSchema?.input(options);
  } else if (typeof schema === "function") {
    // The AI SDK's lazy schema.
    return jsonSchema(schema(), tool);
  }
  if (!isObject(converted) || "then" in converted) {
    throw new CatalogError(`the schema of "${tool}" gives no JSON Schema; pass one, or use Zod 4.2 or later`);
  }
  return converted;
}
