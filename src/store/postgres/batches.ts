import { TRANSITIONS } from "../../protocol/states.ts";
import { addingCosts, SPENDING_COLUMNS } from "../operations/costs.ts";
import type { Room } from "../operations/runs.ts";
import { addShared } from "../operations/shared.ts";
import { CLAIM_COLUMNS } from "../operations/transition.ts";
import { changeOf, type Performed } from "../operations.ts";
import type { Hold, NewInvocation, Step } from "../records.ts";
import { all, type Operation, run } from "../sql.ts";

/**
 * The commonest case of one operation, done for many runs in one statement. The shared operation stays the
 * definition: it is run for every call that a batch does not take, or takes and leaves unanswered.
 */
export interface Batch<Args extends unknown[] = never> {
  mode: "read" | "write";
  takes(...args: Args): boolean;
  /** The results, by position. A call that has none was left untouched. */
  perform(calls: Args[]): Operation<Map<number, Performed>>;
}

const onlyWritesItsRun = ({ sources, messages, approval, dailyTokens }: Step): boolean =>
  sources.length === 0 && messages.length === 0 && !approval && !dailyTokens;

const TOLD = "id, key, request_id, agent, route, reason, invocations.effects, state";

/** Stores each step's line and payloads, for the runs that `stored` gives as `id` and `position`. */
const STORE_STEPS = `
  new_lines AS (INSERT INTO lines SELECT stored.id, sequence, line FROM stored JOIN steps USING (position)),
  new_payloads AS (
    INSERT INTO payloads SELECT id, hash, body
    FROM stored JOIN json_to_recordset(?) AS payload (position int, hash text, body text) USING (position)
    ON CONFLICT DO NOTHING)
  SELECT * FROM stored`;

type StoredStep = { id: number; key: string; state: string; position: number };

function* storeSteps(sql: string, rows: object[], steps: Step[]): Operation<StoredStep[]> {
  const described = steps.map(({ sequence, line, isProgress, activity }, position) => ({
    isProgress,
    activity,
    position,
    sequence,
    line,
    ...rows[position],
  }));
  const payloads = steps.flatMap((step, position) => step.payloads.map((blob) => ({ position, ...blob })));
  const stored = yield* all<StoredStep>(sql, JSON.stringify(described), JSON.stringify(payloads));
  yield* addShared(stored.map(({ position }) => steps[position] as Step));
  return stored;
}

const unspentKeys: Batch<[key: string]> = {
  mode: "read",
  takes: () => true,
  *perform(calls) {
    const rows = yield* all<{ position: number }>(
      `SELECT ordinality - 1 AS position FROM json_array_elements_text(?) WITH ORDINALITY
       WHERE (SELECT id FROM invocations WHERE key = value) IS NULL`,
      JSON.stringify(calls.map(([key]) => key)),
    );
    return new Map(rows.map(({ position }) => [position, { value: undefined, changes: [] }]));
  },
};

// Keys go in in one order, so that two nodes' batches never wait on each other.
const CLAIM = `
  WITH steps AS (
    SELECT * FROM json_to_recordset(?) AS step (position int, sequence int, line text, owner text,
      ${CLAIM_COLUMNS.map((name) => `${name} ${name === "input_bytes" ? "bigint" : "text"}`).join(", ")})),
  claimed AS (
    INSERT INTO invocations (${CLAIM_COLUMNS.join(", ")}, owner, created_at, detached, state, line_count)
    SELECT ${CLAIM_COLUMNS.join(", ")}, owner, now_ms(), 0, '${TRANSITIONS.claim.to}', 1 FROM steps
    WHERE owner IN (SELECT id FROM owners) AND agent NOT IN (SELECT agent FROM pauses) ORDER BY key
    ON CONFLICT (key) DO NOTHING RETURNING ${TOLD}, run_id),
  stored AS (SELECT claimed.*, position FROM claimed JOIN steps USING (run_id)),
  ${STORE_STEPS}`;

const claims: Batch<[NewInvocation, owner: string, Step, Room?]> = {
  mode: "write",
  takes: ({ thread }, _owner, step, room) =>
    !thread && room?.concurrency === undefined && onlyWritesItsRun(step) && step.release === undefined,
  *perform(calls) {
    // One key that another transaction holds must not keep all the others waiting.
    yield* run("SET LOCAL lock_timeout = 20");
    const rows = calls.map(([invocation, owner]) => ({ owner, ...invocation }));
    const stored = yield* storeSteps(
      CLAIM,
      rows,
      calls.map(([, , step]) => step),
    );
    return new Map(
      stored.map((row) => [
        row.position,
        { value: { id: row.id, key: row.key, epoch: 0 }, changes: [changeOf("claim", row)] },
      ]),
    );
  },
};

// The lateral subquery finds each run by its id, whatever the planner believes of the table's size.
const APPEND = `
  WITH steps AS (
    SELECT * FROM json_to_recordset(?) AS step (position int, sequence int, line text, run bigint, epoch int,
      "isProgress" boolean, effects text, tokens bigint, nano_usd bigint, result_hash text, spending json,
      activity text)),
  held AS (
    SELECT steps.*, steps.result_hash IS NOT NULL AS ends
    FROM steps, LATERAL (SELECT * FROM invocations WHERE id = run FOR UPDATE SKIP LOCKED) AS found
    WHERE found.epoch = steps.epoch AND state = 'running' AND line_count = sequence
      AND owner IN (SELECT id FROM owners) AND ((detached = 0 AND thread IS NULL) OR steps.result_hash IS NULL)),
  stored AS (
    UPDATE invocations SET line_count = sequence + 1, effects = held.effects, tokens = coalesce(held.tokens, 0),
      nano_usd = held.nano_usd, result_hash = held.result_hash, stepped_at = now_ms(),
      activity = coalesce(held.activity, invocations.activity),
      losses = CASE WHEN "isProgress" THEN 0 ELSE losses END,
      state = CASE WHEN ends THEN '${TRANSITIONS.complete.to}' ELSE state END,
      owner = CASE WHEN NOT ends THEN owner END,
      settled_at = CASE WHEN ends THEN now_ms() END
    FROM held WHERE id = run AND id = ANY (ARRAY(SELECT run FROM held)) RETURNING ${TOLD}, position),
  costs AS (${addingCosts(
    `agent, ${SPENDING_COLUMNS.map((name) => `sum(CAST(spending ->> '${name}' AS bigint))`).join(", ")}
     FROM stored JOIN steps USING (position) WHERE spending IS NOT NULL GROUP BY agent ORDER BY agent`,
  )}),
  ${STORE_STEPS}`;

const appends: Batch<[Hold, Step]> = {
  mode: "write",
  takes: (_hold, step) => onlyWritesItsRun(step) && (step.release?.state ?? "completed") === "completed",
  *perform(calls) {
    const rows = calls.map(([{ id, epoch }, { release, spending }]) => ({
      run: id,
      epoch,
      spending,
      ...release,
    }));
    const stored = yield* storeSteps(
      APPEND,
      rows,
      calls.map(([, step]) => step),
    );
    return new Map(
      stored.map((row) => [
        row.position,
        { value: true, changes: row.state === "running" ? [] : [changeOf("complete", row)] },
      ]),
    );
  },
};

export const BATCHES = { readRun: unspentKeys, claim: claims, append: appends };
