import type { Hold, InvocationRow } from "../records.ts";
import { all, first, type Operation, run } from "../sql.ts";
import { transition } from "./transition.ts";
import { tryLockThread } from "./turns.ts";

type OwnerRow = { id: string; renewed_at: number | null };

export function* registerOwner(owner: string, leaseMs: number): Operation<void> {
  yield* run(
    "INSERT INTO owners (id, expires_at, renewed_at) VALUES (?, now_ms() + ?, now_ms())",
    owner,
    leaseMs,
  );
}

/**
 * False once the owner has been reaped, which is final. A lease that ran out unnoticed may be renewed: its
 * runs change hands only once its row is gone.
 */
export function* renewOwner(owner: string, leaseMs: number): Operation<boolean> {
  const row = yield* first(
    "UPDATE owners SET expires_at = now_ms() + ?, renewed_at = now_ms() WHERE id = ? RETURNING id",
    leaseMs,
    owner,
  );
  return row !== undefined;
}

export function* retireOwner(owner: string): Operation<void> {
  yield* releaseOrphans(yield* all("DELETE FROM owners WHERE id = ? RETURNING *", owner));
}

/**
 * Removes the owners whose leases ran out, and takes their runs and workers from them. It waits for no run:
 * one that a frozen process has locked is left to a later call. An owner that reaps is alive, and spares itself.
 */
export function* reap(spared = ""): Operation<void> {
  const removed = yield* all<OwnerRow>(
    `DELETE FROM owners WHERE id IN
       (SELECT id FROM owners WHERE expires_at <= now_ms() AND id <> ? FOR UPDATE SKIP LOCKED) RETURNING *`,
    spared,
  );
  yield* releaseOrphans(removed);
}

function* releaseOrphans(removed: OwnerRow[]): Operation<void> {
  yield* run(
    `DELETE FROM workers WHERE id IN
       (SELECT id FROM workers WHERE owner NOT IN (SELECT id FROM owners) FOR UPDATE SKIP LOCKED)`,
  );
  // Found first and locked after, by epoch. A locking read would compare a run that had just changed hands
  // with the owners of an earlier moment, and take it from its new one.
  const orphans = yield* all<Hold & { owner: string }>(
    "SELECT id, key, epoch, owner FROM invocations WHERE state = 'running' AND owner NOT IN (SELECT id FROM owners)",
  );
  for (const orphan of orphans)
    yield* abandonRun(orphan, removed.find(({ id }) => id === orphan.owner)?.renewed_at ?? 0);
}

export function* heldRuns(owner: string): Operation<Hold[]> {
  return yield* all<Hold>(
    "SELECT id, key, epoch FROM invocations WHERE state = 'running' AND owner = ?",
    owner,
  );
}

/**
 * Takes a run from an owner that can no longer continue it, unless it is being written to. A waiting call never
 * resumes. A detached run goes back to its queue, charged with its executing time up to `aliveAt`.
 */
export function* abandonRun(hold: Hold, aliveAt = 0): Operation<void> {
  const { id, epoch } = hold;
  const orphan = yield* first<InvocationRow>(
    "SELECT * FROM invocations WHERE id = ? AND epoch = ? AND state = 'running' FOR UPDATE SKIP LOCKED",
    id,
    epoch,
  );
  if (!orphan || !(yield* tryLockThread(orphan.thread))) return;
  if (!orphan.detached) return void (yield* transition("strand", hold, { reason: "owner_lost" }));
  const lostMs = Math.max(0, aliveAt - (orphan.stepped_at ?? aliveAt));
  yield* run("UPDATE invocations SET losses = losses + 1, lost_ms = lost_ms + ? WHERE id = ?", lostMs, id);
  // After a second loss, runs that fell together resume apart, since one of them may be the cause.
  yield* transition("requeue", hold, { delayMs: orphan.losses * ((id * 618) % 1000) });
}
