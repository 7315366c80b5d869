import { lookup } from "node:dns/promises";
import { isIP, type LookupFunction } from "node:net";
import type * as Undici from "undici";
import { loadUndici } from "../system/undici.ts";
import { isPublicAddress, withoutBrackets } from "./addresses.ts";
import type { AllowList } from "./allow-list.ts";
import { EgressError } from "./failure.ts";
import { proxiedPool } from "./proxied-pool.ts";
import { type Proxies, portOf } from "./proxies.ts";
import { NO_TIMEOUTS } from "./unguarded-agent.ts";

/** Every address of a host name. */
export type Resolve = (hostname: string) => Promise<readonly string[]>;

export async function resolveWithSystem(hostname: string): Promise<string[]> {
  return (await lookup(hostname, { all: true })).map(({ address }) => address);
}

/** A keep-alive dispatcher that checks each new connection and hands the socket only the checked addresses. */
export function createGuardedAgent(allows: AllowList, resolve: Resolve, proxies: Proxies): Undici.Dispatcher {
  const { Agent, Pool, buildConnector } = loadUndici();

  return new Agent({
    factory(origin) {
      const url = new URL(origin);
      const host = withoutBrackets(url.hostname);
      const port = portOf(url);
      const check = (addresses: readonly string[]): void => {
        if (addresses.every((address) => isPublicAddress(address) || allows(host, port, address))) return;
        const target = `${url.hostname}:${port}`;
        const detail = `${target} leads to a non-public address. To permit it, list "${target}" in [egress] allow_private.`;
        throw new EgressError({ kind: "refused", detail });
      };
      // A socket looks up names only, so a literal address is checked here.
      if (isIP(host)) check([host]);
      const proxy = proxies.proxyFor(url);
      if (proxy)
        return proxiedPool(url, proxy, async () => check(await asSeenHere(host, resolve)), NO_TIMEOUTS);
      const connect = buildConnector({ autoSelectFamily: true, lookup: checkedLookup(resolve, check) });
      return new Pool(origin, { connect, ...NO_TIMEOUTS });
    },
  });
}

/** A proxy looks the name up for itself, and is often the only one that can. So no address here is no refusal. */
async function asSeenHere(host: string, resolve: Resolve): Promise<readonly string[]> {
  if (isIP(host)) return [host];
  return resolve(host).catch(() => (/(^|\.)localhost\.?$/.test(host) ? ["127.0.0.1"] : []));
}

function checkedLookup(resolve: Resolve, check: (addresses: readonly string[]) => void): LookupFunction {
  const find = async (hostname: string): Promise<readonly string[]> => {
    const addresses = await resolve(hostname);
    if (addresses.length === 0) throw Object.assign(new Error("no address"), { code: "ENOTFOUND" });
    check(addresses);
    return addresses;
  };
  return (hostname, _options, done) => {
    find(hostname).then(
      (addresses) =>
        done(
          null,
          addresses.map((address) => ({ address, family: isIP(address) })),
        ),
      (error: Error) => done(error, []),
    );
  };
}
