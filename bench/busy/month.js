// What a month leaves in a store beside its runs: refused deliveries, and each day's cost.
import { randomUUID } from "node:crypto";
import { newRequestId } from "../../dist/protocol/ids.js";
import { firstStepOf, PERIOD_NAMES, stepOf } from "../../dist/protocol/periods.js";
import { KEPT_REFUSALS } from "../../dist/store/operations/refusals.js";
import { COMPLETION_TOKENS } from "./shop.js";

const ROUTE = "hook:github";
const REASONS = {
  invalid_signature: "X-Hub-Signature-256 does not match the body.",
  queue_full: "The hook's queue is full.",
};
const RUNS_TO_A_REFUSAL = 20;

/** Refuses a delivery after every twentieth run. Runs' own deliveries have the even ids, so these take odd ones. */
export async function addRefusals(tables) {
  const runs = await tables.query(
    `SELECT id, created_at FROM invocations WHERE id % ${RUNS_TO_A_REFUSAL} = 0 ORDER BY id`,
  );
  const refusals = runs.map(({ id, created_at }, at) => {
    const code = at % 7 === 0 ? "queue_full" : "invalid_signature";
    const ids = { id: 2 * id + 1, request_id: newRequestId(), delivery_id: randomUUID() };
    return { ...ids, route: ROUTE, status: "refused", code, reason: REASONS[code], received_at: created_at };
  });
  const steps = new Map();
  for (const { code, received_at } of refusals) {
    for (const period of PERIOD_NAMES.filter((period) => received_at >= firstStepOf(period, Date.now()))) {
      const place = { period, step: stepOf(period, received_at), route: ROUTE, code };
      const name = JSON.stringify(place);
      steps.set(name, { ...place, refused: (steps.get(name)?.refused ?? 0) + 1 });
    }
  }
  const kept = Object.keys(REASONS).flatMap((code) =>
    refusals.filter((row) => row.code === code).slice(-KEPT_REFUSALS.deliveries),
  );
  await tables.insert("deliveries", kept);
  await tables.insert("refusal_steps", [...steps.values()]);
}

/** Each reply of the shop's model is as long as any other, and makes one tool call or ends its run. */
export async function addCosts(tables) {
  const groups = await tables.query(
    `SELECT created_at / 86400000 AS day, agent, activity, settled_at IS NULL AS is_open, count(*) AS runs,
       CAST(sum(tokens) AS BIGINT) AS tokens, CAST(coalesce(sum(nano_usd), 0) AS BIGINT) AS nano_usd
     FROM invocations GROUP BY 1, 2, 3, 4`,
  );
  const days = new Map();
  for (const { day, agent, activity, is_open, runs, tokens, nano_usd } of groups) {
    const { tools } = JSON.parse(activity);
    const hasAnswered = !is_open && !tools.some(({ outcome }) => outcome === "in_doubt");
    const calls = runs * tools.reduce((sum, use) => sum + use.calls, hasAnswered ? 1 : 0);
    const completion_tokens = calls * COMPLETION_TOKENS;
    const spent = { calls, prompt_tokens: tokens - completion_tokens, completion_tokens, nano_usd };
    const sums = days.get(`${day} ${agent}`) ?? { day, agent, unpriced_calls: 0, cached_tokens: 0 };
    for (const [name, value] of Object.entries(spent)) sums[name] = (sums[name] ?? 0) + value;
    days.set(`${day} ${agent}`, sums);
  }
  await tables.insert("daily_costs", [...days.values()]);
}
