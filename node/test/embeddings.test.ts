import assert from "node:assert/strict";
import { test } from "node:test";
import { Adapter, Router, SettingError } from "toolcue";

const tools = [
  { name: "book_desk", description: "Reserves a desk in the office" },
  { name: "get_forecast", description: "The weather for a town and a day" },
  { name: "pay_invoice", description: "Settles a supplier's bill" },
];
const request = "do I need an umbrella?";

test("the English model finds a tool that shares no word with the request, in an adapter too", async () => {
  const first = async (embeddings?: string) => {
    const router = await Router.open(tools, { coOccurrenceWeight: "auto", embeddings });
    return router.route(request, { k: 1 }).names;
  };
  assert.notDeepEqual(await first(), ["get_forecast"]);
  assert.deepEqual(await first("english"), ["get_forecast"]);

  const conversation = new Adapter(tools, { embeddings: "english", workingSet: false, k: 1 }).conversation();
  assert.deepEqual(await conversation.step([{ role: "user", content: request }]), ["get_forecast"]);
});

test("a name that is no model is refused", async () => {
  const opening = Router.open(tools, { coOccurrenceWeight: "auto", embeddings: "no such model" });
  await assert.rejects(
    opening,
    (error) => error instanceof SettingError && /"no such model"/.test(error.message),
  );
});
