import assert from "node:assert/strict";
import { useAi6 } from "./use-ai6.js";

useAi6();
assert.equal((await import("./ai-rig.js")).VERSION, 6);
await import("./ai.test.js");
