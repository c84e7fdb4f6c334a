// The manual's examples. A block that begins with an import starts a program, and the next ones continue it.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { CoOccurrenceTracker } from "toolcue";
import { call, provider } from "./provider.js";
import { newFolder, ROOT, storedTurns } from "./support.js";

const run = promisify(execFile);
const PAGES = ["get-started.md", "use-typescript.md"];

test("the examples have the right types, run, and record the frameworks' calls", async () => {
  const manual = PAGES.map((page) => readFileSync(join(ROOT, "docs", page), "utf8")).join("");
  const blocks = manual.matchAll(/^```ts\n(.*?)^```/gms);
  const programs: string[] = [];
  for (const [, block] of blocks) programs.push((block!.startsWith("import") ? "" : programs.pop()) + block!);

  const folder = join(ROOT, "node/build/examples");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  const files = programs.map((_, place) => join(folder, `${place}.ts`));
  files.forEach((file, place) => writeFileSync(file, programs[place]!));
  const flags = ["--ignoreConfig", "--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"];
  await run(join(ROOT, "node/node_modules/.bin/tsc"), [...flags, ...files]).catch((error) =>
    assert.fail(error.stdout),
  );

  const cwd = newFolder();
  symlinkSync(join(ROOT, "datasets"), join(cwd, "datasets"));
  const env = { ...process.env, ANTHROPIC_API_KEY: "none" };
  for (const [place, file] of files.entries()) {
    await provider.start(
      Array.from({ length: 3 }, () => [call("get_forecast", { city: "Oslo" }), "Sunny."]).flat(),
    );
    await provider.script([call("search_emails")], "unread mail");
    // The AI SDK's provider wants the path's start as well.
    const url = provider.url + (programs[place]!.includes("@ai-sdk") ? "/v1" : "");
    await run(process.execPath, [file.replace(/ts$/, "js")], {
      cwd,
      env: { ...env, ANTHROPIC_BASE_URL: url, ANTHROPIC_API_URL: url },
    });
  }

  const forecasts = (store: string) => {
    return storedTurns(new CoOccurrenceTracker(join(cwd, store))).filter(
      (turn) => turn.query === "Rain in Oslo?",
    );
  };
  assert.deepEqual([forecasts(".toolcue").length, forecasts(".toolcue/acme").length], [3, 2]);
  const mail = storedTurns(new CoOccurrenceTracker(join(cwd, ".toolcue"))).find(
    (turn) => turn.query === "Any unread mail?",
  );
  assert.deepEqual(mail!.calls, ["search_emails"]);
});
