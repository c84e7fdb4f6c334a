// The examples of docs/typescript.md. A block that imports starts a program, and the next ones continue it.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { CoOccurrenceTracker } from "toolcue";
import { newFolder, ROOT, storedTurns } from "./support.js";

const run = promisify(execFile);

test("the examples have the right types, run, and record the frameworks' calls", async () => {
  const blocks = readFileSync(join(ROOT, "docs/typescript.md"), "utf8").matchAll(/^```ts\n(.*?)^```/gms);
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
  const standIn = new URL("anthropic-stand-in.js", import.meta.url).href;
  for (const file of files)
    await run(process.execPath, ["--import", standIn, file.replace(/ts$/, "js")], { cwd });

  const forecasts = (store: string) => {
    return storedTurns(new CoOccurrenceTracker(join(cwd, store))).filter(
      (turn) => turn.query === "Rain in Oslo?",
    );
  };
  assert.deepEqual([forecasts(".toolcue").length, forecasts(".toolcue/acme").length], [3, 2]);
});
