// Reads a JSON list of texts, and prints their o200k token counts.
const { Tiktoken } = require("js-tiktoken/lite");

const tokenizer = new Tiktoken(require("js-tiktoken/ranks/o200k_base"));
const texts = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(texts.map((text) => tokenizer.encode(text, [], []).length)));
