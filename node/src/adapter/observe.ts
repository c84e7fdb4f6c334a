// Where a step is told of, beside the user's callback: Node's debug log, and the current OpenTelemetry span.

import { createRequire } from "node:module";
import { debuglog } from "node:util";

/** Prints under `NODE_DEBUG=toolcue`. */
export const log: (format: string, line: string) => void = debuglog("toolcue");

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
