import { annotateSpan, reported } from "./adapter/observe.js";
import type { AdapterOptions } from "./adapter/options.js";
import type { Api } from "./adapter/provider.js";
import { recent } from "./adapter/recent.js";
import { flag, isObject, names, readOptions, text, wrongType } from "./checks.js";
import type { Names } from "./checks.js";
import type { SessionLine, Transcript } from "./history.js";
import { type JsonObject, logJson, plainLog, RoundTrip, stringify } from "./json.js";
import { LIMITS, type Limits, limitsAmong, readLimits } from "./limits.js";
import { mapped, now, Queue } from "./native.js";
import type * as Native from "./native.js";
import type { Shortlist } from "./shortlist.js";

export interface CallOptions {
  /** It returned an error. Such a call is tallied, and skipped in the chain. */
  failed?: boolean;
  /** The model made it in the same step as the call before. */
  together?: boolean;
  /** What the assistant wrote in the same message. It informs later routes, and is never stored. */
  said?: string;
  /** What the tool returned. Its start informs later routes, and is never stored. */
  result?: string;
}

export interface StepOptions extends Limits {
  /** Tools that this model call must have, as for a tool choice. */
  required?: Names;
  /** Record the calls that the messages end with, so that `Session.record` is not needed. */
  record?: boolean;
}

/** A request as it is to be sent: `client.messages.create(body, { headers })`. */
export interface ProviderRequest<Body> {
  body: Body;
  headers: Record<string, string>;
}

/** A call that the model made, as the application should see it. */
export interface ToolCall {
  /** The id that its result must carry. */
  id: string;
  /** The tool's name in the catalog, even if the model went through `call_tool`. */
  name: string;
  arguments: JsonObject;
  /** If this is set, send it as the result, and run nothing. The call was a search, or may not run. */
  answer: string | undefined;
  /** Whether that answer is an error. */
  isError: boolean;
}

/** What a session needs of the router or adapter that made it. */
interface Owner {
  listing(work: Native.Work<Native.Shortlist>): Native.Work<Shortlist>;
  /** Passes on the warnings that the latest work left. */
  notify(): void;
  onStep?: AdapterOptions["onStep"];
  state?: string;
}

/** The keys of a request that toolcue reads or changes. The others may hold anything, and pass untouched. */
const READ = [
  "model",
  "messages",
  "input",
  "system",
  "instructions",
  "tools",
  "tool_choice",
  "cache_control",
  "previous_response_id",
  "conversation",
];

const CALL = { failed: flag, together: flag, said: text, result: text };

/**
 * One conversation: it lists the tools for each model call, answers searches, and records calls.
 *
 * `Router.session` and `Adapter.conversation` make one. Drive it with `request` and `reply` around a provider's
 * client, with `step` if you can send only a list of tools, or with `ask` and `route`. In an adapter's session, the
 * limits of a call are laid over the adapter's, whose filters always hold.
 *
 * Each method that ends in `Async` does the same as its namesake, off the event loop. Those of one session run
 * in the order that they were called in.
 */
export class Session {
  readonly #inner: Native.Session;
  readonly #owner: Owner;
  #state: string | undefined;
  readonly #queue = new Queue();

  /** @internal */
  constructor(inner: Native.Session, owner: Owner) {
    this.#inner = inner;
    this.#owner = owner;
    this.#state = owner.state;
  }

  /** Text to save with the messages, so that another process goes on with the same list. */
  get state(): string | undefined {
    return this.#state;
  }

