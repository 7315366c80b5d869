import type { Hold, InvocationRow } from "../records.ts";
import { all, first, type Operation, run, wakeNodes } from "../sql.ts";
import { cancelApprovals } from "./runs.ts";

export function* registerOwner(owner: string, leaseMs: number): Operation<void> {
  yield* run("INSERT INTO owners VALUES (?, now_ms() + ?)", owner, leaseMs);
}

/**
 * False once the owner has been reaped, which is final. A lease that ran out unnoticed may be renewed: its
 * runs change hands only once its row is gone.
 */
export function* renewOwner(owner: string, leaseMs: number): Operation<boolean> {
  const row = yield* first(
    "UPDATE owners SET expires_at = now_ms() + ? WHERE id = ? RETURNING id",
    leaseMs,
    owner,
  );
  return row !== undefined;
}

export function* retireOwner(owner: string): Operation<void> {
  yield* run("DELETE FROM owners WHERE id = ?", owner);
  yield* releaseOrphans();
}

/**
 * Removes the owners whose leases ran out, and takes their runs and workers from them. It waits for no run:
 * one that a frozen process has locked is left to a later call. An owner that reaps is alive, and spares itself.
 */
export function* reap(spared = ""): Operation<void> {
  yield* run(
    `DELETE FROM owners WHERE id IN
       (SELECT id FROM owners WHERE expires_at <= now_ms() AND id <> ? FOR UPDATE SKIP LOCKED)`,
    spared,
  );
  yield* releaseOrphans();
}

function* releaseOrphans(): Operation<void> {
  yield* run(
    `DELETE FROM workers WHERE id IN
       (SELECT id FROM workers WHERE owner NOT IN (SELECT id FROM owners) FOR UPDATE SKIP LOCKED)`,
  );
  // Found first and locked after, by epoch. A locking read would compare a run that had just changed hands
  // with the owners of an earlier moment, and take it from its new one.
  const orphans = yield* all<Hold>(
    "SELECT id, key, epoch FROM invocations WHERE state = 'running' AND owner NOT IN (SELECT id FROM owners)",
  );
  for (const orphan of orphans) yield* abandonRun(orphan);
}

export function* heldRuns(owner: string): Operation<Hold[]> {
  return yield* all<Hold>(
    "SELECT id, key, epoch FROM invocations WHERE state = 'running' AND owner = ?",
    owner,
  );
}

/**
 * Takes a run from an owner that can no longer continue it, unless it is being written to. The new epoch fences
 * that owner out. A detached run goes back to the head of its queue.
 */
export function* abandonRun({ id, key, epoch }: Hold): Operation<void> {
  const orphan = yield* first<Pick<InvocationRow, "detached">>(
    "SELECT detached FROM invocations WHERE id = ? AND epoch = ? AND state = 'running' FOR UPDATE SKIP LOCKED",
    id,
    epoch,
  );
  if (!orphan) return;
  const next = orphan.detached
    ? "state = 'queued', not_before = created_at"
    : "state = 'unresolved', reason = 'owner_lost', settled_at = now_ms()";
  yield* run(`UPDATE invocations SET ${next}, owner = NULL, epoch = epoch + 1 WHERE id = ?`, id);
  yield* orphan.detached ? wakeNodes() : cancelApprovals(key);
}
