// Runs a tool of the AI SDK, and sees how it ends.

import type { Inside } from "../adapter/subagent.js";
import { isObject } from "../checks.js";

/** The SDK streams the result if it is an async iterable, so that stays one. */
export function watched(
  inside: Inside,
  run: () => unknown,
  record: (failed: boolean) => Promise<void>,
): unknown {
  let result: unknown;
  try {
    result = inside(run);
  } catch (error) {
    result = Promise.reject(error);
  }
  const recordFailure = async (error: unknown) => {
    await record(true);
    throw error;
  };
  // An MCP tool returns its error.
  const recordOutput = (output: unknown) => record(isObject(output) && output.isError === true);
  if (!isObject(result) || !(Symbol.asyncIterator in result)) {
    return Promise.resolve(result).then((output) => recordOutput(output).then(() => output), recordFailure);
  }
  // A generator's body runs in the context of whoever asks for its next item.
  const own = (result as unknown as AsyncIterable<unknown>)[Symbol.asyncIterator]();
  const iterator = { next: () => inside(() => own.next()), return: own.return?.bind(own) };
  return (async function* () {
    let last: unknown;
    try {
      for await (last of { [Symbol.asyncIterator]: () => iterator }) yield last;
    } catch (error) {
      await recordFailure(error);
    }
    await recordOutput(last);
  })();
}
