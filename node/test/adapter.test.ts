import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Adapter, CoOccurrenceTracker } from "toolcue";
import { loopRig } from "./loop-rig.js";
import { DEFINITIONS, RARE } from "./rig.js";
import { newFolder, storedTurns } from "./support.js";
import { wireSuite } from "./wire-suite.js";

describe("a loop on the provider's client", () => wireSuite(loopRig));

test("a loop of one's own filters, searches, records and goes on after a restart", async () => {
  const scope = { id: "chat", store: newFolder(), deny: "delete_*" };
  const adapter = new Adapter(DEFINITIONS);
  const conversation = adapter.conversation(scope);
  assert.equal(adapter.searchTool!.name, "search_tools");
  assert.match((await conversation.refusal("delete_file"))!, /not available/);
  assert.match((await conversation.refusal("send_emial"))!, /Did you mean send_email/);
  assert.equal(await conversation.refusal("send_email"), undefined);

  const messages: object[] = [{ role: "user", content: "search my emails" }];
  assert.ok(!(await conversation.step(messages)).includes(RARE));
  assert.match(await conversation.search(RARE), new RegExp(RARE));
  const shown = await conversation.step(messages);
  assert.ok(shown.includes(RARE));
  messages.push({ role: "assistant", tool_calls: [{ id: "1", function: { name: RARE } }] });

  const restarted = new Adapter(DEFINITIONS).conversation({ ...scope, state: conversation.state });
  await restarted.resume(messages);
  await restarted.record(RARE, { failed: true });
  assert.deepEqual(await restarted.step(messages), shown);
  const turns = storedTurns(new CoOccurrenceTracker(scope.store));
  assert.deepEqual(
    turns.map((turn) => [turn.query, turn.calls, turn.failed]),
    [["search my emails", [RARE], [0]]],
  );
});
