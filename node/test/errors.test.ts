import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { stat } from "node:fs/promises";
import { constants } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { Adapter, Catalog, CatalogError, CoOccurrenceTracker, LogError, Router, SettingError } from "toolcue";
import { StoreBusyError, StoreError, ToolcueError } from "toolcue";
import { newFolder, PYTHON, TOOLS } from "./support.js";

const router = new Router(TOOLS);
const cycle: unknown[] = [];
cycle.push(cycle, cycle);

/** As a caller without a compiler passes it. */
const wrong = (value: unknown) => value as never;

const LIMITS: [unknown, new () => Error, RegExp][] = [
  [{ denny: ["a"] }, TypeError, /no key "denny"; the keys are workingSet/],
  [{ working_set: "list" }, TypeError, /no key "working_set"/],
  [{ toString: 1 }, TypeError, /no key "toString"/],
  [5, TypeError, /must be a plain object, not 5/],
  [Promise.resolve({ deny: "a" }), TypeError, /must be a plain object/],
  [{ k: "5" }, TypeError, /k must be a whole number, not '5'/],
  [{ k: -1 }, SettingError, /k: -1 is out of range/],
  [{ k: 1.5 }, SettingError, /k: 1.5 is out of range/],
  [{ budget: Number.NaN }, SettingError, /budget: NaN/],
  [{ budget: "plenty" }, SettingError, /budget: must be a number of tokens/],
  [{ budget: { base: [1] } }, SettingError, /budget: invalid length 1/],
  [{ floor: Infinity }, SettingError, /floor: Infinity/],
  [{ deny: () => ["a"] }, TypeError, /deny must be a list/],
  [{ deny: [undefined] }, TypeError, /an item of deny must be a string/],
  [{ readOnly: "false" }, TypeError, /readOnly must be true or false/],
  [{ shares: new Map() }, TypeError, /shares must be an object/],
  [{ workingSet: "yes" }, SettingError, /^workingSet: "yes" is not a delivery/],
  [{ prices: { mis: 1 } }, TypeError, /prices: there is no key "mis"/],
  [{ provider: "acme" }, SettingError, /acme/],
  [{ pins: "send_emial" }, SettingError, /did you mean "send_email"/],
  [{ profile: "a" }, SettingError, /no settings were read/],
];

const CALLS: [() => unknown, new () => Error, RegExp][] = [
  [() => new Router("missing.json"), CatalogError, /missing\.json/],
  [() => new Router({ nothing: 1 }), CatalogError, /no tool definitions/],
  [() => new Router(cycle), CatalogError, /cycle/],
  [() => new Router(Promise.resolve([])), CatalogError, /await it/],
  [() => new Router(wrong(5)), TypeError, /tools must be/],
  [() => new Router([], { coOccurrenceWeight: 2 }), SettingError, /"2" is not a weight/],
  [() => new Router([], { settings: "no_such.toml" }), SettingError, /^no_such\.toml/],
  [() => new Router([], wrong({ k: 5 })), TypeError, /no key "k"/],
  [() => new Router([], { store: wrong(5) }), TypeError, /store must be a path/],
  [() => new Adapter([], { searchTool: "a b" }), SettingError, /^searchTool: give searchTool 1 to 64/],
  [() => new Catalog().definitions(wrong("acme")), SettingError, /acme/],
  [() => router.route(wrong(undefined)), TypeError, /request must be a string or a conversation/],
  [() => router.route(["hello"]), LogError, /expected a list of messages/],
  [() => router.route(wrong({ query: "hello" })), LogError, /a session looks like/],
  [() => router.routeBatch("hello"), TypeError, /requests must be a list/],
  [() => router.route("email").reveal(), SettingError, /provider/],
  [() => router.session().record(wrong(5)), TypeError, /tool must be a string/],
  [() => router.tracker.learn(wrong({ turns: [] })), TypeError, /sessions must be a list/],
  [() => router.tracker.learnLogs("missing.jsonl"), LogError, /missing\.jsonl/],
  [() => router.tracker.export(wrong("xml")), SettingError, /xml/],
  [() => router.tracker.export("csv", { minCount: 2 }), SettingError, /lists every call/],
  [() => router.tracker.forget({}), SettingError, /exactly one/],
  [() => router.tracker.forget({ before: new Date("never") }), TypeError, /valid Date/],
  [() => new CoOccurrenceTracker(undefined, { windowMs: -1 }), SettingError, /windowMs/],
];

function isError(Class: new () => Error, message: RegExp) {
  return (error: Error) => {
    assert.match(error.message, message);
    assert.equal(error.name, Class.name);
    return error instanceof Class;
  };
}

test("limits that cannot be used are refused by name, as a throw or a rejection", async () => {
  for (const [limits, Class, message] of LIMITS) {
    assert.throws(() => router.route("email", wrong(limits)), isError(Class, message));
    await assert.rejects(router.session().routeAsync(wrong(limits)), isError(Class, message));
  }
  assert.equal(router.route("email", wrong({ k: undefined, deny: null })).length, 5);
});

test("other bad input gets a typed error that names the cause", () => {
  for (const [call, Class, message] of CALLS) assert.throws(call, isError(Class, message));
});

test("a store that cannot be opened has the system's number", async () => {
  const file = join(newFolder(), "file");
  writeFileSync(file, "");
  await assert.rejects(Router.open([], { store: join(file, "store") }), (error) => {
    return (
      error instanceof StoreError && error instanceof ToolcueError && error.errno === constants.errno.ENOTDIR
    );
  });
});

test("a store that cannot grow is full", () => {
  const source = `
    import { CoOccurrenceTracker } from "toolcue";
    const tracker = new CoOccurrenceTracker(process.argv[1]);
    try { for (let n = 0; n < 1000; n++) tracker.record("a", "b"); } catch (error) { console.log(error.name); }`;
  const limited = [
    'ulimit -f 2; exec "$@"',
    "sh",
    process.execPath,
    "--input-type=module",
    "-e",
    source,
    newFolder(),
  ];
  assert.equal(execFileSync("sh", ["-c", ...limited], { encoding: "utf8" }), "StoreFullError\n");
});

test("a write waits for another writer off the event loop and off libuv's pool, and gives up in time", async () => {
  const store = newFolder();
  const tracker = new CoOccurrenceTracker(store);
  tracker.record("a", "b");
  const lock = join(
    store,
    readdirSync(store).find((name) => name.includes("lock"))!,
  );
  const hold =
    "import fcntl, sys; f = open(sys.argv[1]); fcntl.flock(f, fcntl.LOCK_EX); print(flush=True); input()";
  const holder = spawn(PYTHON, ["-c", hold, lock]);
  await once(holder.stdout, "data");
  let waiting: Promise<unknown>;
  try {
    await assert.rejects(
      new CoOccurrenceTracker(store, { lockTimeoutMs: 10 }).recordAsync("a", "b"),
      StoreBusyError,
    );
    waiting = Promise.all(Array.from({ length: 8 }, () => tracker.recordAsync("a", "c")));
    await stat(store);
  } finally {
    // Had those writes blocked this thread or the pool's four, the lock would never be let go.
    holder.stdin.end("\n");
  }
  await waiting;
  assert.deepEqual(tracker.export(), { a: { b: 1, c: 8 } });
});
