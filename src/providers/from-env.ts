import { readProxies } from "../egress/proxies.ts";
import { type Connection, connect } from "./connect.ts";
import { ANTHROPIC_URL, hostOf, OPENAI_URL, OPENROUTER_URL, servesResponses } from "./hosts.ts";
import type { Provider } from "./provider.ts";
import { isBaseUrl } from "./settings.ts";

interface ProviderChoice {
  /** Absent, with no `problem`, where the environment names no provider. */
  provider?: Provider;
  /** Full sentences: what is wrong with the variables, then the fix. */
  problem?: string;
  /** Every provider key that is set, used or not, for redaction. */
  secrets: string[];
}

/** A variable's value. A blank one counts as unset. */
type Setting = (name: string) => string | undefined;
/** A connection, or a problem. */
type Selection = Connection | string;

const KEYS = ["OPENROUTER_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY"];

export function providerFromEnv(env: Readonly<Record<string, string | undefined>>): ProviderChoice {
  const setting: Setting = (name) => env[name]?.trim() || undefined;
  const secrets = KEYS.flatMap((name) => setting(name) ?? []);
  const selection = openRouter(setting) ?? openAi(setting) ?? anthropic(setting);
  if (selection === undefined) return { secrets };
  if (typeof selection === "string") return { problem: selection, secrets };
  if (selection.key && /[^!-~]/.test(selection.key)) {
    const name = KEYS.find((name) => setting(name) === selection.key);
    return { problem: `${name} holds a space or a character outside ASCII. Copy the key again.`, secrets };
  }
  return { provider: connect(selection, readProxies(env)), secrets };
}

function openRouter(setting: Setting): Selection | undefined {
  const key = setting("OPENROUTER_API_KEY");
  if (!key) return undefined;
  const baseUrl = baseUrlOf(setting, "OPENROUTER_BASE_URL", OPENROUTER_URL);
  if (typeof baseUrl === "string") return baseUrl;
  const model = setting("OPENROUTER_MODEL") ?? "anthropic/claude-sonnet-5.5";
  return { name: "openrouter", api: "chat", host: "openrouter", baseUrl, key, model };
}

function openAi(setting: Setting): Selection | undefined {
  const key = setting("OPENAI_API_KEY");
  const baseUrl = baseUrlOf(setting, "OPENAI_BASE_URL", OPENAI_URL);
  if (typeof baseUrl === "string") return baseUrl;
  const isOwnHost = hostOf(baseUrl) === "openai";
  if (isOwnHost && !key) return undefined;
  const api = setting("OPENAI_API") ?? (servesResponses(baseUrl) ? "responses" : "chat");
  if (api !== "chat" && api !== "responses")
    return 'OPENAI_API must be "chat" or "responses". Correct it, or unset it.';
  const model = setting("CHAT_MODEL");
  if (!model && !isOwnHost) {
    return "OPENAI_BASE_URL names a server other than OpenAI's, which has no default model. Set CHAT_MODEL to a model that it serves.";
  }
  if (!model && api === "chat") {
    return "The default OpenAI model cannot call tools through Chat Completions. Set CHAT_MODEL to one that can, or unset OPENAI_API.";
  }
  return {
    name: "openai",
    api,
    baseUrl,
    key,
    model: model ?? "gpt-6.2-sol",
    responsesSetting: "OPENAI_API=responses",
  };
}

function anthropic(setting: Setting): Selection | undefined {
  const key = setting("ANTHROPIC_API_KEY");
  if (!key) return undefined;
  const baseUrl = baseUrlOf(setting, "ANTHROPIC_BASE_URL", ANTHROPIC_URL);
  if (typeof baseUrl === "string") return baseUrl;
  const model = setting("ANTHROPIC_MODEL") ?? "claude-sonnet-5-6";
  return { name: "anthropic", api: "anthropic", baseUrl, key, model };
}

function baseUrlOf(setting: Setting, name: string, fallback: string): URL | string {
  const written = setting(name) ?? fallback;
  if (isBaseUrl(written)) return new URL(written);
  return `${name} must be an http or https URL with no user name or password, such as ${fallback}.`;
}
