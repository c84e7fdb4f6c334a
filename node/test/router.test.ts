import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { Worker } from "node:worker_threads";
import { Catalog, Router, type Limits } from "toolcue";
import { manyTools, newFolder, pseudonym, stored, storedTurns, TOOLS, TRAIN, warningsOf } from "./support.js";

const router = new Router(TOOLS, { coOccurrenceWeight: "auto" });
router.tracker.learnLogs(TRAIN);
router.refit();
const large = new Router(manyTools(), { coOccurrenceWeight: "auto" });
const RARE = "polish_island_rotor";

test("history finds the next tool, which the request does not mention", () => {
  const options = { k: 1, after: ["search_emails"] };
  assert.deepEqual(router.route("catch me up on my inbox", options).names, ["summarize_text"]);
  assert.notDeepEqual(new Router(TOOLS).route("catch me up on my inbox", options).names, ["summarize_text"]);
});

test("a shortlist tells of itself and of each hit", () => {
  const limits: Limits = {
    budget: 500,
    pins: "create_event",
    deny: new Set(["delete_*"]),
    provider: "openai",
  };
  const shortlist = router.route("read and delete my files", limits);
  const [pin, best] = shortlist;
  assert.deepEqual([pin!.name, pin!.pinned, best!.pinned], ["create_event", true, false]);
  assert.equal(shortlist.definitions[1]!.function.name, best!.name);
  assert.deepEqual(best!.definition, shortlist.definitions[1]);
  assert.equal(best!.description, router.catalog.get(best!.name)!.description);
  assert.match(best!.explanation, /file/);
  assert.equal(
    shortlist.tokens,
    shortlist.hits.reduce((sum, hit) => sum + hit.tokens!, 0),
  );
  assert.ok(shortlist.tokens! <= 500 && shortlist.catalogTokens! > 500 && shortlist.budget === 500);
  assert.ok(shortlist.nearMisses.length > 0 && !shortlist.has(shortlist.nearMisses[0]!.name));
  assert.deepEqual(JSON.parse(JSON.stringify(shortlist)).tools[1].score, best!.score);
  assert.ok(
    !shortlist.has("delete_file") && !router.allows("delete_file", limits) && router.allows("delete_file"),
  );
  assert.equal(router.suggest("delete_fiel")[0], "delete_file");
  assert.ok(!router.suggest("delete_fiel", limits).includes("delete_file"));
  assert.equal(new Router(TOOLS).route("zzz").verdict, "none");
});

test("a shortlist and a session say why a tool is not listed", async () => {
  const hosts = new Router([{ name: "ping_host" }, { name: "trace_host" }]);
  assert.equal(hosts.route("ping a host", { k: 1 }).whyNot("ping_host"), undefined);
  assert.match(hosts.route("ping a host", { k: 1 }).whyNot("trace_host")!, /full/);
  assert.equal(await hosts.session().whyNot("ping_host", { deny: ["ping_*"] }), 'deny has "ping_*"');
});

test("a conversation routes alike as words, a session and each framework's messages", async () => {
  const { AIMessage, HumanMessage, ToolMessage } = await import("@langchain/core/messages");
  const [request, toolName, id] = ["catch me up", "search_emails", "1"];
  const image = { type: "image", image: Buffer.alloc(1 << 20) };
  const conversations = [
    { turns: [{ query: request, calls: [toolName] }] },
    [
      { role: "user", content: [{ type: "text", text: request }, image] },
      { role: "assistant", content: [{ type: "tool-call", toolCallId: id, toolName, input: { n: 1n } }] },
    ],
    [
      new HumanMessage(request),
      new AIMessage({ content: "", tool_calls: [{ id, name: toolName, args: {} }] }),
      new ToolMessage({ content: "", tool_call_id: id }),
    ],
  ];
  const expected = router.route(request, { after: toolName }).names;
  for (const conversation of conversations) assert.deepEqual(router.route(conversation).names, expected);
  assert.deepEqual(
    router.routeBatch([request, ...conversations]).map((each) => each.names),
    [router.route(request).names, ...conversations.map(() => expected)],
  );
});

