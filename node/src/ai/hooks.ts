// The hooks that route one set of the AI SDK's settings. Many runs may use them at once.

import { asSchema, InvalidToolInputError, jsonSchema, NoSuchToolError } from "ai";
import type { ModelMessage, PrepareStepFunction, ToolCallRepairFunction, ToolChoice, ToolSet } from "ai";
import { type CheckedScope, BackendConversation, type AdapterBackend, SEARCH } from "../adapter/backend.js";
import { latestNote, type Note, noteIn } from "../adapter/messages.js";
import type { Offered } from "../adapter/tools.js";
import { isObject } from "../checks.js";
import { SettingError } from "../errors.js";
import { noteOn, plainMessages } from "./messages.js";
import { revealer, stepModel } from "./model.js";

type Tool = ToolSet[string];
type Prepare = PrepareStepFunction<ToolSet>;
type Repair = ToolCallRepairFunction<ToolSet>;
type Execute = (input: unknown, options: { messages: ModelMessage[] }) => unknown;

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
  readonly #steps = new WeakMap<object, BackendConversation>();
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

    // The user's own hook may have taken the latest reply out of the messages.
    const lastReply = options.steps.at(-1)?.content ?? [];
    const note = lastReply
      .map((part) => noteIn((part as { providerMetadata?: unknown }).providerMetadata))
      .find(Boolean);
    const conversation = this.#conversation(note ?? latestNote(options.messages, noteOn));
    const step = await conversation.step(offered, {
      messages: plainMessages(instructions.find(Boolean), options.messages),
      passed,
      required: typeof choice === "object" ? [choice.toolName] : [],
      otherTools: others.length,
      canReveal: revealer(model) !== undefined,
    });

    // Other runs may start from the same message objects, so this step's last is a copy.
    const marked = messages.map((message, place) =>
      place === messages.length - 1 ? { ...message } : message,
    );
    this.#steps.set(options.messages, conversation).set(marked.at(-1) ?? marked, conversation);
    const activeTools = [...others, ...(step.allowed ?? step.send)];
    return { ...own, model: stepModel(model, step, others), messages: marked, activeTools };
  }

  async #sorted(active: readonly string[] | undefined, step?: object): Promise<SortedTools> {
    if (!active && this.#allSorted) return this.#allSorted;
    const { searchTool, tools } = this.#backend;
    const sorted: SortedTools = { offered: [], passed: [], others: searchTool ? [searchTool] : [] };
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

  #conversation(note: Note | undefined): BackendConversation {
    return new BackendConversation(this.#backend, this.#scope, { note, id: this.#name, name: this.#name });
  }

  /** The conversation of a step that these hooks prepared. */
  #stepOf(messages: ModelMessage[]): BackendConversation | undefined {
    return (
      this.#steps.get(messages) ??
      this.#steps.get(messages.findLast((each) => this.#steps.has(each)) ?? messages)
    );
  }

  /** For a call that was approved, which runs before any step, and perhaps in another process. */
  async #resumed(conversation: BackendConversation, messages: ModelMessage[]): Promise<BackendConversation> {
    const { offered } = await this.#sorted(undefined);
    await conversation.resume(offered, { messages: plainMessages(undefined, messages) });
    return conversation;
  }

  #searchTool(): Tool {
    const execute: Execute = async (input, { messages }) => {
      const conversation =
        this.#stepOf(messages) ??
        (await this.#resumed(this.#conversation(latestNote(messages, noteOn)), messages));
      const query = isObject(input) ? input.query : undefined;
      if (typeof query !== "string") throw new TypeError("query must be a string");
      return conversation.answerSearch(query);
    };
    return { description: SEARCH.description, inputSchema: jsonSchema(SEARCH.inputSchema), execute } as Tool;
  }

  #recorded(name: string, tool: Tool): Tool {
    const run = tool.execute as Execute | undefined;
    if (!run || !isRouted(tool)) return tool;
    const execute: Execute = (input, options) => {
      const { messages } = options;
      const step = this.#stepOf(messages);
      const conversation = step ?? this.#conversation(latestNote(messages, noteOn));
      // Within a step, the SDK runs only the active tools.
      if (
        !step &&
        !conversation.filtersAllow(name, this.#backend.tools.read({ name, metadata: tool.metadata }))
      ) {
        return conversation.refusal(name).then((refusal) => Promise.reject(new Error(refusal)));
      }
      const record = async (failed: boolean) => {
        await (step ?? (await this.#resumed(conversation, messages))).record(name, failed);
      };
      return watched(() => run.call(tool, input, options), record);
    };
    return { ...tool, execute } as Tool;
  }

  async #repair(options: Parameters<Repair>[0]): Promise<Awaited<ReturnType<Repair>>> {
    const { error, toolCall, messages } = options;
    const repaired = await (this.#settings.repairToolCall ?? this.#settings.experimental_repairToolCall)?.(
      options,
    );
    const conversation = this.#stepOf(messages);
    if (repaired || !conversation) return repaired ?? null;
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

/** Runs a tool and records its outcome. The SDK streams the result if it is an async iterable, so that stays one. */
function watched(run: () => unknown, record: (failed: boolean) => Promise<void>): unknown {
  let result: unknown;
  try {
    result = run();
  } catch (error) {
    result = Promise.reject(error);
  }
  const recordFailure = async (error: unknown) => {
    await record(true);
    throw error;
  };
  // An MCP tool returns its error.
  const recordOutput = (output: unknown) => record(isObject(output) && output.isError === true);
  if (!isObject(result) || !(Symbol.asyncIterator in result)) {
    return Promise.resolve(result).then((output) => recordOutput(output).then(() => output), recordFailure);
  }
  const outputs = result as unknown as AsyncIterable<unknown>;
  return (async function* () {
    let last: unknown;
    try {
      for await (last of outputs) yield last;
    } catch (error) {
      await recordFailure(error);
    }
    await recordOutput(last);
  })();
}
