import type { Settings } from "./settings.ts";

/** The run's page in the console. Null where the settings do not say at which address people find that. */
export function runUrl({ api }: Settings, key: string): string | null {
  const base = api.oidc?.public_url ?? api.public_url ?? listenerUrl(api);
  return base ? `${base.replace(/\/+$/, "")}/#/runs/${key}` : null;
}

function listenerUrl({ bind_address: address, port }: Settings["api"]): string | undefined {
  if (port === 0 || address === "0.0.0.0" || address === "::") return undefined;
  return `http://${address.includes(":") ? `[${address}]` : address}:${port}`;
}
