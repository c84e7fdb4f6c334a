import assert from "node:assert/strict";
import { describe, test } from "node:test";
import * as ai from "ai";
import { Toolcue } from "toolcue/ai";
import { z } from "zod";
import { adapterSuite } from "./adapter-suite.js";
import { rig, scriptedModel, tools, VERSION } from "./ai-rig.js";
import { type Call, newOutcome, RARE } from "./rig.js";
import { stored, storedTurns } from "./support.js";

const prompt = "search my emails";
const stopWhen = ai.stepCountIs(9);
const SEARCH: Call = ["search_tools", { query: RARE }];

describe(`AI SDK ${VERSION}`, () => {
  adapterSuite(rig);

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
    assert.deepEqual(outcome.shown[0], ["search_tools", "send_email"]);
    assert.equal(stored(toolcue.router.tracker)[0]!.session, "chat-7");
  });

  test("the list survives a round trip through the messages of a chat page", async () => {
    const [first, second] = [newOutcome(), newOutcome()];
    const result = new Toolcue().wrap(ai.streamText)({
      model: scriptedModel([[SEARCH]], first),
      tools,
      prompt,
      stopWhen,
    });
    let reply: ai.UIMessage | undefined;
    for await (reply of ai.readUIMessageStream({ stream: result.toUIMessageStream() }));
    const text = reply!.parts.find((part) => part.type === "text")!;
    assert.deepEqual(text.providerMetadata!.script, { item: "closed" });

    const user = (words: string) => ({ role: "user", parts: [{ type: "text", text: words }] });
    const messages = await ai.convertToModelMessages(
      JSON.parse(JSON.stringify([user(prompt), reply, user(prompt)])),
    );
    await new Toolcue().wrap(ai.generateText)({ model: scriptedModel([], second), tools, messages });
    assert.deepEqual(second.shown[0], first.shown[1]);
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
      [["search_tools", "web", "count", "mcp"], [], 3],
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
    assert.deepEqual(outcome.shown, [["search_tools", "post"]]);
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
