// The one writer of a run's state.
import { type InvocationState, isSettled, TRANSITIONS, type Transition } from "../../protocol/states.ts";
import type { InvocationRow, NewInvocation } from "../records.ts";
import { changing, type Operation, placeholders, run, wakeNodes } from "../sql.ts";
import { refreshMessages } from "./outbox.ts";
import { retagState } from "./tags.ts";
import { passTurn } from "./turns.ts";

type Columns = Partial<
  Pick<InvocationRow, "owner" | "reason" | "effects" | "tokens" | "nano_usd" | "result_hash" | "resolution">
>;

/** `delayMs` is how long a queued or parked run waits. Without one, it has its first place in its queue. */
type Changes = Columns & { delayMs?: number };

type FirstTransition = "claim" | "enqueue" | "start";

/** With an epoch, the run must not have changed hands since. */
type Target = { id: number; epoch?: number };

// Reading every column back would be half of what a transition costs.
const RETURNED = [
  "id",
  "key",
  "request_id",
  "agent",
  "origin",
  "route",
  "thread",
  "detached",
  "input_bytes",
  "state",
  "reason",
  "effects",
  "tagged",
] as const;
type Changed = Pick<InvocationRow, (typeof RETURNED)[number]>;

/** Undefined, with nothing changed, where the run is not in a state that the transition starts from. `take` gives the whole row. */
export function* transition(
  name: Exclude<Transition, FirstTransition>,
  { id, epoch }: Target,
  { delayMs, ...columns }: Changes = {},
): Operation<Changed | undefined> {
  const { from, to } = TRANSITIONS[name];
  const assignments = [
    `state = '${to}'`,
    ...Object.keys(columns).map((column) => `${column} = ?`),
    ...assignmentsFor(to),
  ];
  const row = yield* changing<Changed>(
    name,
    `UPDATE invocations SET ${assignments.join(", ")}
     WHERE id = ? AND epoch = coalesce(?, epoch) AND state IN ('${from.join("', '")}') RETURNING ${name === "take" ? "*" : RETURNED.join(", ")}`,
    ...Object.values(columns),
    ...(isWaiting(to) ? [delayMs || null] : []),
    id,
    epoch ?? null,
  );
  if (row && isWaiting(to) && !delayMs) yield* wakeNodes();
  if (row && isSettled(to) && name !== "reconcile") yield* release(row);
  if (row?.tagged) yield* retagState(id, from, to);
  return row;
}

const isWaiting = (state: InvocationState): boolean => state === "queued" || state === "parked";

function assignmentsFor(state: InvocationState): string[] {
  if (isWaiting(state)) return ["owner = NULL", "not_before = coalesce(now_ms() + ?, created_at)"];
  if (state === "reconciled") return ["reconciled_at = now_ms()"];
  const outOfTheQueue = ["not_before = NULL", "coalesce_key = NULL"];
  // A new epoch fences out every earlier owner.
  if (state === "running") return [...outOfTheQueue, "epoch = epoch + 1", "stepped_at = now_ms()"];
  return [...outOfTheQueue, "owner = NULL", "awaits = NULL", "settled_at = now_ms()"];
}

/** Gives back what a run held until it settled. */
function* release(row: Changed): Operation<void> {
  const { id, key, state, reason, effects, detached, origin, route, input_bytes, thread } = row;
  if (state !== "completed") yield* cancelApprovals(key);
  if (thread) yield* passTurn(thread);
  if (!detached) return;
  yield* addToBacklog(route, -1, -input_bytes);
  // Somebody meant it to end, or its client can call again, so it needs attention only if it did part of its work.
  const isExpected = reason === "cancelled" || reason === "superseded" || origin === "mcp";
  if (isExpected && state === "failed" && effects === "none")
    yield* run("UPDATE invocations SET dismissed_at = now_ms() WHERE id = ?", id);
}

export function* cancelApprovals(key: string): Operation<void> {
  yield* run("UPDATE approvals SET state = 'cancelled' WHERE key = ? AND state = 'pending'", key);
  yield* refreshMessages(key);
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
  "summary",
  "fact_terms",
] as const satisfies (keyof NewInvocation)[];

const insertWith = (name: FirstTransition, columns: string, values: string, condition: string): string =>
  `INSERT INTO invocations (${CLAIM_COLUMNS.join(", ")}, thread, session, joins_as, awaits, created_at, state, ${columns})
   SELECT ${placeholders(CLAIM_COLUMNS)}, ?, ?, ?, ?, now_ms(), '${TRANSITIONS[name].to}', ${values} WHERE ${condition}
   ON CONFLICT (key) DO NOTHING RETURNING id, created_at, key, request_id, agent, route, reason, effects`;
const MAY_EXECUTE =
  "EXISTS (SELECT 1 FROM owners WHERE id = ?) AND NOT EXISTS (SELECT 1 FROM pauses WHERE agent = ?)";
// A conflict waits for whoever is writing that run, who may in turn be waiting for the route that the caller
// has locked. Looking first does not wait.
const IS_UNSPENT = "NOT EXISTS (SELECT 1 FROM invocations WHERE key = ?)";
const INSERTS = {
  claim: insertWith("claim", "detached, line_count, owner", "0, 1, ?", MAY_EXECUTE),
  enqueue: insertWith("enqueue", "detached, not_before, coalesce_key", "1, now_ms() + ?, ?", IS_UNSPENT),
  start: insertWith(
    "start",
    "detached, stepped_at, owner",
    "1, now_ms(), ?",
    `${MAY_EXECUTE} AND ${IS_UNSPENT}`,
  ),
};

type Beginning =
  { by: "claim" | "start"; owner: string } | { by: "enqueue"; delayMs: number; coalesceKey: string | null };

/** A run's first transition. The unique key decides every race, and the loser gets nothing. */
export function* insertRun(
  invocation: NewInvocation,
  beginning: Beginning,
  awaits: InvocationRow["awaits"],
): Operation<Pick<InvocationRow, "id" | "created_at"> | undefined> {
  const { key, agent, thread = null, session = null, joins_as = null } = invocation;
  const values = [...CLAIM_COLUMNS.map((column) => invocation[column]), thread, session, joins_as, awaits];
  if (beginning.by === "enqueue") values.push(beginning.delayMs, beginning.coalesceKey);
  else values.push(beginning.owner, beginning.owner, agent);
  if (beginning.by !== "claim") values.push(key);
  return yield* changing(beginning.by, INSERTS[beginning.by], ...values);
}
