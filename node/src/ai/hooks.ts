// The hooks that route one set of the AI SDK's settings. Many runs may use them at once.

import { asSchema, InvalidToolInputError, jsonSchema, NoSuchToolError } from "ai";
import type { ModelMessage, PrepareStepFunction, ToolCallRepairFunction, ToolChoice, ToolSet } from "ai";
import { type AdapterBackend, SEARCH } from "../adapter/backend.js";
import { Conversation } from "../adapter/conversation.js";
import { type Note, noteIn } from "../adapter/messages.js";
import type { CheckedScope } from "../adapter/scope.js";
import type { Offered } from "../adapter/tools.js";
import { isObject } from "../checks.js";
import { SettingError } from "../errors.js";
import { watched } from "./execute.js";
import { hasFailed, notesOn, readMessages } from "./messages.js";
import { modelFacts, plainModel, stepModel } from "./model.js";
import type { ModelCall } from "./reply.js";

type Tool = ToolSet[string];
type Prepare = PrepareStepFunction<ToolSet>;
type Repair = ToolCallRepairFunction<ToolSet>;
type Execute = (input: unknown, options: { messages: ModelMessage[]; toolCallId: string }) => unknown;

/** The settings that matter here, under their names in versions 6 and 7. */
export interface Settings {
  tools?: ToolSet;
  system?: unknown;
  instructions?: unknown;
  toolChoice?: ToolChoice<ToolSet>;
  activeTools?: readonly string[];
  experimental_activeTools?: readonly string[];
  prepareStep?: Prepare;
  experimental_prepareStep?: Prepare;
  repairToolCall?: Repair;
  experimental_repairToolCall?: Repair;
}

/** The active tools, by what toolcue does with them. The filters hold for all that are `offered` or `passed`. */
interface SortedTools {
  offered: Offered[];
  passed: string[];
  others: string[];
}

const SDK_SEARCH = Symbol.for("vercel.ai.toolSearch");

export class Hooks {
  readonly #backend: AdapterBackend;
  readonly #settings: Settings;
  readonly #tools: ToolSet;
  readonly #entries: [name: string, tool: Tool][];
  readonly #scope: CheckedScope;
  readonly #name: string | undefined;
  /**
   * A tool is told of nothing but its step's messages. Version 6 gives it the list that `prepareStep` got, and
   * version 7 the items of the one that it returned.
   */
  readonly #steps = new WeakMap<object, ModelCall>();
  /** For steps on which every tool is active. The SDK has copies of the tools, so they cannot change. */
  #allSorted: SortedTools | undefined;

  constructor(backend: AdapterBackend, settings: Settings, scope: CheckedScope, name: string | undefined) {
    this.#backend = backend;
    this.#settings = settings;
    this.#tools = settings.tools ?? {};
    this.#entries = Object.entries(this.#tools);
    this.#scope = scope;
    this.#name = name;
  }