test("the frameworks' tools are read with their parameters", async () => {
  const [{ z }, ai, langchain] = await Promise.all([
    import("zod"),
    import("ai"),
    import("@langchain/core/tools"),
  ]);
  const schema = z.object({ city: z.string().describe("Such as Oslo") });
  const plain = ai.jsonSchema({
    type: "object",
    properties: { city: { type: "string", description: "Such as Oslo" } },
  });
  for (const tools of [
    { forecast: ai.tool({ description: "Weather", inputSchema: schema }) },
    { forecast: ai.tool({ description: "Weather", inputSchema: plain }) },
    [langchain.tool(() => "", { name: "forecast", description: "Weather", schema })],
  ]) {
    const definition = new Catalog(tools).get("forecast")!;
    assert.equal(definition.description, "Weather");
    assert.deepEqual(definition.inputSchema.properties, {
      city: { type: "string", description: "Such as Oslo" },
    });
  }
  const { z: z3 } = await import("zod/v3");
  assert.throws(() => new Catalog({ old: { inputSchema: z3.object({}) } }), /"old" gives no JSON Schema/);
});

test("a catalog is read from files, named by server, and edited while routing goes on", async () => {
  const catalog = await Catalog.fromSourcesAsync({ desk: pathToFileURL(TOOLS) });
  assert.deepEqual([...catalog], new Catalog(TOOLS, { server: "desk" }).names);
  assert.ok(catalog.has("desk__send_email") && !catalog.has("send_email"));
  const odd = new Catalog([{ name: "list", inputSchema: { type: "object", properties: { "a[b]": {} } } }]);
  const [respelt] = Object.keys(odd.definitions("anthropic")[0]!.input_schema.properties);
  assert.notEqual(respelt, "a[b]");
  assert.deepEqual(odd.restoreArguments("list", { [respelt!]: 1, constructor: 2 }, "anthropic"), {
    "a[b]": 1,
    constructor: 2,
  });

  const edited = new Router(odd);
  assert.equal(await edited.insertAsync({ name: "water", description: "Water the ferns" }), false);
  assert.deepEqual(edited.route("ferns").names, ["water"]);
  assert.deepEqual([edited.remove("water"), await edited.removeAsync("water")], [true, false]);
  await edited.setCatalogAsync(TOOLS);
  assert.equal(edited.catalog.size, catalog.size);
  assert.match((await warningsOf(() => edited.setCatalog([{ name: "a" }, 5]))).join(), /skipped entry 2/);
});

test("a working set stays, takes in a find, and goes on after a restart", () => {
  const limits: Limits = { workingSet: "list" };
  const session = large.session("ticket");
  session.ask("search my emails");
  const first = session.route(limits);
  assert.ok(first.has("search_emails") && !first.has(RARE) && !first.sendsEverything);
  session.record("search_emails");
  session.record("read_email", { failed: true, together: true });
  assert.deepEqual(session.route(limits).names, first.names);

  assert.ok(session.search("polish the island rotor", limits).includes(RARE));
  const second = session.route(limits);
  assert.ok(second.added.some((hit) => hit.name === RARE));
  const [turn] = stored(large.tracker).find((each) => each.session === pseudonym("ticket"))!.turns;
  assert.deepEqual([turn!.calls, turn!.failed, turn!.steps], [["search_emails", "read_email"], [1], [0, 0]]);

  const resumed = large.session();
  resumed.resume(session.transcript, { shown: second.names });
  assert.deepEqual(resumed.route(limits).names, second.names);
  assert.deepEqual(large.route(session.transcript, { ...limits, shown: second.names }).names, second.names);
  assert.ok(large.route(session.transcript, { ...limits, shown: first.names, found: RARE }).has(RARE));
});

