import type { Api } from "./settings.ts";

export const OPENAI_URL = "https://api.openai.com/v1";
export const OPENROUTER_URL = "https://openrouter.ai/api/v1";
export const ANTHROPIC_URL = "https://api.anthropic.com";

export const MAKERS_URL: Record<Api, string> = {
  anthropic: ANTHROPIC_URL,
  responses: OPENAI_URL,
  chat: OPENAI_URL,
};

/** Whose habits a server has. */
export type Host = "openai" | "azure" | "openrouter" | "anthropic" | "compatible";

const HOSTS: [RegExp, Host][] = [
  [/(^|\.)api\.openai\.com$/, "openai"],
  [/\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$/, "azure"],
  [/(^|\.)openrouter\.ai$/, "openrouter"],
  [/^api\.anthropic\.com$/, "anthropic"],
];

export function hostOf({ hostname }: URL): Host {
  return HOSTS.find(([pattern]) => pattern.test(hostname))?.[1] ?? "compatible";
}

/** Azure's older addresses, which name a deployment, serve Chat Completions alone. */
export function servesResponses(baseUrl: URL): boolean {
  const host = hostOf(baseUrl);
  return host === "openai" || (host === "azure" && /\/openai(\/v1)?\/?$/.test(baseUrl.pathname));
}
