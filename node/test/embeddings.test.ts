import assert from "node:assert/strict";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Adapter, CoOccurrenceTracker, Router, SettingError } from "toolcue";
import { newFolder, warningsOf } from "./support.js";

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

test("a history is embedded by the first step, and not by a constructor", async () => {
  const users = [
    (options: object) => {
      const session = new Adapter(tools, options).conversation();
      return () => session.step([{ role: "user", content: request }]);
    },
    (options: object) => {
      const session = new Router(tools, options).session();
      return () => session.routeAsync();
    },
  ];
  for (const make of users) {
    const store = newFolder();
    const turns = Array.from({ length: 50 }, (_, day) => ({
      query: `rain on day ${day}?`,
      calls: ["get_forecast"],
    }));
    new CoOccurrenceTracker(store).learn(turns.map((turn) => ({ turns: [turn] })));
    const hasVectors = () => readdirSync(store, { recursive: true }).join().includes("vectors");
    const step = make({ store, embeddings: "english" });
    assert.ok(!hasVectors());
    await step();
    assert.ok(hasVectors());
  }
});

test("a name that is no model is refused", async () => {
  const opening = Router.open(tools, { coOccurrenceWeight: "auto", embeddings: "no such model" });
  await assert.rejects(
    opening,
    (error) => error instanceof SettingError && /"no such model"/.test(error.message),
  );
});

/** A model with no layers. It loads, and fails on "umbrella", whose token has no row in its table. */
function faultyModel(): string {
  const folder = newFolder();
  const write = (file: string, json: object) => writeFileSync(join(folder, file), JSON.stringify(json));
  const sizes = { hidden_size: 2, intermediate_size: 2, num_attention_heads: 1, num_hidden_layers: 0 };
  const rows = { vocab_size: 1, max_position_embeddings: 1, type_vocab_size: 1 };
  write("config.json", { ...sizes, ...rows, layer_norm_eps: 1e-12 });
  mkdirSync(join(folder, "1_Pooling"));
  write("1_Pooling/config.json", { pooling_mode: "mean" });
  write("tokenizer.json", { model: { type: "WordLevel", unk_token: "?", vocab: { "?": 0, umbrella: 1 } } });

  const tables = ["word", "position", "token_type"].map((name) => [`${name}_embeddings.weight`, [1, 2]]);
  const tensors = [...tables, ["LayerNorm.weight", [2]], ["LayerNorm.bias", [2]]].map(([name, shape], at) => [
    `embeddings.${name}`,
    { dtype: "F32", shape, data_offsets: [8 * at, 8 * at + 8] },
  ]);
  const header = Buffer.from(JSON.stringify(Object.fromEntries(tensors)));
  const values = Float32Array.from(tensors.flatMap(() => [1, 2]));
  const parts = [BigUint64Array.of(BigInt(header.length)).buffer, values.buffer].map((part) =>
    Buffer.from(part),
  );
  writeFileSync(join(folder, "model.safetensors"), Buffer.concat([parts[0]!, header, parts[1]!]));
  return folder;
}

test("a model that fails gives one warning, and routing goes on with words", async () => {
  const router = await Router.open(tools, { coOccurrenceWeight: "auto", embeddings: faultyModel() });
  const warnings = await warningsOf(async () => {
    assert.equal(router.route("umbrella").verdict, "none");
    await router.routeAsync("umbrella");
  });
  assert.equal(warnings.length, 1);
  assert.match(warnings[0]!, /words alone.*the tokenizer does not fit the model/);
  assert.deepEqual(router.route("the weather", { k: 1 }).names, ["get_forecast"]);
});
