// The model of one step, which stands between the SDK and its provider.

import { gateway, type LanguageModel, type LanguageModelMiddleware, wrapLanguageModel } from "ai";
import { annotateSpan } from "../adapter/observe.js";
import type { ModelFacts } from "../adapter/provider.js";
import { isObject } from "../checks.js";
import { type ModelCall, type Part, ReplyReader } from "./reply.js";
import { type Params, requestOf, withoutNotes } from "./request.js";

type Wrappable = Parameters<typeof wrapLanguageModel>[0]["model"];

export function modelFacts(model: LanguageModel): ModelFacts {
  const { provider, modelId: name, specificationVersion } = resolved(model);
  if (provider.includes("anthropic") || (provider === "gateway" && name.startsWith("anthropic/"))) {
    // A gateway may pass the request to a host that takes no added tools.
    return { name, api: "messages", canAddTools: provider !== "gateway" };
  }
  // OpenAI's provider for version 6 cannot add tools.
  const canAddTools = provider === "openai.responses" && specificationVersion >= "v4";
  return { name, api: provider.endsWith(".responses") ? "responses" : "chat", canAddTools };
}

export function stepModel(model: LanguageModel, call: ModelCall): LanguageModel {
  const [inner, { api }] = [resolved(model), modelFacts(model)];
  const send = async <T>(params: Params, how: (request: never) => PromiseLike<T>) => {
    // With the SDK's telemetry on, this is inside the span of the model call.
    annotateSpan(call.step.attributes);
    try {
      const request = requestOf(params, call.step, api);
      if (call.activeTools.length === 0 && request.tools) request.toolChoice = { type: "none" };
      return await how(request as never);
    } catch (error) {
      // For a model that cannot be forced, Anthropic's provider sends the chosen tool alone. References to
      // other tools then lead nowhere, and only the refusal tells of it.
      const isForced =
        params.toolChoice?.type === "tool" && api === "messages" && call.step.additions.length > 0;
      if (!isForced || !isObject(error) || error.statusCode !== 400) throw error;
      return how(withoutNotes(params) as never);
    }
  };
  const middleware = {
    async wrapGenerate({ params, model: provider }) {
      const result = await send(params, (request) => provider.doGenerate(request));
      const [reader, content] = [new ReplyReader(call), [] as Part[]];
      for (const part of result.content) content.push(...(await reader.read(part)));
      await reader.recordUsage(result.usage);
      return { ...result, content: content as typeof result.content };
    },
    async wrapStream({ params, model: provider }) {
      const result = await send(params, (request) => provider.doStream(request));
      const reader = new ReplyReader(call);
      const reading = new TransformStream({
        async transform(part, controller) {
          for (const each of await reader.read(part)) controller.enqueue(each);
        },
      });
      return { ...result, stream: result.stream.pipeThrough(reading) };
    },
  } as LanguageModelMiddleware;
  return wrapLanguageModel({ model: inner, middleware });
}

/** For a step that has no tools to route. */
export function plainModel(model: LanguageModel): LanguageModel {
  const middleware = {
    transformParams: async ({ params }) => withoutNotes(params),
  } as LanguageModelMiddleware;
  return wrapLanguageModel({ model: resolved(model), middleware });
}

/** The user's own `prepareStep` may name a model by its id, which the SDK's global provider resolves. */
function resolved(model: LanguageModel): Wrappable {
  return (
    typeof model === "string" ? (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(model) : model
  ) as Wrappable;
}
