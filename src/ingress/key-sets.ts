import { setTimeout as sleep } from "node:timers/promises";
import type { JSONWebKeySet, JWTVerifyGetKey } from "jose";
import type { Host } from "../lifecycle/host.ts";

const FRESH_MS = 300_000;
const RETRY_MS = 30_000;
// Anyone can send a token that names an unknown key, so that must not mean a request each.
const LEAST_GAP_MS = 1000;
const TIMEOUT_MS = 3000;
const MAX_BYTES = 1024 * 1024;

/** The token names a key that is not known here, and the address that would know it does not answer. */
export class KeysUnavailableError extends Error {}

/**
 * The keys that one address publishes. Unlike jose's own remote set, it goes on with the keys that it has while
 * the address is down, and refuses an unknown key only after asking again.
 */
class KeySet {
  readonly #host: Host;
  readonly #url: string;
  #keys: JWTVerifyGetKey | undefined;
  #freshUntil = 0;
  #askedAt = Number.NEGATIVE_INFINITY;
  /** The next fetch, which all who want one share until it begins. */
  #next: Promise<boolean> | undefined;
  /** The last fetch to have been asked for, until it is over. */
  #latest: Promise<boolean> | undefined;

  constructor(host: Host, url: string) {
    this.#host = host;
    this.#url = url;
  }

  expire(): void {
    this.#freshUntil = 0;
  }

  readonly keyFor: JWTVerifyGetKey = async (header, token) => {
    // A key that has been withdrawn must not be accepted merely because nobody has called since.
    if (performance.now() >= this.#freshUntil) await (this.#latest ?? this.#refresh());
    try {
      if (this.#keys) return await this.#keys(header, token);
    } catch (error) {
      if ((error as { code?: string }).code !== "ERR_JWKS_NO_MATCHING_KEY") throw error;
    }
    if (!(await this.#refresh()) || !this.#keys) throw new KeysUnavailableError();
    return this.#keys(header, token);
  };

  #refresh(): Promise<boolean> {
    this.#next ??= Promise.resolve(this.#latest).then(async () => {
      await sleep(Math.max(0, this.#askedAt + LEAST_GAP_MS - performance.now()));
      this.#next = undefined;
      this.#askedAt = performance.now();
      const isFetched = await this.#fetch();
      this.#freshUntil = performance.now() + (isFetched ? FRESH_MS : RETRY_MS);
      this.#latest = this.#next;
      return isFetched;
    });
    this.#latest = this.#next;
    return this.#next;
  }

  async #fetch(): Promise<boolean> {
    const { deployments, logger } = this.#host;
    try {
      const { createLocalJWKSet } = await import("jose");
      const request = { method: "GET", url: this.#url, headers: { accept: "application/json" } };
      const result = await deployments.use(({ egress }) =>
        egress.send({ ...request, maxResponseBytes: MAX_BYTES, signal: AbortSignal.timeout(TIMEOUT_MS) }),
      );
      if (result.kind !== "response") throw new Error(result.detail);
      if (result.status !== 200) throw new Error(`It answered ${result.status}.`);
      this.#keys = createLocalJWKSet(JSON.parse(result.body.toString()) as JSONWebKeySet);
      return true;
    } catch (error) {
      logger.warn(
        { jwks_url: this.#url, error: (error as Error).message },
        "a caller's keys could not be fetched",
      );
      return false;
    }
  }
}

/** Gives the keys of an address. They outlast a reload, which only has them fetched again. */
export function createKeySets(host: Host): (url: string) => JWTVerifyGetKey {
  const sets = new Map<string, KeySet>();
  host.deployments.on("deployed", () => {
    for (const set of sets.values()) set.expire();
  });
  return (url) => {
    const set = sets.get(url) ?? new KeySet(host, url);
    sets.set(url, set);
    return set.keyFor;
  };
}
