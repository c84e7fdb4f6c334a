// What several test files use.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import type { CoOccurrenceTracker, SessionLine, Turn } from "toolcue";

// Keeps LangChain off the network.
Object.assign(process.env, { LANGSMITH_TRACING: "false", LANGCHAIN_TRACING_V2: "false" });

/** This file runs from node/build/test. */
export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
export const TOOLS = join(ROOT, "datasets/starter/tools.json");
export const TRAIN = join(ROOT, "datasets/starter/train.jsonl");
export const TEST = join(ROOT, "datasets/starter/test.jsonl");
export const COMMAND = process.env.TOOLCUE ?? join(ROOT, "target/debug/toolcue");
export const PYTHON = join(ROOT, ".venv/bin/python");

const scratch = mkdtempSync(join(tmpdir(), "toolcue-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

export function newFolder(): string {
  return mkdtempSync(join(scratch, "test-"));
}

export function jsonLines<T>(text: string): T[] {
  return text.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
}

export function readSessions(file: string): SessionLine[] {
  return jsonLines(readFileSync(file, "utf8"));
}

/** What a store keeps of a session's name. */
export function pseudonym(name: string): string {
  return `name-${createHash("sha256").update(name).digest("hex").slice(0, 32)}`;
}

export function stored(tracker: CoOccurrenceTracker): SessionLine[] {
  return jsonLines(tracker.export("sessions"));
}

export function storedTurns(tracker: CoOccurrenceTracker): Turn[] {
  return stored(tracker).flatMap((session) => session.turns);
}

/** The messages of the `ToolcueWarning`s that `action` gives. */
export async function warningsOf(action: () => unknown): Promise<string[]> {
  const messages: string[] = [];
  const note = (warning: Error) => warning.name === "ToolcueWarning" && messages.push(warning.message);
  await setImmediate();
  process.on("warning", note);
  try {
    await action();
    await setImmediate();
  } finally {
    process.off("warning", note);
  }
  return messages;
}

export function command(args: string[], input = ""): string {
  return execFileSync(COMMAND, args, { input, encoding: "utf8", cwd: scratch, stdio: "pipe" });
}

export function python(source: string, args: string[], input = ""): string {
  const env = { ...process.env, PYTHONPATH: join(ROOT, "python") };
  return execFileSync(PYTHON, ["-c", source, ...args], { input, encoding: "utf8", env });
}

export interface Definition {
  name: string;
  description: string;
}

/** The starter catalog, and enough more tools, at enough length, to be worth routing even with a prompt cache. */
export function manyTools(total = 260): Definition[] {
  const starter: Definition[] = JSON.parse(readFileSync(TOOLS, "utf8")).tools;
  const parts = "valve pump boiler turbine gasket sensor filter nozzle rotor bearing".split(" ");
  const sites = "island north south east west river harbour hill forest desert".split(" ");
  const manual = " Takes the serial number and the name of whoever is on duty, and writes to the plant log.";
  const more = ["polish", "drain", "weigh", "inspect", "paint", "retire"].flatMap((verb) =>
    sites.flatMap((site) =>
      parts.map((part) => ({
        name: `${verb}_${site}_${part}`,
        description: `${verb} a ${part} at the ${site} plant.${manual.repeat(6)}`,
      })),
    ),
  );
  return [...starter.map(({ name, description }) => ({ name, description })), ...more].slice(0, total);
}
