import type { Host } from "../lifecycle/host.ts";
import { Slots } from "../lifecycle/slots.ts";
import type { Admission, Arrival } from "../store/operations/deliveries.ts";
import { queueLimitsOf } from "./new-run.ts";

export type Intake = (arrival: Arrival) => Promise<Admission | "full">;

// One at work, and the next already waiting for the route's lock.
const IN_POSTGRES_AT_ONCE = 2;
const LARGE_BYTES = 1024 * 1024;

/**
 * Stores one route's deliveries. PostgreSQL admits them one by one, and each that waits there holds a
 * connection, so a burst waits here, where it starves no other route. SQLite commits a burst together, so
 * only large deliveries wait here: a small one that shared a commit with many would wait for all their bytes.
 */
export function createIntake(host: Host): Intake {
  const accept: Intake = (arrival) => host.storage.store.acceptDelivery(arrival, queueLimitsOf(host));
  const isSqlite = host.project.settings.store.url === undefined;
  const turns = new Slots(isSqlite ? 1 : IN_POSTGRES_AT_ONCE);
  let lastFailure: { error: unknown } | undefined;
  return async (arrival) => {
    if (isSqlite && arrival.invocation.input_bytes <= LARGE_BYTES) return accept(arrival);
    const failureBefore = lastFailure;
    await turns.take();
    try {
      // In an outage the whole line is refused together, or it would grow by a timeout for each.
      if (lastFailure && lastFailure !== failureBefore) throw lastFailure.error;
      return await accept(arrival).catch((error: unknown) => {
        lastFailure = { error };
        throw error;
      });
    } finally {
      turns.release();
    }
  };
}
