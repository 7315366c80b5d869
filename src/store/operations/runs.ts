import { isSettled } from "../../protocol/states.ts";
import type { Blob, Hold, InvocationRow, NewInvocation, NewMessage, Step } from "../records.ts";
import { all, first, type Operation, run, wakeNodes } from "../sql.ts";
import { addDailyTokens } from "./allowances.ts";
import { addCosts } from "./costs.ts";
import { addShared, holds, type Premise } from "./shared.ts";
import { insertRun, transition } from "./transition.ts";
import { hasRoom, isThreadBusy, lockThread, lockThreadOf } from "./turns.ts";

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

export function* readJournal(id: number, fromLine = 0): Operation<string> {
  const rows = yield* all<{ line: string }>(
    "SELECT line FROM lines WHERE invocation = ? AND sequence >= ? ORDER BY sequence",
    id,
    fromLine,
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

export type ClaimRefusal = "spent" | "paused" | "lease_lost" | "busy" | "agent_busy";

/** What could keep a waiting call from starting. Neither matters to one that must await its turn anyway. */
export interface Room {
  /** The process has no slot for it. */
  isFull?: boolean;
  /** Its agent's limit, across nodes. */
  concurrency?: number;
}

/**
 * Spends the key on a waiting call and stores its first step, or stores nothing and says why. Safe to repeat
 * when its answer was lost.
 */
export function* claim(
  invocation: NewInvocation,
  owner: string,
  step: Step,
  room: Room = {},
): Operation<Hold | ClaimRefusal> {
  const { key, run_id, agent, thread } = invocation;
  yield* lockThread(thread);
  const isBehind = yield* isThreadBusy(thread);
  const crowding = isBehind ? undefined : yield* crowdingOf(agent, room);
  const awaits = isBehind ? "turn" : thread ? "slot" : null;
  const inserted = crowding ? undefined : yield* insertRun(invocation, { by: "claim", owner }, awaits);
  if (inserted) {
    const hold = { id: inserted.id, key, epoch: 0 };
    yield* storeStep(hold, step);
    return hold;
  }
  const found = yield* readInvocation(key);
  if (found)
    return found.run_id === run_id && found.owner === owner ? { id: found.id, key, epoch: 0 } : "spent";
  return (yield* first("SELECT 1 FROM pauses WHERE agent = ?", agent))
    ? "paused"
    : (crowding ?? "lease_lost");
}

function* crowdingOf(agent: string, { isFull, concurrency }: Room): Operation<ClaimRefusal | undefined> {
  if (isFull) return "busy";
  return (yield* hasRoom(agent, concurrency)) ? undefined : "agent_busy";
}

/**
 * False, with nothing stored, where the run has changed hands or its owner has lost its lease. Safe to repeat
 * when its answer was lost.
 */
export function* append(hold: Hold, step: Step): Operation<boolean> {
  return (yield* appendOnce(hold, step)) !== "lost";
}

/**
 * As `append`, but it stores nothing where another run has made `premise` untrue. Adding to a total locks it until
 * the commit, so the step is stored first and checked second.
 */
export function* appendIf(hold: Hold, step: Step, premise: Premise): Operation<boolean | "outdated"> {
  yield* run("SAVEPOINT unchecked");
  const appended = yield* appendOnce(hold, step);
  const isOutdated = appended === "stored" && !(yield* holds(premise));
  if (isOutdated) yield* run("ROLLBACK TO unchecked");
  yield* run("RELEASE unchecked");
  return isOutdated ? "outdated" : appended !== "lost";
}

function* appendOnce(hold: Hold, step: Step): Operation<"stored" | "repeated" | "lost"> {
  if (step.release && isSettled(step.release.state)) yield* lockThreadOf(hold.id);
  const held = yield* first(
    `UPDATE invocations SET line_count = ?, stepped_at = now_ms(), losses = losses * ?,
       activity = coalesce(?, activity)
     WHERE id = ? AND epoch = ? AND state = 'running' AND line_count = ?
       AND EXISTS (SELECT 1 FROM owners WHERE owners.id = invocations.owner)
     RETURNING id`,
    step.sequence + 1,
    step.isProgress ? 0 : 1,
    step.activity ?? null,
    hold.id,
    hold.epoch,
    step.sequence,
  );
  if (!held) return (yield* hasLine(hold, step)) ? "repeated" : "lost";
  yield* storeStep(hold, step);
  return "stored";
}

function* hasLine({ id }: Hold, { sequence, line }: Step): Operation<boolean> {
  const sql = "SELECT 1 FROM lines WHERE invocation = ? AND sequence = ? AND line = ?";
  return (yield* first(sql, id, sequence, line)) !== undefined;
}

const RELEASES = {
  queued: "requeue",
  parked: "park",
  completed: "complete",
  failed: "fail",
  unresolved: "strand",
} as const;

function* storeStep(hold: Hold, step: Step): Operation<void> {
  const { id, key } = hold;
  const { approval, dailyTokens, release } = step;
  yield* run("INSERT INTO lines VALUES (?, ?, ?)", id, step.sequence, step.line);
  yield* storeSources(step.sources);
  yield* storePayloads(id, step.payloads);
  yield* storeMessages(key, step.messages);
  if (approval) {
    yield* run(
      `INSERT INTO approvals (id, key, agent, call, state, created_at, expires_at)
       VALUES (?, ?, ?, ?, 'pending', now_ms(), now_ms() + ?)`,
      approval.id,
      key,
      approval.agent,
      approval.call,
      approval.lifetimeMs,
    );
  }
  if (dailyTokens) yield* addDailyTokens(dailyTokens.agent, dailyTokens);
  if (step.spending) yield* addCosts(id, step.spending);
  yield* addShared([step]);
  if (release) {
    const { state, ...changes } = release;
    yield* transition(RELEASES[state], hold, changes);
  }
}

export function* storeMessages(key: string, messages: readonly NewMessage[]): Operation<void> {
  for (const { id, topic, destination, body } of messages) {
    const pending = destination !== null;
    yield* run(
      `INSERT INTO messages (id, key, topic, destination, body, state, not_before, created_at)
       VALUES (?, ?, ?, ?, ?, ${pending ? "'pending', now_ms()" : "'stored', NULL"}, now_ms())`,
      id,
      key,
      topic,
      destination,
      body,
    );
    if (pending) yield* wakeNodes();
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

/** Stores a receipt on an unresolved run. False where the run is in another state. */
export function* reconcile(key: string, resolution: string): Operation<boolean> {
  const found = yield* readInvocation(key);
  return Boolean(found && (yield* transition("reconcile", { id: found.id }, { resolution })));
}
