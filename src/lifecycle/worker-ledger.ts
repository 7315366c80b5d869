import { hostname } from "node:os";
import type { WorkerLedger } from "../sandbox/sandbox.ts";
import type { Clock } from "../system/clock.ts";
import type { Lease } from "./lease.ts";
import { PATIENCE_MS, patiently } from "./patience.ts";
import type { Storage } from "./storage.ts";

/** One pool for each state folder on each host, even where several hosts share the store. */
export function workerLedger({ store, stateDir }: Storage, lease: Lease, clock: Clock): WorkerLedger {
  const pool = `${hostname()}:${stateDir}`;
  return {
    acquire: (worker, capacity) =>
      patiently(clock, PATIENCE_MS.waiting, async () =>
        store.acquireWorker({ ...worker, pool, owner: (await lease.currentOwner()).id }, capacity),
      ),
    release: (id) => store.releaseWorker(id),
  };
}
