import type { Proxies } from "../egress/proxies.ts";
import { ANTHROPIC_VERSION, anthropicFormat } from "./anthropic.ts";
import { chatFormat } from "./chat.ts";
import { type Host, hostOf } from "./hosts.ts";
import { httpProvider } from "./http-provider.ts";
import type { Provider } from "./provider.ts";
import { responsesFormat } from "./responses.ts";
import type { Api, Price } from "./settings.ts";

/** A provider as the environment or a `[providers]` table describes it. */
export interface Connection {
  name: string;
  api: Api;
  baseUrl: URL;
  key: string | undefined;
  model: string;
  price?: Price;
  /** By default, what the base URL suggests. */
  host?: Host;
}

export function connect(connection: Connection, proxies: Proxies): Provider {
  const { name, api, key, model: defaultModel, host = hostOf(connection.baseUrl) } = connection;
  const baseUrl = new URL(connection.baseUrl);
  if (api === "anthropic") {
    // Every other base URL ends in /v1, so people add it here too.
    baseUrl.pathname = baseUrl.pathname.replace(/\/v1\/?$/, "");
    const headers = { ...(key && { "x-api-key": key }), "anthropic-version": ANTHROPIC_VERSION };
    return httpProvider({ name, format: anthropicFormat, baseUrl, headers, defaultModel }, proxies);
  }
  const headers: Record<string, string> = key ? { authorization: `Bearer ${key}` } : {};
  const format = api === "chat" ? chatFormat(host) : responsesFormat;
  return httpProvider({ name, format, baseUrl, headers, defaultModel }, proxies);
}
