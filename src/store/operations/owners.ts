import type { Hold, InvocationRow } from "../records.ts";
import { all, first, type Operation, run, wakeNodes } from "../sql.ts";
import { cancelApprovals } from "./runs.ts";

export function* registerOwner(owner: string, leaseMs: number): Operation<void> {
  yield* run("INSERT INTO owners VALUES (?, now_ms() + ?)", owner, leaseMs);
}

/**
 * False once the owner has been reaped, which is final. A lease that ran out unnoticed may be renewed: its
 * runs change hands only in the transaction that removes its row.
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
  yield* reap();
}

/** Removes the owners whose leases ran out, and takes their runs and workers from them. */
export function* reap(): Operation<void> {
  yield* run(
    "DELETE FROM owners WHERE id IN (SELECT id FROM owners WHERE expires_at <= now_ms() FOR UPDATE SKIP LOCKED)",
  );
  yield* run("DELETE FROM workers WHERE owner NOT IN (SELECT id FROM owners)");
  const orphans = yield* all<Orphan>(
    `SELECT id, key, detached FROM invocations
     WHERE state = 'running' AND owner NOT IN (SELECT id FROM owners) FOR UPDATE SKIP LOCKED`,
  );
  for (const orphan of orphans) yield* disown(orphan);
}

export function* heldRuns(owner: string): Operation<Hold[]> {
  return yield* all<Hold>(
    "SELECT id, key, epoch FROM invocations WHERE state = 'running' AND owner = ?",
    owner,
  );
}

/** Gives up a run that its live owner can no longer continue. */
export function* abandonRun({ id, epoch }: Hold): Operation<void> {
  const orphan = yield* first<Orphan>(
    "SELECT id, key, detached FROM invocations WHERE id = ? AND epoch = ? AND state = 'running' FOR UPDATE",
    id,
    epoch,
  );
  if (orphan) yield* disown(orphan);
}

type Orphan = Pick<InvocationRow, "id" | "key" | "detached">;

/** The new epoch fences the old owner out. A detached run goes back to the head of its queue. */
function* disown({ id, key, detached }: Orphan): Operation<void> {
  const next = detached
    ? "state = 'queued', not_before = created_at"
    : "state = 'unresolved', reason = 'owner_lost', settled_at = now_ms()";
  yield* run(`UPDATE invocations SET ${next}, owner = NULL, epoch = epoch + 1 WHERE id = ?`, id);
  yield* detached ? wakeNodes() : cancelApprovals(key);
}