  /**
   * Call before each request to a provider. Gives the request with the tools put in.
   *
   * @param api Chat Completions, OpenAI's Responses, or Anthropic's Messages.
   * @param body What the client's `create` takes, with the whole conversation. Any `tools` in it are always sent,
   *   and their calls are left to you. The calls in its messages are recorded.
   */
  async request<Body extends object>(api: Api, body: Body): Promise<ProviderRequest<Body>> {
    if (!isObject(body)) throw wrongType("body", "an object", body);
    const read = Object.entries(body).filter(([key, value]) => READ.includes(key) && value);
    const trip = new RoundTrip();
    const json = trip.send(Object.fromEntries(read));
    const work = this.#saving((background) =>
      this.#inner.request(background, text(api, "api"), json, this.#state),
    );
    const request = reported<{ body: object; beta: string | null }>(
      await this.#queue.later(work),
      this.#owner.onStep,
    );
    annotateSpan(request.report?.attributes);
    const [sent, { beta }] = [{ ...body, ...trip.receive(request.body) }, request];
    if (!beta) return { body: sent, headers: {} };
    // The header would replace the client's own, which it makes of `betas`.
    if (Array.isArray(body.betas)) return { body: { ...sent, betas: [...body.betas, beta] }, headers: {} };
    return { body: sent, headers: { "anthropic-beta": beta } };
  }

  /** Call with each whole response. It records the usage, runs any search, and gives the calls to answer. */
  async reply(response: object): Promise<ToolCall[]> {
    const trip = new RoundTrip();
    const json = trip.send(response);
    const calls = await this.#queue.later(this.#saving((background) => this.#inner.reply(background, json)));
    return trip.receive(JSON.parse(calls)).map(({ answer, is_error: isError, ...call }: JsonObject) => {
      return { ...call, answer: answer ?? undefined, isError };
    });
  }

  /** Call before each model call. Gives the names of the tools to send, in order, after the search tool. */
  async step(messages: readonly unknown[], options?: StepOptions): Promise<string[]> {
    const { required, record, ...limits } = readOptions(options, {
      ...LIMITS,
      required: names,
      record: flag,
    });
    const input = this.#input(messages, { required, recordsCalls: record });
    const work = this.#saving((background) =>
      this.#inner.step(background, input, undefined, limitsAmong(limits)),
    );
    const step = reported<{ send: string[] }>(await this.#queue.later(work), this.#owner.onStep);
    annotateSpan(step.report?.attributes);
    return step.send;
  }

  /** `undefined` if the tool of this name may run. Otherwise the text to answer the model with. */
  async refusal(name: string, limits?: Limits): Promise<string | undefined> {
    const json = readLimits(limits);
    return (
      (await this.#queue.later((background) => this.#inner.refusal(background, text(name, "name"), json))) ??
      undefined
    );
  }

  /** Why the latest list lacks this tool, or `undefined` if it has it. This is for you, and not for the model. */
  async whyNot(name: string, limits?: Limits): Promise<string | undefined> {
    const json = readLimits(limits);
    return (
      (await this.#queue.later((background) => this.#inner.whyNot(background, text(name, "name"), json))) ??
      undefined
    );
  }

  #input(messages: unknown, others?: object): string {
    const states = this.#state === undefined ? [] : [this.#state];
    const { kept, omitted } = Array.isArray(messages) ? recent(messages) : { kept: messages, omitted: 0 };
    return stringify({ ...others, states, omitted, messages: plainLog(kept) });
  }

  /** The same work, which then takes the new state and passes on its warnings. */
  #saving<T>(work: Native.Work<T>): Native.Work<T> {
    return mapped(work, (result) => {
      this.#state = this.#inner.state() ?? this.#state;
      this.#owner.notify();
      return result;
    });
  }

  /** Starts a turn with what the user asked. */
  ask(request: string): void {
    now((background) => this.#inner.ask(background, text(request, "request")));
  }

  async askAsync(request: string): Promise<void> {
    await this.#queue.later((background) => this.#inner.ask(background, text(request, "request")));
  }

  /**
   * Takes up a conversation that began elsewhere, as before a restart. Its calls are taken to be in the store
   * already. With a saved `state`, `step` does this by itself. Call it then only if the messages end with calls that
   * are about to run, as after an approval.
   *
   * @param options.shown If there is no state, the names on the list of the last model call, in order.
   */
  resume(conversation: Transcript, options?: { shown?: Names }): void {
    now(this.#resume(conversation, options));
  }

  async resumeAsync(conversation: Transcript, options?: { shown?: Names }): Promise<void> {
    await this.#queue.later(this.#resume(conversation, options));
  }

  #resume(conversation: Transcript, options: unknown): Native.Work<void> {
    const { shown } = readOptions(options, { shown: names });
    if (!shown && this.#state !== undefined) {
      const input = this.#input(conversation);
      return (background) => this.#inner.resumeCalls(background, input);
    }
    const json = logJson(conversation);
    return (background) => this.#inner.resume(background, json, shown ?? []);
  }

  /** The shortlist for the next step. */
  route(limits?: Limits): Shortlist {
    return now(this.#route(limits));
  }

  async routeAsync(limits?: Limits): Promise<Shortlist> {
    return this.#queue.later(this.#route(limits));
  }

  #route(limits: Limits | undefined): Native.Work<Shortlist> {
    const json = readLimits(limits);
    return this.#owner.listing((background) => this.#inner.route(background, json));
  }

  /** Runs the search tool, and gives the text for the model. The next list has what it finds. */
  search(query: string, limits?: Limits): string {
    return now(this.#search(query, limits));
  }

  async searchAsync(query: string, limits?: Limits): Promise<string> {
    return this.#queue.later(this.#search(query, limits));
  }

  #search(query: string, limits: Limits | undefined): Native.Work<string> {
    const json = readLimits(limits);
    return this.#saving((background) => this.#inner.search(background, text(query, "query"), json));
  }

  /**
   * Records a call. The next list knows of it. The calls after one `step` count as made together.
   *
   * @throws {StoreError} The call was not stored. This session still goes by it. An adapter's session only warns.
   */
  record(tool: string, options?: CallOptions): void {
    now(this.#record(tool, options));
  }

  async recordAsync(tool: string, options?: CallOptions): Promise<void> {
    await this.#queue.later(this.#record(tool, options));
  }

  #record(tool: string, options: unknown): Native.Work<void> {
    const { failed = false, together = false, said, result } = readOptions(options, CALL);
    return this.#saving((background) =>
      this.#inner.record(background, text(tool, "tool"), failed, together, said, result),
    );
  }

  /** The latest turns and calls. */
  get transcript(): SessionLine {
    return JSON.parse(now(() => this.#inner.transcript()));
  }
}
