import type { Blob, Hold, InvocationRow, NewInvocation, Settlement, Step } from "../records.ts";
import { all, first, type Operation, placeholders, run, wakeNodes } from "../sql.ts";

export interface StoredRun {
  invocation: InvocationRow;
  /** It is marked as running, and its owner's lease has run out. */
  ownerLost: boolean;
  /** Empty while the run may still change, unless it was asked for. */
  journal: string;
  result: string | null;
}

export function* readInvocation(key: string): Operation<InvocationRow | undefined> {
  return yield* first<InvocationRow>("SELECT * FROM invocations WHERE key = ?", key);
}

export function* readRun(key: string, withUnsettledJournal = false): Operation<StoredRun | undefined> {
  const invocation = yield* readInvocation(key);
  if (!invocation) return undefined;
  const { id, state, owner, result_hash, settled_at } = invocation;
  const ownerLost =
    state === "running" &&
    !(yield* first("SELECT 1 FROM owners WHERE id = ? AND expires_at > now_ms()", owner));
  const journal = settled_at !== null || withUnsettledJournal ? yield* readJournal(id) : "";
  const result = result_hash === null ? null : yield* readBlob(id, result_hash);
  return { invocation, ownerLost, journal, result };
}

export function* readJournal(id: number): Operation<string> {
  const rows = yield* all<{ line: string }>(
    "SELECT line FROM lines WHERE invocation = ? ORDER BY sequence",
    id,
  );
  return rows.map((row) => row.line).join("");
}

/** One of a run's own payloads, or a shared source. */
export function* readBlob(id: number, hash: string): Operation<string | null> {
  const row =
    (yield* first<Blob>("SELECT body FROM payloads WHERE invocation = ? AND hash = ?", id, hash)) ??
    (yield* first<Blob>("SELECT body FROM sources WHERE hash = ?", hash));
  return row?.body ?? null;
}

/**
 * Spends the key on a waiting call and stores its first step. Undefined, with nothing stored, where the key was
 * already spent or the owner has lost its lease.
 */
export function* claim(invocation: NewInvocation, owner: string, step: Step): Operation<Hold | undefined> {
  const id = yield* insertInvocation(invocation, { owner });
  if (id === undefined) return undefined;
  const hold = { id, key: invocation.key, epoch: 0 };
  yield* storeStep(hold, step);
  if (step.release && "resultHash" in step.release) yield* settle(hold, step.release);
  return hold;
}

/**
 * False, with nothing stored, where the run has changed hands or its owner has lost its lease. Safe to repeat
 * when its answer was lost.
 */
export function* append(hold: Hold, step: Step): Operation<boolean> {
  const held = yield* first<Pick<InvocationRow, "detached" | "route" | "input_bytes">>(
    `UPDATE invocations SET line_count = ?
     WHERE id = ? AND epoch = ? AND state = 'running' AND line_count = ?
       AND EXISTS (SELECT 1 FROM owners WHERE owners.id = invocations.owner)
     RETURNING detached, route, input_bytes`,
    step.sequence + 1,
    hold.id,
    hold.epoch,
    step.sequence,
  );
  if (!held) {
    const sql = "SELECT 1 FROM lines WHERE invocation = ? AND sequence = ? AND line = ?";
    return (yield* first(sql, hold.id, step.sequence, step.line)) !== undefined;
  }
  yield* storeStep(hold, step);
  if (step.release && "delayMs" in step.release) {
    yield* run(
      "UPDATE invocations SET state = ?, owner = NULL, not_before = now_ms() + ? WHERE id = ?",
      step.release.state,
      step.release.delayMs,
      hold.id,
    );
  } else if (step.release) {
    yield* settle(hold, step.release);
    if (held.detached) yield* addToBacklog(held.route, -1, -held.input_bytes);
  }
  return true;
}

function* settle(hold: Hold, { state, reason, effects, tokens, resultHash }: Settlement): Operation<void> {
  yield* run(
    `UPDATE invocations SET state = ?, owner = NULL, reason = ?, effects = ?, tokens = ?, result_hash = ?,
       settled_at = now_ms() WHERE id = ?`,
    state,
    reason,
    effects,
    tokens,
    resultHash,
    hold.id,
  );
  if (state !== "completed") yield* cancelApprovals(hold.key);
}

export function* cancelApprovals(key: string): Operation<void> {
  yield* run("UPDATE approvals SET state = 'cancelled' WHERE key = ? AND state = 'pending'", key);
}

