import type { Dispatcher } from "undici";
import { compileAllowList } from "./allow-list.ts";
import type { Egress } from "./egress.ts";
import { fetchThrough } from "./fetch.ts";
import { createGuardedAgent, type Resolve, resolveWithSystem } from "./guarded-agent.ts";
import { type Proxies, readProxies } from "./proxies.ts";
import { sendThrough } from "./send.ts";

interface EgressOptions {
  allowPrivate: readonly string[];
  proxies: Proxies;
  /** Replaces the system's resolver. */
  resolve?: Resolve;
}

export function createEgress({
  allowPrivate,
  proxies = readProxies({}),
  resolve = resolveWithSystem,
}: EgressOptions): Egress {
  const allows = compileAllowList(allowPrivate);
  let agent: Dispatcher | undefined;
  // Made on first use, so that startup does not pay for loading undici.
  const dispatcher = (): Dispatcher => {
    agent ??= createGuardedAgent(allows, resolve, proxies);
    return agent;
  };
  return {
    send: (request) => sendThrough(dispatcher(), request),
    fetch: (url, init) => fetchThrough(dispatcher(), url, init),
    close: async () => agent?.destroy(),
  };
}
