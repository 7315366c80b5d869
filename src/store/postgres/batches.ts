import { CLAIM_COLUMNS } from "../operations/runs.ts";
import type { Hold, NewInvocation, Step } from "../records.ts";
import { all, type Operation } from "../sql.ts";

/**
 * The commonest case of one operation, done for many runs in one statement. The shared operation stays the
 * definition: it is run for every call that a batch does not take, or takes and leaves unanswered.
 */
export interface Batch<Args extends unknown[] = never> {
  mode: "read" | "write";
  takes(...args: Args): boolean;
  /** The results, by position. A call that has none was left untouched. */
  perform(calls: Args[]): Operation<Map<number, unknown>>;
}

const onlyWritesItsRun = ({ sources, messages, approval }: Step): boolean =>
  sources.length === 0 && messages.length === 0 && approval === undefined;

/** Stores each step's line and payloads, for the runs that `stored` gives as `id` and `position`. */
const STORE_STEPS = `
  new_lines AS (INSERT INTO lines SELECT stored.id, sequence, line FROM stored JOIN steps USING (position)),
  new_payloads AS (
    INSERT INTO payloads SELECT id, hash, body
    FROM stored JOIN json_to_recordset(?) AS payload (position int, hash text, body text) USING (position)
    ON CONFLICT DO NOTHING)
  SELECT id, position FROM stored`;

function* storeSteps(
  sql: string,
  rows: object[],
  steps: Step[],
): Operation<{ id: number; position: number }[]> {
  const described = steps.map(({ sequence, line }, position) => ({
    position,
    sequence,
    line,
    ...rows[position],
  }));
  const payloads = steps.flatMap((step, position) => step.payloads.map((blob) => ({ position, ...blob })));
  return yield* all(sql, JSON.stringify(described), JSON.stringify(payloads));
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
    return new Map(rows.map(({ position }) => [position, undefined]));
  },
};

// Keys go in in one order, so that two nodes' batches never wait on each other.
const CLAIM = `
  WITH steps AS (
    SELECT * FROM json_to_recordset(?) AS step (position int, sequence int, line text, owner text,
      ${CLAIM_COLUMNS.map((name) => `${name} ${name === "input_bytes" ? "bigint" : "text"}`).join(", ")})),
  claimed AS (
    INSERT INTO invocations (${CLAIM_COLUMNS.join(", ")}, owner, created_at, detached, state, line_count)
    SELECT ${CLAIM_COLUMNS.join(", ")}, owner, now_ms(), 0, 'running', 1 FROM steps
    WHERE owner IN (SELECT id FROM owners) ORDER BY key
    ON CONFLICT (key) DO NOTHING RETURNING id, run_id),
  stored AS (SELECT id, position FROM claimed JOIN steps USING (run_id)),
  ${STORE_STEPS}`;

const claims: Batch<[NewInvocation, owner: string, Step]> = {
  mode: "write",
  takes: (_invocation, _owner, step) => onlyWritesItsRun(step) && step.release === undefined,
  *perform(calls) {
    const rows = calls.map(([invocation, owner]) => ({ owner, ...invocation }));
    const stored = yield* storeSteps(
      CLAIM,
      rows,
      calls.map(([, , step]) => step),
    );
    return new Map(stored.map(({ id, position }) => [position, { id, key: rows[position]?.key, epoch: 0 }]));
  },
};

// The lateral subquery finds each run by its id, whatever the planner believes of the table's size.
const APPEND = `
  WITH steps AS (
    SELECT * FROM json_to_recordset(?) AS step (position int, sequence int, line text, run bigint, epoch int,
      effects text, tokens bigint, "resultHash" text)),
  held AS (
    SELECT steps.* FROM steps, LATERAL (SELECT * FROM invocations WHERE id = run FOR UPDATE SKIP LOCKED) AS found
    WHERE found.epoch = steps.epoch AND state = 'running' AND line_count = sequence
      AND owner IN (SELECT id FROM owners) AND (detached = 0 OR "resultHash" IS NULL)),
  stored AS (
    UPDATE invocations SET line_count = sequence + 1, effects = held.effects, tokens = coalesce(held.tokens, 0),
      result_hash = "resultHash",
      state = CASE WHEN "resultHash" IS NULL THEN state ELSE 'completed' END,
      owner = CASE WHEN "resultHash" IS NULL THEN owner END,
      settled_at = CASE WHEN "resultHash" IS NOT NULL THEN now_ms() END
    FROM held WHERE id = run AND id = ANY (ARRAY(SELECT run FROM held)) RETURNING id, position),
  ${STORE_STEPS}`;

const appends: Batch<[Hold, Step]> = {
  mode: "write",
  takes: (_hold, step) => onlyWritesItsRun(step) && (step.release?.state ?? "completed") === "completed",
  *perform(calls) {
    const rows = calls.map(([{ id, epoch }, { release }]) => ({ run: id, epoch, ...release }));
    const stored = yield* storeSteps(
      APPEND,
      rows,
      calls.map(([, step]) => step),
    );
    return new Map(stored.map(({ position }) => [position, true]));
  },
};

export const BATCHES = { readRun: unspentKeys, claim: claims, append: appends };
