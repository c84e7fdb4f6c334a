import assert from "node:assert/strict";
import { describe, test } from "node:test";
import * as ai from "ai";
import { CoOccurrenceTracker } from "toolcue";
import { Toolcue } from "toolcue/ai";
import { z } from "zod";
import { adapterSuite } from "./adapter-suite.js";
import { realModel, rig, scriptedModel, tools, VERSION } from "./ai-rig.js";
import { call, provider } from "./provider.js";
import { type Agent, type Call, newOutcome, RARE } from "./rig.js";
import { newFolder, pseudonym, stored, storedTurns } from "./support.js";
import { wireSuite } from "./wire-suite.js";

const prompt = "search my emails";
const stopWhen = ai.stepCountIs(9);
const SEARCH: Call = ["search_tools", { query: RARE }];

describe(`AI SDK ${VERSION}`, () => {
  adapterSuite(rig);
  wireSuite(rig);

  const claude = realModel({ api: "messages", name: "claude-sonnet-5-5", url: provider.url });

  test("with no active tools there is no search, and thinking keeps the prompt that it is bound to", async () => {
    const [generate, outcome] = [new Toolcue().wrap(ai.generateText), newOutcome()];
    await generate({ model: scriptedModel([], outcome), tools, prompt, activeTools: [] });
    const prepareStep = ({ stepNumber }: { stepNumber: number }) =>
      stepNumber > 1 ? { activeTools: [] } : {};
    await generate({
      model: scriptedModel([[SEARCH], [[RARE]]], outcome),
      tools,
      prompt,
      stopWhen,
      prepareStep,
    });
    assert.deepEqual([outcome.shown[0], outcome.shown[3]], [[], []]);

    await provider.start([call(RARE)]);
    await new Toolcue().wrap(ai.generateText)({ model: claude, tools, prompt, stopWhen, prepareStep });
    assert.deepEqual((await provider.appended()).at(-1)!.body.tool_choice, { type: "none" });
  });

  test("a scope that was not found opens nothing", async () => {
    for (const scope of [null, undefined]) {
      const [toolcue, outcome] = [new Toolcue(), newOutcome()];
      await toolcue.wrap(ai.generateText, scope)({ model: scriptedModel([], outcome), tools, prompt });
      assert.deepEqual(
        outcome.shown[0]!.filter((name) => name in tools),
        [],
      );
    }
  });

  test("a subagent's history stays with its parent's tenant", async () => {
    const run = () => agent.run("inner", [[["search_emails"]]]);
    const own = [
      { name: "search_emails", description: "Searches" },
      { name: "delegate", description: "Asks", run },
    ];
    const agent: Agent = rig.agent({}, { tools: own });
    const store = new CoOccurrenceTracker();
    await agent.run("outer", [[["delegate"]]], { scope: { store } });
    assert.deepEqual([storedTurns(store).length, storedTurns(agent.router.tracker)], [2, []]);
  });

  test("a call that the application answers is recorded, in this process or another", async () => {
    for (const isRestarted of [false, true]) {
      const [store, own] = [newFolder(), { locate: ai.tool({ inputSchema: z.object({}) }) }];
      const first = new Toolcue({ store });
      const settings = { model: scriptedModel([[["locate"]]]), tools: own };
      const { response, toolCalls } = await first.wrap(ai.generateText)({ ...settings, prompt });
      const output = { type: "error-text", value: "no signal" } as const;
      const { toolCallId, toolName } = toolCalls[0]!;
      const messages: ai.ModelMessage[] = [
        { role: "user", content: prompt },
        ...response.messages,
        { role: "tool", content: [{ type: "tool-result", toolCallId, toolName, output }] },
      ];
      await (isRestarted ? new Toolcue({ store }) : first).wrap(ai.generateText)({ ...settings, messages });
      assert.deepEqual(
        storedTurns(first.router.tracker).map((turn) => [turn.query, turn.calls, turn.failed]),
        [[prompt, ["locate"], [0]]],
      );
    }
  });

  test("a hook that drops old messages starts a new prompt, in which the found tools still run", async () => {
    await provider.start([call(RARE), call("search_emails"), call(RARE), call(RARE)]);
    const { steps } = await new Toolcue().wrap(ai.generateText)({
      model: realModel({ api: "chat", name: "gpt-5.5", url: provider.url }),
      tools,
      prompt,
      stopWhen,
      prepareStep: ({ messages }) =>
        messages.length > 5 ? { messages: [messages[0]!, ...messages.slice(-4)] } : {},
    });
    const ran = steps.flatMap((step) => step.toolResults.map((result) => result.toolName));
    assert.deepEqual(ran, ["search_tools", RARE, "search_emails", RARE, RARE]);
  });

  test("a model that cannot be forced still gets the chosen tool", async () => {
    await provider.start([call(RARE)]);
    const toolChoice = { type: "tool", toolName: RARE } as const;
    const result = await new Toolcue().wrap(ai.generateText)({ model: claude, tools, prompt, toolChoice });
    assert.equal(result.toolResults[0]!.output, `${RARE} worked`);
  });

  test("one ToolLoopAgent keeps runs apart that start from the same messages", async () => {
    const toolcue = new Toolcue();
    const prepareStep = ({ stepNumber }: { stepNumber: number }) => ({
      model: scriptedModel(stepNumber === 0 ? [[["search_emails"]]] : []),
    });
    const agent = new ai.ToolLoopAgent(toolcue.wrap({ model: scriptedModel([]), tools, prepareStep }));
    const messages: ai.ModelMessage[] = [{ role: "user", content: prompt }];
    await Promise.all([agent.generate({ messages }), agent.generate({ messages })]);
    assert.deepEqual(
      storedTurns(toolcue.router.tracker).map((turn) => turn.calls),
      [["search_emails"], ["search_emails"]],
    );
  });

  test("prepareCall gives each run of an agent its own filters and name", async () => {
    const [toolcue, outcome] = [new Toolcue(), newOutcome()];
    const agent = new ai.ToolLoopAgent({
      model: scriptedModel([[["send_email"]]], outcome),
      tools,
      callOptionsSchema: z.object({ allow: z.string(), conversation: z.string() }),
      prepareCall: ({ options, ...settings }) => toolcue.wrap(settings, options),
    });
    await agent.generate({ prompt, options: { allow: "send_email", conversation: "chat-7" } });
    assert.deepEqual(outcome.shown[0], ["search_tools", "call_tool", "send_email"]);
    assert.equal(stored(toolcue.router.tracker)[0]!.session, pseudonym("chat-7"));
  });

  for (const name of ["claude-sonnet-5-5", "claude-sonnet-5"]) {
    test(`a chat page's messages keep the prompt, and what a search has promised: ${name}`, async () => {
      const model = realModel({ api: "messages", name, url: provider.url });
      const page: ai.UIMessage[] = [{ id: "user", role: "user", parts: [{ type: "text", text: prompt }] }];
      await provider.start([call(RARE)]);
      // Each step is made by another worker.
      for (let step = 0; step < 3; step++) {
        const messages = await ai.convertToModelMessages(JSON.parse(JSON.stringify(page)));
        const result = new Toolcue().wrap(ai.streamText)({ model, tools, messages });
        let reply: ai.UIMessage | undefined;
        for await (reply of ai.readUIMessageStream({ stream: result.toUIMessageStream() }));
        page.push(reply!);
      }
      await provider.appended();
      const calls = page
        .flatMap(({ parts }) => parts.map(({ type }) => type))
        .filter((type) => type.startsWith("tool-"));
      assert.deepEqual(calls, ["tool-search_tools", `tool-${RARE}`]);
    });
  }

  test("a streamed text keeps its provider's metadata beside the note", async () => {
    const result = new Toolcue().wrap(ai.streamText)({ model: scriptedModel([]), tools, prompt });
    const [text] = (await result.content) as { providerMetadata: Record<string, object> }[];
    assert.deepEqual(text!.providerMetadata.script, { item: "closed" });
    assert.ok(text!.providerMetadata.toolcue);
  });

  test("the run's own settings still apply, and keep their types", async () => {
    const [toolcue, outcome, finished] = [new Toolcue(), newOutcome(), [] as string[]];
    const count = ai.tool({
      inputSchema: z.object({}),
      async *execute() {
        yield* [1, 2];
      },
    });
    const mcp = ai.tool({ inputSchema: z.object({}), execute: () => ({ isError: true }) });
    const web = {
      type: "provider",
      id: "script.web",
      args: {},
      inputSchema: z.object({}),
    } as unknown as ai.Tool;
    const result = await toolcue.wrap(ai.generateText)({
      model: scriptedModel([[["cuont"]], [["mcp"]]], outcome),
      tools: { count, mcp, web, hidden: mcp },
      prompt,
      stopWhen,
      activeTools: ["count", "mcp", "web"],
      prepareStep: ({ messages }) => ({ messages: messages.slice(0, 1) }),
      experimental_repairToolCall: async ({ toolCall }) => ({ ...toolCall, toolName: "count" }),
      onStepFinish: ({ finishReason }) => void finished.push(finishReason),
    });
    const [counted] = result.steps[0]!.staticToolResults;
    assert.equal(counted!.toolName === "count" && (counted!.output satisfies number), 2);
    assert.deepEqual(
      [outcome.shown[2], outcome.answers, finished.length],
      [["web", "search_tools", "call_tool", "count", "mcp"], [], 3],
    );
    assert.deepEqual(
      storedTurns(toolcue.router.tracker).map((turn) => [turn.calls, turn.failed]),
      [[["count", "mcp"], [1]]],
    );
  });

  test("a server is denied by the name of its MCP client", async () => {
    const outcome = newOutcome();
    const from = (clientName: string) => ({ ...tools.send_email!, metadata: { clientName } });
    const settings = {
      model: scriptedModel([], outcome),
      tools: { fork: from("github"), post: from("slack") },
      prompt,
    };
    await new Toolcue({ deny: "server:github" }).wrap(ai.generateText)(settings);
    assert.deepEqual(outcome.shown, [["search_tools", "call_tool", "post"]]);
  });

  if (VERSION === 7) {
    test("toolcue ranks for the SDK's own search", async () => {
      const [toolcue, outcome] = [new Toolcue({ narrow: false }), newOutcome()];
      const deferred = Object.fromEntries(
        Object.entries(tools).map(([name, tool]) => [name, { ...tool, deferLoading: true }]),
      );
      const find = ai.toolSearch({ search: toolcue.search(), maxResults: 1 });
      const model = scriptedModel([[["find", { query: "polishing island rotors" }]], [[RARE]]], outcome);
      await toolcue.wrap(ai.generateText)({ model, tools: { ...deferred, find }, prompt, stopWhen });
      assert.deepEqual(outcome.shown.slice(0, 2), [["find"], ["find", RARE]]);
      assert.deepEqual(storedTurns(toolcue.router.tracker)[0]!.calls, [RARE]);
    });
  }
});
