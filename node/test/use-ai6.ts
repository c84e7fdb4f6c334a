import { register } from "node:module";

/** From here on, "ai" and its providers are those of version 6, for toolcue too. */
export function useAi6(): void {
  const names = JSON.stringify({
    ai: "ai6",
    "@ai-sdk/anthropic": "ai6-anthropic",
    "@ai-sdk/openai": "ai6-openai",
  });
  const hook = `export const resolve = (name, context, next) => next(${names}[name] ?? name, context)`;
  register(`data:text/javascript,${encodeURIComponent(hook)}`);
}
