// Inline delivery: a request's own tools stay as they were, and later ones are revealed between its messages.

import type { Note } from "./messages.js";

export interface InlineRequest<M> {
  /** The request's own tools, in order. */
  loaded: string[];
  /** The other allowed tools, for a provider that must know of them beforehand. */
  deferred: string[];
  messages: M[];
}

/**
 * Puts each addition where it was first made, so that every request starts as the one before it did.
 *
 * @param step.note The note of the model call that is about to be made.
 * @param addition Makes the message that reveals these tools.
 */
export function inlineRequest<M>(
  step: { send: string[]; allowed: string[]; note: Note },
  messages: M[],
  noteOf: (message: M) => Note | undefined,
  addition: (names: string[]) => M,
): InlineRequest<M> {
  const [allowed, revealed] = [new Set(step.allowed), new Set<string>()];
  const reveal = (note: Note | undefined): M[] => {
    const names = note?.reveal?.filter((name) => allowed.has(name) && !revealed.has(name)) ?? [];
    for (const name of names) revealed.add(name);
    return names.length > 0 ? [addition(names)] : [];
  };
  const withAdditions = [
    ...messages.flatMap((message) => [...reveal(noteOf(message)), message]),
    ...reveal(step.note),
  ];
  const loaded = new Set(step.send.filter((name) => !revealed.has(name)));
  return {
    loaded: [...loaded],
    deferred: step.allowed.filter((name) => !loaded.has(name)),
    messages: withAdditions,
  };
}