function* storeStep({ id, key }: Hold, step: Step): Operation<void> {
  yield* run("INSERT INTO lines VALUES (?, ?, ?)", id, step.sequence, step.line);
  yield* storeSources(step.sources);
  yield* storePayloads(id, step.payloads);
  for (const message of step.messages) {
    const pending = message.destination !== null;
    yield* run(
      `INSERT INTO messages (id, key, topic, destination, body, state, not_before, created_at)
       VALUES (?, ?, ?, ?, ?, ${pending ? "'pending', now_ms()" : "'stored', NULL"}, now_ms())`,
      message.id,
      key,
      message.topic,
      message.destination,
      message.body,
    );
    if (pending) yield* wakeNodes();
  }
  if (step.approval) {
    yield* run(
      `INSERT INTO approvals (id, key, agent, call, state, created_at, expires_at)
       VALUES (?, ?, ?, ?, 'pending', now_ms(), now_ms() + ?)`,
      step.approval.id,
      key,
      step.approval.agent,
      step.approval.call,
      step.approval.lifetimeMs,
    );
  }
}

export function* storeSources(sources: readonly Blob[]): Operation<void> {
  // One order for all, so that two transactions never wait on each other.
  for (const { hash, body } of sources.toSorted((left, right) => (left.hash < right.hash ? -1 : 1))) {
    yield* run("INSERT INTO sources VALUES (?, ?) ON CONFLICT DO NOTHING", hash, body);
  }
}

export function* storePayloads(id: number, payloads: readonly Blob[]): Operation<void> {
  for (const { hash, body } of payloads) {
    yield* run("INSERT INTO payloads VALUES (?, ?, ?) ON CONFLICT DO NOTHING", id, hash, body);
  }
}

export function* addToBacklog(route: string, runs: number, bytes: number): Operation<void> {
  yield* run(
    "UPDATE routes SET backlog = backlog + ?, backlog_bytes = backlog_bytes + ? WHERE route = ?",
    runs,
    bytes,
    route,
  );
}

export const CLAIM_COLUMNS = [
  "key",
  "run_id",
  "request_id",
  "agent",
  "origin",
  "route",
  "caller",
  "caller_id",
  "fingerprint",
  "definition",
  "input_hash",
  "input_bytes",
  "retry_of",
] as const satisfies (keyof NewInvocation)[];

const insertWith = (columns: string, values: string, condition: string): string =>
  `INSERT INTO invocations (${CLAIM_COLUMNS.join(", ")}, created_at, ${columns})
   SELECT ${placeholders(CLAIM_COLUMNS)}, now_ms(), ${values} WHERE ${condition}
   ON CONFLICT (key) DO NOTHING RETURNING id`;
const INSERT_RUNNING = insertWith(
  "detached, state, line_count, owner",
  "0, 'running', 1, ?",
  "EXISTS (SELECT 1 FROM owners WHERE id = ?)",
);
// A conflict waits for whoever is writing that run, who may in turn be waiting for the route that the caller
// has locked. Looking first does not wait.
const INSERT_QUEUED = insertWith(
  "detached, state, not_before, coalesce_key",
  "1, 'queued', now_ms() + ?, ?",
  "NOT EXISTS (SELECT 1 FROM invocations WHERE key = ?)",
);

/** The unique key decides every race. Undefined for the loser. */
export function* insertInvocation(
  invocation: NewInvocation,
  start: { owner: string } | { delayMs: number; coalesceKey: string | null },
): Operation<number | undefined> {
  const values = CLAIM_COLUMNS.map((column) => invocation[column]);
  const row =
    "owner" in start
      ? yield* first<{ id: number }>(INSERT_RUNNING, ...values, start.owner, start.owner)
      : yield* first<{ id: number }>(
          INSERT_QUEUED,
          ...values,
          start.delayMs,
          start.coalesceKey,
          invocation.key,
        );
  return row?.id;
}

/** Stores a receipt on an unresolved run. False where the run is in another state. */
export function* reconcile(key: string, resolution: string): Operation<boolean> {
  const row = yield* first(
    `UPDATE invocations SET state = 'reconciled', resolution = ?, epoch = epoch + 1
     WHERE key = ? AND state = 'unresolved' RETURNING id`,
    resolution,
    key,
  );
  return row !== undefined;
}
