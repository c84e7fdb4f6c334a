// The model of one step. It sends the tools in the router's order, and leaves the step's note on its reply.

import { gateway, type LanguageModel, type LanguageModelMiddleware, wrapLanguageModel } from "ai";
import type { Step } from "../adapter/backend.js";
import { inlineRequest } from "../adapter/inline.js";
import type { Note } from "../adapter/messages.js";
import { annotateSpan } from "../adapter/observe.js";
import { noteOn } from "./messages.js";

type Params = Parameters<NonNullable<LanguageModelMiddleware["transformParams"]>>[0]["params"];
type Prompt = Params["prompt"];
type Wrappable = Parameters<typeof wrapLanguageModel>[0]["model"];

/** How a provider is told of tools between messages. */
interface Revealer {
  /** Its key in provider options. */
  key: string;
  /** The options of a tool that waits to be revealed. */
  waiting: object;
  /** The options of the system message that reveals these tools. */
  addition(names: string[]): object;
}

const ANTHROPIC: Revealer = {
  key: "anthropic",
  waiting: { deferLoading: true },
  addition: (names) => ({ toolChanges: names.map((toolName) => ({ type: "tool_addition", toolName })) }),
};

const OPENAI: Revealer = {
  key: "openai",
  waiting: { omitFromRequestTools: true },
  // The provider goes by the name, and sends the tool's own definition.
  addition: (names) => ({
    additionalTools: names.map((name) => ({ type: "function", name, parameters: {} })),
  }),
};

/** `undefined` for a model that takes tools only in the request's own list. */
export function revealer(model: LanguageModel): Revealer | undefined {
  if (typeof model === "string") return undefined;
  if (model.provider.startsWith("anthropic")) return ANTHROPIC;
  // OpenAI's provider for version 6 cannot.
  return model.provider === "openai.responses" && model.specificationVersion >= "v4" ? OPENAI : undefined;
}

/** `others` are the tools that are not routed, which go first. */
export function stepModel(model: LanguageModel, step: Step, others: string[]): LanguageModel {
  const middleware = {
    async transformParams({ params }) {
      // With the SDK's telemetry on, this is inside the span of the model call.
      annotateSpan(step.attributes);
      return arranged(params, step, others, revealer(model));
    },
    async wrapGenerate({ doGenerate }) {
      const result = await doGenerate();
      return { ...result, content: result.content.map(noting(step.note)) };
    },
    async wrapStream({ doStream }) {
      const result = await doStream();
      const withNote = noting(step.note);
      const stream = result.stream.pipeThrough(
        new TransformStream({ transform: (part, controller) => controller.enqueue(withNote(part)) }),
      );
      return { ...result, stream };
    },
  } as LanguageModelMiddleware;
  return wrapLanguageModel({ model: resolved(model), middleware });
}

/** The user's own `prepareStep` may name a model by its id, which the SDK's global provider resolves. */
function resolved(model: LanguageModel): Wrappable {
  return (
    typeof model === "string" ? (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(model) : model
  ) as Wrappable;
}

function arranged(
  params: Params,
  { send, allowed, note }: Step,
  others: string[],
  inline?: Revealer,
): Params {
  const addition = (names: string[]) => {
    const providerOptions = { [inline!.key]: inline!.addition(names) };
    return { role: "system", content: "", providerOptions } as Prompt[number];
  };
  const { loaded, deferred, messages } = allowed
    ? inlineRequest({ send, allowed, note }, params.prompt, noteOn, addition)
    : { loaded: send, deferred: [], messages: params.prompt };
  const places = new Map([...others, ...loaded, ...deferred].map((name, place) => [name, place]));
  const placeOf = (tool: { name: string }) => places.get(tool.name) ?? -1;
  const tools = params.tools
    ?.toSorted((a, b) => placeOf(a) - placeOf(b))
    .map((tool) => {
      if (!inline || tool.type !== "function" || placeOf(tool) < others.length + loaded.length) return tool;
      const own = { ...tool.providerOptions?.[inline.key], ...inline.waiting };
      return { ...tool, providerOptions: { ...tool.providerOptions, [inline.key]: own } };
    });
  return { ...params, tools, prompt: messages.map(withoutNote) };
}

/** A gateway would send the notes on, since it cannot know whose they are. */
function withoutNote(message: Prompt[number]): Prompt[number] {
  if (typeof message.content === "string") return message;
  const content = message.content.map((part) => {
    if (!part.providerOptions?.toolcue) return part;
    const { toolcue: _, ...providerOptions } = part.providerOptions;
    return {
      ...part,
      providerOptions: Object.keys(providerOptions).length > 0 ? providerOptions : undefined,
    };
  });
  return { ...message, content } as Prompt[number];
}

interface ReplyPart {
  type: string;
  id?: string;
  text?: string;
  delta?: string;
  providerMetadata?: object;
}

/** Puts the note on the first text or call of a reply, from where the SDK takes it into stored messages. */
function noting(note: Note) {
  let carrier: ReplyPart | undefined;
  // In a stream, a text's later metadata replaces its earlier, so each text's latest is carried along.
  const textMetadata = new Map<string | undefined, object>();
  return <P extends ReplyPart>(part: P): P => {
    const isText = part.type === "text" || part.type.startsWith("text-");
    if (isText && part.id !== undefined && part.providerMetadata)
      textMetadata.set(part.id, part.providerMetadata);
    // The SDK drops a text that stays empty.
    if (part.type === "tool-call" || (isText && (part.text || part.delta))) carrier ??= part;
    const replaces = isText && part.id !== undefined && part.id === carrier?.id && part.providerMetadata;
    if (part !== carrier && !replaces) return part;
    const own = part.providerMetadata ?? textMetadata.get(part.id);
    return { ...part, providerMetadata: { ...own, toolcue: note } };
  };
}
