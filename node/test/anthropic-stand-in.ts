// Loaded before an example, in place of the network. The model asks for the forecast, and then answers.

import { anthropicReply } from "./rig.js";

process.env.ANTHROPIC_API_KEY = "none";
globalThis.fetch = async (_, init) => {
  const isFirst = JSON.parse(String(init!.body)).messages.length === 1;
  return anthropicReply(isFirst ? ["get_forecast", { city: "Oslo" }] : undefined);
};
