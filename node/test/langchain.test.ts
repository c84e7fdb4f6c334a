import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { AIMessage, type BaseMessage, HumanMessage } from "@langchain/core/messages";
import { MemorySaver } from "@langchain/langgraph";
import {
  anthropicPromptCachingMiddleware,
  createAgent,
  createMiddleware,
  humanInTheLoopMiddleware,
  initChatModel,
  type StructuredTool,
  tool,
  toolRetryMiddleware,
  toolStrategy,
} from "langchain";
import type { JsonObject } from "toolcue";
import { toolcueMiddleware, type ToolcueOptions } from "toolcue/langchain";
import { z } from "zod";
import { adapterSuite } from "./adapter-suite.js";
import { agentRig, graphRig, scripted, ScriptedModel, tools } from "./langchain-rig.js";
import { call, provider } from "./provider.js";
import { BROKEN, RARE } from "./rig.js";
import { pseudonym, stored, storedTurns } from "./support.js";
import { wireSuite } from "./wire-suite.js";

const model = new ScriptedModel();
const input = { messages: [new HumanMessage("search my emails")] };

describe("a hand-built graph", () => {
  adapterSuite(graphRig);
  wireSuite(graphRig);
});

describe("createAgent", () => {
  adapterSuite(agentRig);
  wireSuite(agentRig, [false, true, "events"]);

  const named = (name: string) =>
    initChatModel(`anthropic:${name}`, { apiKey: "none", anthropicApiUrl: provider.url });

  test("an approval is asked for the real call, and later middleware's cache mark counts", async () => {
    await provider.start([call(RARE, { serial: "7" })]);
    const middleware = [
      humanInTheLoopMiddleware({ interruptOn: { [RARE]: true } }),
      toolcueMiddleware(),
      anthropicPromptCachingMiddleware({ ttl: "1h", minMessagesToCache: 1 }),
    ] as const;
    const agent = createAgent({
      model: await named("claude-sonnet-5"),
      tools,
      middleware,
      checkpointer: new MemorySaver(),
    });
    const { __interrupt__: asked } = await agent.invoke(input, { configurable: { thread_id: "t" } });
    const [{ name, args }] = (asked![0]!.value as JsonObject).actionRequests;
    assert.deepEqual([name, args], [RARE, { serial: "7" }]);
    const last = (await provider.appended()).at(-1)!;
    assert.deepEqual([last.calls[0]!.name, last.body.cache_control.ttl], ["call_tool", "1h"]);
  });

  test("agents that share their messages each keep their own tools", async () => {
    const run = (name: string, own: typeof tools, messages: BaseMessage[]) => {
      return createAgent({ name, model, tools: own, middleware: [toolcueMiddleware()] }).invoke({ messages });
    };
    const { shown } = await scripted([], async () => {
      const { messages } = await run("first", tools.slice(0, 1), input.messages);
      await run("second", tools.slice(1, 2), [...messages, ...input.messages]);
    });
    assert.deepEqual(
      shown.map((names) => names.slice(2)),
      [[tools[0]!.name], [tools[1]!.name]],
    );
  });

  test("a note of release 0.1 still gives its conversation and its list", async () => {
    const state = JSON.stringify({ task: "0a", session: "0a", step: 4, tools: [RARE] });
    const toolcue = { id: "old", state, reveal: [RARE] };
    const messages = [
      ...input.messages,
      new AIMessage({ content: "done", response_metadata: { toolcue } }),
      ...input.messages,
    ];
    const numbers: number[] = [];
    const middleware = [toolcueMiddleware({ onStep: (step) => numbers.push(step.number) })];
    const { shown } = await scripted([], () =>
      createAgent({ name: "named", model, tools, middleware }).invoke({ messages }),
    );
    assert.deepEqual([numbers, shown[0]!.includes(RARE)], [[5], true]);
  });

  test("a tool's error reaches the model as it does without toolcue, and retrying middleware sees it", async () => {
    const run = (middleware: Parameters<typeof createAgent>[0]["middleware"]) => {
      return scripted([[[BROKEN]]], () => createAgent({ model, tools, middleware }).invoke(input));
    };
    assert.deepEqual((await run([toolcueMiddleware()])).answers, (await run([])).answers);
    const retry = toolRetryMiddleware({ maxRetries: 1, initialDelayMs: 0 });
    assert.deepEqual((await run([retry, toolcueMiddleware()])).ran, [BROKEN, BROKEN]);
  });

  test("a filter that finds no user opens nothing", async () => {
    const allowed: Record<string, string[]> = { ada: ["send_email"] };
    const denied: Record<string, string[] | null> = { ada: null };
    const filters: ToolcueOptions<{ user: string }>[] = [
      { allow: ({ user }) => allowed[user] },
      { deny: ({ user }) => denied[user] },
    ];
    for (const options of filters) {
      const middleware = [toolcueMiddleware(options)];
      const agent = createAgent({ model, tools, middleware, contextSchema: z.object({ user: z.string() }) });
      const run = (user: string) =>
        scripted([[["send_email"]]], () => agent.invoke(input, { context: { user } }));
      assert.deepEqual([(await run("ada")).ran, (await run("bob")).ran], [["send_email"], []]);
    }
  });

  test("a summary is no request, and a thread names its sessions", async () => {
    const middleware = toolcueMiddleware();
    const summary = new HumanMessage({
      content: "so far",
      additional_kwargs: { lc_source: "summarization" },
    });
    const messages = [summary, new AIMessage("I see"), ...input.messages];
    const agent = createAgent({ model, tools, middleware: [middleware] });
    await scripted([[["search_emails"]]], () =>
      agent.invoke({ messages }, { configurable: { thread_id: "t" } }),
    );
    const [session] = stored(middleware.router.tracker);
    assert.deepEqual(
      [session!.session, session!.turns.map((turn) => turn.query)],
      [pseudonym("t"), ["search my emails"]],
    );
  });

  test("built-ins, deferred and allowed_tools pass, and other middleware's tools keep to the filters", async () => {
    const extra = (name: string, extras = {}) =>
      tool(() => name, { name, description: "", schema: z.object({}), extras });
    const [secret, later] = [extra("secret"), extra("later", { defer_loading: true })];
    const toolChoice = { type: "allowed_tools", mode: "auto", tools: [{ type: "function", name: RARE }] };
    const adding = createMiddleware({
      name: "Adding",
      wrapModelCall: (request, handler) => {
        return handler({
          ...request,
          toolChoice: toolChoice as never,
          tools: [...request.tools, { type: "web_search" }, secret],
        });
      },
      wrapToolCall: (request, handler) => handler({ ...request, tool: request.tool ?? secret }),
    });
    const toolcue = toolcueMiddleware({ deny: "secret", workingSet: false, k: 1 });
    const agent = createAgent({
      model,
      tools: [...tools, later] as StructuredTool[],
      middleware: [adding, toolcue],
    });
    const { shown, answers } = await scripted([[["secret"]]], () => agent.invoke(input));
    assert.deepEqual(shown[0], ["web_search", "search_tools", "later", "search_emails", RARE]);
    assert.match(answers[0]!, /was not run/);
  });

  test("a structured response comes through, and is no call", async () => {
    const middleware = toolcueMiddleware();
    const responseFormat = toolStrategy(z.object({ n: z.number() }).meta({ title: "Answer" }));
    const agent = createAgent({ model, tools, responseFormat, middleware: [middleware] });
    await scripted([[["search_emails"]], [["Answer", { n: 3 }]]], async () => {
      assert.deepEqual((await agent.invoke(input)).structuredResponse, { n: 3 });
    });
    assert.deepEqual(storedTurns(middleware.router.tracker)[0]!.calls, ["search_emails"]);
  });
});
