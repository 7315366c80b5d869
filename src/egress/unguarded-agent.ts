import type { Dispatcher } from "undici";
import { loadUndici } from "../system/undici.ts";
import { proxiedPool } from "./proxied-pool.ts";
import type { Proxies } from "./proxies.ts";

/** The caller's signal is the only deadline. */
export const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };

/**
 * For a model and for Vault, whose addresses the operator chose, and are often private. The dispatcher is made
 * on first use, so that startup does not pay for loading undici.
 */
export function unguardedAgent(proxies: Proxies): () => Dispatcher {
  let agent: Dispatcher | undefined;
  const factory = (origin: string | URL): Dispatcher => {
    const url = new URL(origin);
    const proxy = proxies.proxyFor(url);
    if (proxy) return proxiedPool(url, proxy, async () => {}, NO_TIMEOUTS);
    return new (loadUndici().Pool)(origin, NO_TIMEOUTS);
  };
  return () => {
    agent ??= new (loadUndici().Agent)({ factory });
    return agent;
  };
}
