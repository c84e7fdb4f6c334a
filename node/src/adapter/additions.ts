import type { Addition } from "./conversation.js";

/**
 * The messages with each addition where it was first made, so that a request starts as the one before it did.
 *
 * @param notesOn How many of the step's notes a message has.
 * @param add Puts an addition at the end of the messages so far.
 */
export function withAdditions<M>(
  messages: M[],
  additions: Addition[],
  notesOn: (message: M) => number,
  add: (soFar: M[], addition: Addition) => void,
): M[] {
  const [soFar, waiting] = [[] as M[], [...additions]];
  let notes = 0;
  for (const message of messages) {
    notes += notesOn(message);
    while (waiting[0] && waiting[0].before < notes) add(soFar, waiting.shift()!);
    soFar.push(message);
  }
  for (const addition of waiting) add(soFar, addition);
  return soFar;
}
