// Where a step is told of: the user's callback, Node's debug log, and the current OpenTelemetry span.

import { createRequire } from "node:module";
import { debuglog } from "node:util";
import { warnOnce } from "../errors.js";
import { camelKeys } from "../json.js";
import type { AdapterOptions, StepReport } from "./options.js";

/** Prints under `NODE_DEBUG=toolcue`. */
const log: (format: string, line: string) => void = debuglog("toolcue");

interface Telemetry {
  trace: { getActiveSpan(): { setAttributes(attributes: object): void } | undefined };
}

function loadTelemetry(): Telemetry | undefined {
  try {
    return createRequire(import.meta.url)("@opentelemetry/api");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "MODULE_NOT_FOUND") return undefined;
    throw error;
  }
}

const telemetry = loadTelemetry();

export function annotateSpan(attributes: object | undefined): void {
  if (attributes) telemetry?.trace.getActiveSpan()?.setAttributes(attributes);
}

/** The part of a step or a request that the compiled module gives for observers. */
export interface Reported {
  report: { line: string; attributes: object; fields: object } | null;
}

/** Reads a step, and tells the log and the user's callback of it. It does not wait for the callback. */
export function reported<T>(json: string, onStep: AdapterOptions["onStep"]): T & Reported {
  const step: T & Reported = JSON.parse(json);
  if (step.report) {
    const { line, fields } = step.report;
    log("%s", line);
    const tell = async () => onStep?.(camelKeys(fields) as StepReport);
    tell().catch((error: unknown) => warnOnce(`toolcue goes on although onStep failed: ${String(error)}`));
  }
  return step;
}
