import { didYouMean } from "../protocol/suggest.ts";
import { connect } from "../providers/connect.ts";
import { providerFromEnv } from "../providers/from-env.ts";
import { hostOf, MAKERS_URL } from "../providers/hosts.ts";
import type { Provider } from "../providers/provider.ts";
import type { ProviderSettings } from "../providers/settings.ts";
import type { Agent } from "./agent.ts";
import { candidatesOf, type Providers } from "./providers.ts";
import type { Loading } from "./site.ts";

const ENVIRONMENT = { file: ".env", line: 1 };

export async function loadProviders(loading: Loading, supplied: Provider | undefined): Promise<Providers> {
  const { env, site, secrets, findings } = loading;
  const found = providerFromEnv(env);
  for (const secret of [...found.secrets, env.VAULT_TOKEN, env.VAULT_SECRET_ID])
    if (secret) secrets.known.add(secret);
  if (found.problem && !supplied) findings.error(ENVIRONMENT, "invalid_provider", found.problem);

  const providers = new Map<string, Provider>();
  for (const [name, settings] of Object.entries(site.settings.providers))
    providers.set(name, await loadTable(loading, name, settings));
  const [onlyTable] = providers.size === 1 ? providers.values() : [];
  return { provider: supplied ?? found.provider ?? onlyTable, providers };
}

async function loadTable(
  { site, secrets, findings, placeOf }: Loading,
  name: string,
  { api, base_url, api_key, model, price, timeout_seconds }: ProviderSettings,
): Promise<Provider> {
  const baseUrl = new URL(base_url ?? MAKERS_URL[api]);
  if (api_key === undefined && hostOf(baseUrl) !== "compatible") {
    const message = `${baseUrl.hostname} needs a key. Add api_key, such as "env://MODEL_API_KEY", or set base_url to your own server.`;
    findings.error(placeOf(["providers", name]), "invalid_provider", message);
  }
  const key = await secrets.resolveToken(api_key, () => placeOf(["providers", name, "api_key"]));
  const timeoutMs = timeout_seconds && timeout_seconds * 1000;
  const responsesSetting = `api = "responses" in [providers.${name}]`;
  return connect({ name, api, baseUrl, key, model, price, timeoutMs, responsesSetting }, site.proxies);
}

/** Checks that agents and providers name each other. */
export function checkProviders(
  { findings, placeOf }: Loading,
  agents: readonly Agent[],
  { provider, providers }: Providers,
): void {
  for (const { name, settings } of agents) {
    for (const unknown of settings.providers?.filter((listed) => !providers.has(listed)) ?? []) {
      const message = `No [providers] table is named "${unknown}".${didYouMean(unknown, providers.keys()) || " Add one, or remove the name."}`;
      findings.error(placeOf(["agents", name, "providers"]), "unknown_provider", message);
    }
  }
  const listed = new Set(agents.flatMap(({ settings }) => settings.providers ?? []));
  for (const [name, table] of providers) {
    if (listed.has(name) || table === provider) continue;
    const message = `No agent uses this provider. Add "${name}" to an agent's providers, or remove the table.`;
    findings.warn(placeOf(["providers", name]), "unused_provider", message);
  }
  if (!provider && agents.some(({ settings }) => settings.mode === "reason" && !settings.providers)) {
    const message =
      providers.size > 0
        ? "An agent that reasons lists no providers, and the environment selects none, so it cannot run. Set providers in its [agents] table."
        : "No model provider is configured, so agents that reason cannot run. Set OPENROUTER_API_KEY, OPENAI_API_KEY or ANTHROPIC_API_KEY.";
    findings.warn(ENVIRONMENT, "no_provider", message);
  }
}

export async function checkPrices(
  { findings, placeOf }: Loading,
  agents: readonly Agent[],
  providers: Providers,
): Promise<void> {
  for (const { name, settings } of agents.filter((agent) => agent.settings.daily_usd !== undefined)) {
    for (const { provider, model } of candidatesOf(providers, settings)) {
      if (await provider.pricerFor?.(model)) continue;
      const message = `daily_usd needs a price, and none is known for ${model} at ${provider.name}. List a [providers] table that has this model and a price, such as price = { input = 3.0, output = 15.0 }.`;
      findings.error(placeOf(["agents", name, "daily_usd"]), "no_price", message);
    }
  }
}
