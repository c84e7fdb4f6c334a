// Puts a step's tools, additions and cache marks into what the SDK gives its provider.

import type { LanguageModelMiddleware, ToolResultPart } from "ai";
import { withAdditions } from "../adapter/additions.js";
import type { Addition, Sent, Step } from "../adapter/conversation.js";
import { type Api, CALL_TOOL, cacheMarks } from "../adapter/provider.js";
import type { JsonObject } from "../json.js";
import { hasFailed, notesOn, outputText } from "./messages.js";

export type Params = Parameters<NonNullable<LanguageModelMiddleware["transformParams"]>>[0]["params"];
type Message = Params["prompt"][number];
type Tool = NonNullable<Params["tools"]>[number];

export function requestOf(params: Params, step: Step, api: Api): Params {
  const prompt = withAdditions(
    step.hasCallTool ? throughCallTool(params.prompt) : params.prompt,
    step.additions,
    (message) => notesOn(message).length,
    (soFar, addition) => add(soFar, addition, api),
  );
  const tools = toolsOf(params, step, api);
  const request = withoutNotes({ ...params, prompt, tools: tools.length > 0 ? tools : undefined });
  return step.markAfter === null ? request : marked(request, step.markAfter);
}

function toolsOf({ tools = [] }: Params, step: Step, api: Api): Tool[] {
  const active = new Map(tools.map((tool) => [tool.name, tool]));
  const own = step.ownTools.map((tool) => standIn(tool));
  const listed = step.send.flatMap((name) => {
    const [kept, tool] = [step.kept.get(name), active.get(name)];
    if (kept) return standIn(kept, step.extras.get(name));
    // A stand-in cannot tell an empty description from none, so neither is sent.
    return tool?.type === "function" ? { ...tool, description: tool.description || undefined } : (tool ?? []);
  });
  const added = step.additions.flatMap((addition) => addition.names);
  const placed = new Set([...own.map((tool) => tool.name), ...step.send, ...added]);
  const fixed = tools.filter((tool) => !placed.has(tool.name));
  // These providers take an added tool's definition from the request's tools, where it must not be shown.
  const hidden =
    api === "messages"
      ? { providerOptions: { anthropic: { deferLoading: true } } }
      : { providerOptions: { openai: { omitFromRequestTools: true } }, strict: false };
  const declared = step.additions
    .flatMap((addition) => addition.tools)
    .filter((tool) => !step.send.includes(tool.name))
    .map((tool) => standIn(tool, hidden));
  return [...fixed, ...own, ...listed, ...declared];
}

function standIn({ name, description, inputSchema }: Sent, extras?: JsonObject): Tool {
  return { ...extras, type: "function", name, description: description || undefined, inputSchema };
}

/** The model sees the calls that it made through `call_tool` as it wrote them. */
function throughCallTool(prompt: Message[]): Message[] {
  let wrapped = new Set<string>();
  return prompt.map((message) => {
    if (message.role === "assistant")
      wrapped = new Set(notesOn(message).flatMap((note) => note.wrapped ?? []));
    if (wrapped.size === 0 || typeof message.content === "string") return message;
    const content = message.content.map((part) => {
      if (!("toolName" in part) || !wrapped.has(part.toolCallId)) return part;
      const input = "input" in part && { input: { name: part.toolName, arguments: part.input } };
      return { ...part, ...input, toolName: CALL_TOOL };
    });
    return { ...message, content } as Message;
  });
}

function add(soFar: Message[], { text, tools }: Addition, api: Api): void {
  if (text !== null) {
    // Some models refuse a user's message after a result, or two in a row.
    const longer = withText(soFar.at(-1), text);
    if (longer) soFar.pop();
    soFar.push(longer ?? { role: "user", content: [{ type: "text", text }] });
  }
  if (tools.length === 0) return;
  const toolChanges = tools.map(({ name }) => ({ type: "tool_addition", toolName: name }));
  const additionalTools = tools.map(({ name }) => ({ type: "function", name, parameters: {} }));
  const providerOptions: JsonObject =
    api === "messages" ? { anthropic: { toolChanges } } : { openai: { additionalTools } };
  soFar.push({ role: "system", content: "", providerOptions });
}

function withText(message: Message | undefined, text: string): Message | undefined {
  if (message?.role === "user") return { ...message, content: [...message.content, { type: "text", text }] };
  if (message?.role !== "tool") return undefined;
  const place = message.content.findLastIndex((part) => part.type === "tool-result");
  if (place < 0) return undefined;
  const result = message.content[place] as ToolResultPart;
  const { output: own } = result;
  const output =
    own.type === "content"
      ? { ...own, value: [...own.value, { type: "text", text }] }
      : { ...own, type: hasFailed(own) ? "error-text" : "text", value: `${outputText(own)}\n\n${text}` };
  return { ...message, content: message.content.with(place, { ...result, output } as never) };
}

/** A gateway would send the notes on, since it cannot know whose they are. */
export function withoutNotes(params: Params): Params {
  const prompt = params.prompt.map((message) => {
    if (typeof message.content === "string") return message;
    const content = message.content.map((part) => {
      if (!part.providerOptions?.toolcue) return part;
      const { toolcue: _, ...others } = part.providerOptions;
      return { ...part, providerOptions: Object.keys(others).length > 0 ? others : undefined };
    });
    return { ...message, content } as Message;
  });
  return { ...params, prompt };
}

function marked(params: Params, after: string): Params {
  const items = (list: unknown): JsonObject[] => (Array.isArray(list) ? list : []);
  const parts = params.prompt.flatMap((message) => items(message.content));
  const outputs = parts.flatMap(({ output }) => (output ? [output, ...items(output.value)] : []));
  const marks = cacheMarks(
    [params, ...items(params.tools), ...params.prompt, ...parts, ...outputs].map(markOn),
  );
  const tools = params.tools?.map((tool) => (tool.name === after ? withMark(tool, marks.tools) : tool));
  return withMark({ ...params, tools }, marks.end);
}

function markOn(holder: JsonObject | null): unknown {
  const options = holder?.providerOptions?.anthropic;
  return options?.cacheControl ?? options?.cache_control;
}

function withMark<T extends JsonObject>(holder: T, cacheControl: JsonObject | null): T {
  if (!cacheControl || markOn(holder)) return holder;
  const own = holder.providerOptions;
  return { ...holder, providerOptions: { ...own, anthropic: { ...own?.anthropic, cacheControl } } };
}
