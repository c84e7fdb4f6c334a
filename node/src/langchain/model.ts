// LangChain's chat models: what the library must know of one, and what is changed next to its provider.
/* oxlint-disable no-underscore-dangle -- These are the names of LangChain's own hooks. */

import type { CallbackManagerForLLMRun } from "@langchain/core/callbacks/manager";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import type { BaseMessage } from "@langchain/core/messages";
import type { Step } from "../adapter/conversation.js";
import { cacheMarks, type ModelFacts } from "../adapter/provider.js";
import type { JsonObject } from "../json.js";
import { unwrap } from "./calls.js";
import { heldCallbacks, HeldChunks, unwrappedEvents } from "./streams.js";

type Manager = CallbackManagerForLLMRun | undefined;

const BASE: JsonObject = BaseChatModel.prototype;

/** A model that was named by a string stands for the provider's own. */
export async function resolved<Model extends JsonObject>(
  model: Model,
  run: { configurable?: object },
): Promise<Model> {
  if (model.bound) return overlaid(model, { bound: await resolved(model.bound, run) });
  if (!model._getModelInstance) return model;
  // Its cache has an entry for each config, and every step has another config.
  return overlaid(model, { _modelInstanceCache: new Map() })._getModelInstance({
    configurable: run?.configurable,
  });
}

export function modelFacts(model: JsonObject): ModelFacts {
  if (model.bound) return modelFacts(model.bound);
  const name = [model.model, model.modelName, model.modelId].find((each) => typeof each === "string") ?? "";
  const usesResponses =
    model._useResponsesApi?.(model.defaultOptions) ?? model.constructor.name.endsWith("Responses");
  const api = model._llmType?.() === "anthropic" ? "messages" : usesResponses ? "responses" : "chat";
  return { name, api, canAddTools: Boolean(model.profile?.midConversationTools) };
}

/**
 * The same model, but it marks the cache, and shows callbacks and streams the real calls. Both need a place below
 * all middleware: later middleware may add marks, and callbacks run inside the model.
 *
 * @param wrapped Gets the ids of the calls that came through `call_tool`.
 */
export function stepModel<Model extends JsonObject>(model: Model, step: Step, wrapped: Set<string>): Model {
  if (step.markAfter === null && !step.hasCallTool) return model;
  if (model.bound) return overlaid(model, { bound: stepModel(model.bound, step, wrapped) });
  const marked = (messages: BaseMessage[], options: JsonObject) => {
    return step.markAfter === null ? options : withMarks(model, messages, options, step.markAfter);
  };
  const hooks: JsonObject = {
    // Binding may make a new model.
    bindTools: (...given: unknown[]) => stepModel(model.bindTools(...given), step, wrapped),
    async _generate(messages: BaseMessage[], options: JsonObject, manager: Manager) {
      if (!step.hasCallTool) return model._generate(messages, marked(messages, options), manager);
      const [holding, release] = heldCallbacks(manager, wrapped);
      const result = await model._generate(messages, marked(messages, options), holding);
      await release();
      for (const { message } of result.generations) unwrap(message, wrapped);
      return result;
    },
    async *_streamResponseChunks(messages: BaseMessage[], options: JsonObject, manager: Manager) {
      if (!step.hasCallTool)
        return yield* model._streamResponseChunks(messages, marked(messages, options), manager);
      const [[holding, release], held] = [heldCallbacks(manager, wrapped), new HeldChunks()];
      for await (const chunk of model._streamResponseChunks(messages, marked(messages, options), holding)) {
        if (!held.holds(chunk)) yield chunk;
      }
      yield* held.release(wrapped);
      await release();
    },
    _streamChatModelEvents(messages: BaseMessage[], options: JsonObject, manager: Manager) {
      const events = model._streamChatModelEvents(messages, marked(messages, options), manager);
      return step.hasCallTool ? unwrappedEvents(events, wrapped) : events;
    },
  };
  return new Proxy(model, {
    get(_, key: string) {
      const own = model[key];
      // LangChain goes by which methods a model has of its own. Those that it inherits lead to the hooks.
      if (typeof own !== "function" || own === BASE[key] || ["constructor", "invoke"].includes(key))
        return own;
      // A model's own methods may use private fields, which a proxy lacks.
      return Object.hasOwn(hooks, key) ? hooks[key] : own.bind(model);
    },
  });
}

function overlaid<T extends object>(object: T, fields: object): T {
  return Object.assign(Object.create(object), fields);
}

function withMarks(
  model: JsonObject,
  messages: BaseMessage[],
  options: JsonObject,
  after: string,
): JsonObject {
  const items = (list: unknown): JsonObject[] => (Array.isArray(list) ? list : []);
  const blocks = messages.flatMap((message) => items(message.content));
  const end = options.cache_control ?? model.invocationKwargs?.cache_control;
  const holders = [...items(options.tools), ...blocks, ...blocks.flatMap((block) => items(block.content))];
  const marks = cacheMarks([end, ...holders.map((holder) => holder.cache_control)]);
  const tools = options.tools?.map((tool: JsonObject) => {
    return marks.tools && tool.name === after ? { cache_control: marks.tools, ...tool } : tool;
  });
  return { ...options, tools, cache_control: end ?? marks.end ?? undefined };
}
