import { setTimeout as sleep } from "node:timers/promises";
import type { Attempt } from "../problems/render.ts";
import type { Store } from "../store/store.ts";

const DEADLINE_MS = 3000;
// Anyone may ask for health, so asking often must not mean syncing the disk often.
const WRITE_PROBE_INTERVAL_MS = 1000;

export type HealthCheck = () => Promise<Attempt<{ status: "ok" }>>;

export function createHealthCheck(store: Store, isDraining: () => boolean): HealthCheck {
  let writtenAt = Number.NEGATIVE_INFINITY;
  let probing: Promise<boolean> | undefined;
  const probe = async (): Promise<void> => {
    if (performance.now() - writtenAt < WRITE_PROBE_INTERVAL_MS) return store.ping();
    await store.probeWrite();
    writtenAt = performance.now();
  };
  const unavailable = (detail: string): Attempt<never> => ({
    ok: false,
    failure: { code: "unavailable", detail },
  });
  return async () => {
    if (isDraining()) return unavailable("The server is shutting down.");
    probing ??= probe()
      .then(
        () => true,
        () => false,
      )
      .finally(() => {
        probing = undefined;
      });
    if (await within(probing)) return { ok: true, value: { status: "ok" } };
    return unavailable("The store is down, is too slow, or cannot be written.");
  };
}

/** What the store answers, or undefined where it fails or hangs. Monitoring must still answer then. */
export async function within<Value>(asked: Promise<Value>): Promise<Value | undefined> {
  const answered = new AbortController();
  const late = sleep(DEADLINE_MS, undefined, { signal: answered.signal, ref: false });
  return Promise.race([asked, late])
    .catch(() => undefined)
    .finally(() => answered.abort());
}
