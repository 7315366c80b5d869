import type { Proxies } from "../egress/proxies.ts";
import { ANTHROPIC_VERSION, anthropicFormat } from "./anthropic.ts";
import { chatFormat } from "./chat.ts";
import { type Host, hostOf, OPENROUTER_URL } from "./hosts.ts";
import { type Endpoint, httpProvider } from "./http-provider.ts";
import { listPricer, pricerAt } from "./prices.ts";
import type { Pricer, Provider } from "./provider.ts";
import { responsesFormat } from "./responses.ts";
import type { Api, Price } from "./settings.ts";
import { withStructuredOutput } from "./structured-output.ts";

/** A provider as the environment or a `[providers]` table describes it. */
export interface Connection {
  name: string;
  api: Api;
  baseUrl: URL;
  key: string | undefined;
  model: string;
  /** Of `model` alone. */
  price?: Price;
  timeoutMs?: number;
  /** By default, what the base URL suggests. */
  host?: Host;
  /** The setting that selects the Responses API, as this provider's operator would write it. */
  responsesSetting?: string;
}

export function connect(connection: Connection, proxies: Proxies): Provider {
  const { name, model: defaultModel, price, timeoutMs, responsesSetting, baseUrl } = connection;
  const host = connection.host ?? hostOf(baseUrl);
  const sellerUrl = host === "openrouter" ? OPENROUTER_URL : baseUrl.href;
  const pricers = new Map<string, Promise<Pricer | undefined>>();
  if (price) pricers.set(defaultModel, Promise.resolve(pricerAt(price)));
  const provider = httpProvider(
    { name, defaultModel, responsesSetting, ...wireOf(connection, host) },
    proxies,
  );
  const callsToolsUnderSchema = connection.api === "anthropic" || host === "openai" || host === "azure";
  return {
    ...withStructuredOutput(provider, callsToolsUnderSchema),
    timeoutMs,
    pricerFor(model) {
      const pricer = pricers.get(model) ?? listPricer(sellerUrl, model);
      pricers.set(model, pricer);
      return pricer;
    },
  };
}

function wireOf(
  { api, key, baseUrl }: Connection,
  host: Host,
): Pick<Endpoint, "format" | "baseUrl" | "headers"> {
  if (api === "anthropic") {
    // Every other base URL ends in /v1, so people add it here too.
    const root = Object.assign(new URL(baseUrl), { pathname: baseUrl.pathname.replace(/\/v1\/?$/, "") });
    const headers = { ...(key && { "x-api-key": key }), "anthropic-version": ANTHROPIC_VERSION };
    return { format: anthropicFormat, baseUrl: root, headers };
  }
  const headers: Record<string, string> = key ? { authorization: `Bearer ${key}` } : {};
  return { format: api === "chat" ? chatFormat(host) : responsesFormat, baseUrl, headers };
}