test("an inline working set defers the other tools, and reveals a find", () => {
  const limits: Limits = { workingSet: "inline", provider: "anthropic" };
  const session = large.session();
  session.ask("search my emails");
  assert.equal(
    session
      .route(limits)
      .deferredTools()
      .find((tool) => tool.name === RARE)!.defer_loading,
    true,
  );
  session.search(RARE, limits);
  assert.match(JSON.stringify(session.route(limits).reveal("call_1")), /call_1.*polish_island_rotor/);
  assert.equal(large.deferredTools({ provider: "anthropic" }).length, large.catalog.size);
});

test("limits lie over the profile, the prices and the task budget of the settings", () => {
  const settings = join(newFolder(), "toolcue.toml");
  const lines = [
    "[task_budget]",
    "base = [700, 800, 900]",
    "[prices]",
    "miss = 0",
    "[profiles.safe]",
    "k = 2",
    'deny = ["send_*"]',
  ];
  writeFileSync(settings, [...lines, "[tools.send_email]", 'aliases = ["pigeon"]'].join("\n"));
  const own = new Router(manyTools(), { settings });
  assert.deepEqual(own.route("pigeon").names, ["send_email"]);
  const safe = own.route("send an email", { profile: "safe", deny: "read_email" });
  assert.ok(safe.length === 2 && !safe.has("send_email") && !safe.has("read_email"));
  assert.equal(own.route("email", { budget: { complexity: 9, newPercent: 10 } }).budget, 990);
  const size = (prices?: Limits["prices"]) => own.route("email", { workingSet: "list", prices }).length;
  assert.equal(size({ systemTokens: 2000 }), size());
  assert.ok(size({ miss: 1e6 }) > size());
});

test("a filter that matches no tool warns once", async () => {
  const route = () => router.route("email", { deny: "no_such_tool" });
  const warnings = await warningsOf(() => [route(), route()]);
  assert.equal(warnings.length, 1);
  assert.match(warnings[0]!, /no_such_tool/);
});

test("the asynchronous forms give the same, and a session's run in order", async () => {
  const opened = await Router.open(TOOLS, { store: newFolder(), coOccurrenceWeight: "auto" });
  await opened.tracker.learnLogsAsync(TRAIN);
  await opened.refitAsync();
  const request = "catch me up on my inbox";
  assert.deepEqual((await opened.routeAsync(request)).toObject(), router.route(request).toObject());
  assert.deepEqual((await opened.routeBatchAsync([request]))[0]!.names, router.route(request).names);
  assert.equal(await opened.digestAsync({ maxChars: 200 }), router.digest({ maxChars: 200 }));
  assert.equal((await opened.auditAsync()).catalogTokens, router.route("", { budget: 1 }).catalogTokens);

  const empty = new Router(TOOLS, { store: newFolder() });
  const [session, calls] = [empty.session(), empty.catalog.names];
  await Promise.all([session.askAsync("all of them"), ...calls.map((name) => session.recordAsync(name))]);
  assert.deepEqual(
    storedTurns(empty.tracker).map((turn) => [turn.query, turn.calls]),
    [["all of them", calls]],
  );
});

test("a worker thread shares a store, and CommonJS can load the package", async () => {
  const store = newFolder();
  const source = `new (require("toolcue").CoOccurrenceTracker)(${JSON.stringify(store)}).recordAsync("a", "b")`;
  assert.deepEqual(await once(new Worker(source, { eval: true }), "exit"), [0]);
  assert.equal(new Router([], { store }).tracker.score("a", "b"), 1);
});

test("the manifest for installs from git agrees with the package's, and with Cargo's", () => {
  const read = (file: string) => readFileSync(new URL(file, import.meta.url), "utf8");
  const own = JSON.parse(read("../../package.json").replaceAll('"./dist', '"./node/dist'));
  const root = JSON.parse(read("../../../package.json"));
  for (const key of ["name", "version", "exports", "engines", "peerDependencies", "peerDependenciesMeta"]) {
    assert.deepEqual(root[key], own[key]);
  }
  assert.ok(read("../../../Cargo.toml").includes(`[workspace.package]\nversion = "${own.version}"`));
});