  /** The settings that take the place of the user's. */
  overrides(): Settings {
    const tools = this.#entries.map(([name, tool]) => [name, this.#recorded(name, tool)]);
    const { searchTool } = this.#backend;
    if (searchTool !== undefined) {
      if (Object.hasOwn(this.#tools, searchTool)) {
        throw new SettingError(
          `the agent has its own tool "${searchTool}"; give toolcue's another name with searchTool`,
        );
      }
      tools.unshift([searchTool, this.#searchTool()]);
    }
    const repair: Repair = (options) => this.#repair(options);
    return {
      tools: Object.fromEntries(tools),
      prepareStep: (options) => this.#prepare(options),
      ...(this.#settings.repairToolCall
        ? { repairToolCall: repair }
        : { experimental_repairToolCall: repair }),
    };
  }

  async #prepare(options: Parameters<Prepare>[0]): Promise<Awaited<ReturnType<Prepare>>> {
    const settings = this.#settings;
    const own = await (settings.prepareStep ?? settings.experimental_prepareStep)?.(options);
    const [model, messages] = [own?.model ?? options.model, own?.messages ?? options.messages];
    const active = own?.activeTools ?? settings.activeTools ?? settings.experimental_activeTools;
    const { offered, passed, others } = await this.#sorted(active as readonly string[] | undefined, options);
    const choice = own?.toolChoice ?? settings.toolChoice;
    const instructions = [own, options, settings].flatMap((each) => {
      return [(each as Settings | undefined)?.instructions, (each as Settings | undefined)?.system];
    });

    if (options.steps.length === 0) await this.#recordAnswered(options.messages);
    const notes = messages.flatMap(notesOn);
    // Thinking may be bound to the tools that it was made with, so those stay in the prompt, though none can run.
    if (offered.length === 0 && !(notes.length > 0 && messages.some(hasReasoning))) {
      return { ...own, model: plainModel(model), activeTools: others };
    }
    // The user's own hook may have taken the latest reply out of the messages.
    for (const part of options.steps.at(-1)?.content ?? []) {
      const note = noteIn((part as { providerMetadata?: unknown }).providerMetadata);
      if (note && !notes.some(({ state }) => state === note.state)) notes.push(note);
    }
    const conversation = this.#conversation(notes, options.messages);
    const step = await conversation.step(
      offered,
      {
        ...readMessages(instructions.find(Boolean), options.messages, messages),
        passed,
        required: typeof choice === "object" ? [choice.toolName] : [],
        otherTools: others.length,
        model: modelFacts(model),
      },
      (name) => extrasOf(this.#tools[name]),
    );

    const searchTool = offered.length > 0 ? this.#backend.searchTool : undefined;
    const activeTools = [
      ...(searchTool ? [searchTool] : []),
      ...others,
      ...(await conversation.callable(step, offered)),
    ];
    const call: ModelCall = { conversation, step, activeTools, searchTool, answers: new Map() };
    // Other runs may start from the same message objects, so this step's last is a copy.
    const marked = messages.map((message, place) =>
      place === messages.length - 1 ? { ...message } : message,
    );
    this.#steps.set(options.messages, call).set(marked.at(-1) ?? marked, call);
    return { ...own, model: stepModel(model, call), messages: marked, activeTools };
  }

  async #sorted(active: readonly string[] | undefined, step?: object): Promise<SortedTools> {
    if (!active && this.#allSorted) return this.#allSorted;
    const { tools } = this.#backend;
    const sorted: SortedTools = { offered: [], passed: [], others: [] };
    const isActive = active && new Set(active);
    let holdsForEveryStep = !active;
    for (const [name, tool] of this.#entries) {
      if (isActive && !isActive.has(name)) continue;
      if (!isRouted(tool)) {
        sorted.others.push(name);
        continue;
      }
      if (isLoadedElsewhere(tool)) sorted.passed.push(name);
      if (typeof tool.description === "function") holdsForEveryStep = false;
      const description = descriptionOf(tool, name, step);
      const { inputSchema: schema, metadata } = tool;
      sorted.offered.push(
        tools.known(tool, name, description, schema) ??
          tools.keep(tool, schema, {
            name,
            description,
            metadata,
            inputSchema: await asSchema(schema).jsonSchema,
          }),
      );
    }
    if (holdsForEveryStep) this.#allSorted = sorted;
    return sorted;
  }

  /** `all` are the run's messages, which name the conversation even if `notes` are from fewer. */
  #conversation(notes: Note[], all: ModelMessage[] = []): Conversation {
    const id = (notes.at(-1) ?? all.flatMap(notesOn).at(-1))?.id;
    return new Conversation(this.#backend, this.#scope, { notes, id, ownId: this.#name, name: this.#name });
  }

  /** The model call of a step that these hooks prepared. */
  #stepOf(messages: ModelMessage[]): ModelCall | undefined {
    return (
      this.#steps.get(messages) ??
      this.#steps.get(messages.findLast((each) => this.#steps.has(each)) ?? messages)
    );
  }

  /** For a call that was approved, which runs before any step, and perhaps in another process. */
  async #resumed(messages: ModelMessage[]): Promise<Conversation> {
    const conversation = this.#conversation(messages.flatMap(notesOn));
    await conversation.resume((await this.#sorted(undefined)).offered, readMessages(undefined, messages));
    return conversation;
  }

  /** A call of a tool with no `execute` ends its run, and the application starts the next with the result. */
  async #recordAnswered(messages: ModelMessage[]): Promise<void> {
    const start = messages.findLastIndex(({ role }) => role === "assistant");
    const end = messages.findLastIndex(({ role }) => role === "tool") + 1;
    let conversation: Conversation | undefined;
    for (const { role, content } of messages.slice(start + 1, end)) {
      for (const part of role === "tool" ? content : []) {
        if (part.type !== "tool-result" || !Object.hasOwn(this.#tools, part.toolName)) continue;
        const tool = this.#tools[part.toolName]!;
        if (tool.execute || !isRouted(tool)) continue;
        conversation ??= await this.#resumed(messages.slice(0, end));
        if (await conversation.allows(part.toolName, undefined))
          await conversation.record(part.toolName, hasFailed(part.output));
      }
    }
  }

  #searchTool(): Tool {
    const execute: Execute = async (input, { messages, toolCallId }) => {
      const query = isObject(input) ? input.query : undefined;
      if (typeof query !== "string") throw new TypeError("query must be a string");
      const call = this.#stepOf(messages);
      return (
        call?.answers.get(toolCallId) ?? (call?.conversation ?? (await this.#resumed(messages))).search(query)
      );
    };
    return { description: SEARCH.description, inputSchema: jsonSchema(SEARCH.inputSchema), execute } as Tool;
  }

  #recorded(name: string, tool: Tool): Tool {
    const run = tool.execute as Execute | undefined;
    if (!run || !isRouted(tool)) return tool;
    const execute: Execute = (input, options) => {
      const { messages } = options;
      const call = this.#stepOf(messages);
      const conversation = call?.conversation ?? this.#conversation(messages.flatMap(notesOn));
      // Early releases of version 6 run a tool that is not active, if the model names it.
      const mayRun =
        call?.activeTools.includes(name) ??
        conversation.filtersAllow(name, this.#backend.tools.read({ name, metadata: tool.metadata }));
      if (!mayRun) {
        const answer = call ? conversation.answerUnlisted(name) : conversation.refusal(name);
        return answer.then((text) => Promise.reject(new Error(text)));
      }
      const record = async (failed: boolean) => {
        await (call ? conversation : await this.#resumed(messages)).record(name, failed);
      };
      return watched(conversation.inside(name), () => run.call(tool, input, options), record);
    };
    return { ...tool, execute } as Tool;
  }

  async #repair(options: Parameters<Repair>[0]): Promise<Awaited<ReturnType<Repair>>> {
    const { error, toolCall, messages } = options;
    const repaired = await (this.#settings.repairToolCall ?? this.#settings.experimental_repairToolCall)?.(
      options,
    );
    const call = this.#stepOf(messages);
    if (repaired || !call) return repaired ?? null;
    const { conversation } = call;
    const tool = Object.hasOwn(this.#tools, toolCall.toolName) ? this.#tools[toolCall.toolName] : undefined;
    if (NoSuchToolError.isInstance(error)) {
      // The SDK answers the model with this error's message.
      error.message = await conversation.answerUnlisted(toolCall.toolName);
    } else if (InvalidToolInputError.isInstance(error) && tool && isRouted(tool)) {
      await conversation.record(toolCall.toolName, true);
    }
    return null;
  }
}

/** Not the SDK's own search, and not a tool that the provider runs. */
function isRouted(tool: Tool): boolean {
  return !(SDK_SEARCH in tool) && (tool.type !== "provider" || tool.execute !== undefined);
}

/** Defined by the provider, or hidden until the SDK's or the provider's search finds it. */
function isLoadedElsewhere(tool: Tool): boolean {
  const defers = (options: unknown) => isObject(options) && options.deferLoading === true;
  return tool.type === "provider" || defers(tool) || Object.values(tool.providerOptions ?? {}).some(defers);
}

/** In version 7 a description may be a function of the tool's context, which is known only within a step. */
function descriptionOf(
  tool: Tool,
  name: string,
  step?: { toolsContext?: Record<string, unknown> },
): string | undefined {
  const description: unknown = tool.description;
  if (typeof description !== "function") return description as string | undefined;
  return step && description({ ...step, context: step.toolsContext?.[name] });
}

/** What a provider is sent of a tool beside its definition. */
function extrasOf(tool: Tool | undefined): object {
  const { strict, inputExamples, providerOptions } = tool ?? {};
  return { strict, inputExamples, providerOptions };
}

function hasReasoning({ content }: ModelMessage): boolean {
  return Array.isArray(content) && content.some((part) => part.type === "reasoning");
}
