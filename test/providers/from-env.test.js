import { expect, it } from "vitest";
import { providerFromEnv } from "../../src/providers/from-env.ts";
import { scripted } from "./scripted.js";

const LOCAL = { OPENAI_BASE_URL: "http://127.0.0.1:11434/v1", CHAT_MODEL: "llama3" };

it.each([
  [
    { OPENROUTER_API_KEY: "r", OPENAI_API_KEY: "o", ...LOCAL },
    ["openrouter", "chat", "anthropic/claude-sonnet-5.5"],
  ],
  [{ OPENROUTER_API_KEY: "r", OPENROUTER_MODEL: "m" }, ["openrouter", "chat", "m"]],
  [
    { OPENROUTER_API_KEY: " ", OPENAI_API_KEY: "o", ANTHROPIC_API_KEY: "a" },
    ["openai", "responses", "gpt-6.2-sol"],
  ],
  [
    { OPENAI_API_KEY: "o", OPENAI_BASE_URL: "https://eu.api.openai.com/v1" },
    ["openai", "responses", "gpt-6.2-sol"],
  ],
  [{ OPENAI_API_KEY: "o", OPENAI_API: "chat", CHAT_MODEL: "m" }, ["openai", "chat", "m"]],
  [{ ...LOCAL, ANTHROPIC_API_KEY: "a" }, ["openai", "chat", "llama3"]],
  [{ ...LOCAL, OPENAI_API: "responses" }, ["openai", "responses", "llama3"]],
  [{ ANTHROPIC_API_KEY: "a" }, ["anthropic", "anthropic", "claude-sonnet-5-6"]],
])("selects by %j", (env, expected) => {
  const { name, format, defaultModel } = providerFromEnv(env).provider;
  expect([name, format, defaultModel]).toEqual(expected);
});

it("finds no problem in having no provider", () => {
  expect(providerFromEnv({ OPENAI_BASE_URL: "https://api.openai.com/v1", CHAT_MODEL: "m" })).toEqual({
    secrets: [],
  });
});

it.each([
  [{ OPENAI_BASE_URL: LOCAL.OPENAI_BASE_URL }, "Set CHAT_MODEL"],
  [{ OPENAI_API_KEY: "o", OPENAI_API: "chat" }, "Set CHAT_MODEL"],
  [{ ...LOCAL, OPENAI_API: "completions" }, "OPENAI_API must"],
  [{ ...LOCAL, OPENAI_BASE_URL: "localhost:11434" }, "OPENAI_BASE_URL must"],
  [
    { ANTHROPIC_API_KEY: "a", ANTHROPIC_BASE_URL: "https://me:hunter2@gateway.test" },
    "ANTHROPIC_BASE_URL must",
  ],
  [{ ANTHROPIC_API_KEY: "hunter2\nb" }, "ANTHROPIC_API_KEY holds"],
])("names the problem in %j", (env, expected) => {
  const { provider, problem } = providerFromEnv(env);
  expect(provider).toBeUndefined();
  expect(problem).toContain(expected);
  expect(problem).not.toContain("hunter2");
});

it("lists every key as a secret, used or not", () => {
  expect(providerFromEnv({ OPENAI_API_KEY: "o\n", ANTHROPIC_API_KEY: "a" }).secrets).toEqual(["o", "a"]);
});

it("takes an Anthropic base URL with /v1", async () => {
  const env = (server) => ({ ...server.env, ANTHROPIC_BASE_URL: `${server.url}/v1/` });
  expect((await (await scripted("anthropic", [{ text: "Hi" }], { env })).ask()).ok).toBe(true);
});
