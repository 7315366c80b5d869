import type { Spending } from "../../journal/spending.ts";
import { all, type Operation, placeholders, run } from "../sql.ts";

export const SPENDING_COLUMNS = [
  "calls",
  "unpriced_calls",
  "prompt_tokens",
  "cached_tokens",
  "completion_tokens",
  "nano_usd",
] as const satisfies (keyof Spending)[];

/** `select` gives an agent, and then what to add to each of today's sums. */
export const addingCosts = (select: string): string =>
  `INSERT INTO daily_costs (day, agent, ${SPENDING_COLUMNS.join(", ")}) SELECT now_ms() / 86400000, ${select}
   ON CONFLICT (day, agent) DO UPDATE SET
   ${SPENDING_COLUMNS.map((name) => `${name} = daily_costs.${name} + excluded.${name}`).join(", ")}`;

const ADD_FOR_RUN = addingCosts(`agent, ${placeholders(SPENDING_COLUMNS)} FROM invocations WHERE id = ?`);

export function* addCosts(runId: number, spending: Spending): Operation<void> {
  yield* run(ADD_FOR_RUN, ...SPENDING_COLUMNS.map((name) => spending[name]), runId);
}

export interface DailyCostRow extends Spending {
  /** The UTC day, counted from the epoch. */
  day: number;
  agent: string;
}

/** Today and the days before it, newest first. */
export function* listCosts(days: number, agent?: string): Operation<DailyCostRow[]> {
  return yield* all<DailyCostRow>(
    `SELECT * FROM daily_costs WHERE day > now_ms() / 86400000 - ? AND agent = coalesce(?, agent)
     ORDER BY day DESC, agent`,
    days,
    agent ?? null,
  );
}
