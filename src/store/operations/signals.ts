// What operators and callers tell runs and nodes. It is stored, so that it reaches any node, after any crash.

import type { Cancellation } from "../../journal/events.ts";
import type { InvocationRow, PauseRow } from "../records.ts";
import { all, first, type Operation, run, wakeNodes } from "../sql.ts";
import { lockMeta, readMeta, setMeta } from "./meta.ts";
import { clock } from "./retention.ts";
import { cancelApprovals } from "./transition.ts";
import { type DueTurn, readDueTurns } from "./turns.ts";

const RELOADS = "reloads";
const RELOAD_ASKED_AT = "reload_asked_at";

/** The runs that are cancelled and have yet to end. A query must spell this exactly to use their index. */
export const BEING_CANCELLED = "cancellation IS NOT NULL AND settled_at IS NULL";

/** False where the run has settled. The first cancellation stands. */
export function* cancelRun(key: string, cancellation: Cancellation): Operation<boolean> {
  // With no coalesce_key, a later delivery starts a run of its own.
  const row = yield* first(
    `UPDATE invocations SET cancellation = coalesce(cancellation, ?), coalesce_key = NULL
     WHERE key = ? AND settled_at IS NULL RETURNING id`,
    JSON.stringify(cancellation),
    key,
  );
  if (!row) return false;
  yield* cancelApprovals(key);
  yield* wakeNodes();
  return true;
}

/** Gives the pause that stands, which may be an earlier one. */
export function* pauseAgent(agent: string, by: string): Operation<PauseRow> {
  yield* wakeNodes();
  const sql = `INSERT INTO pauses VALUES (?, ?, now_ms())
    ON CONFLICT (agent) DO UPDATE SET paused_by = pauses.paused_by RETURNING *`;
  return (yield* first<PauseRow>(sql, agent, by)) as PauseRow;
}

/** False where it was not paused. */
export function* resumeAgent(agent: string): Operation<boolean> {
  yield* wakeNodes();
  return (yield* first("DELETE FROM pauses WHERE agent = ? RETURNING agent", agent)) !== undefined;
}

export function* listPauses(): Operation<PauseRow[]> {
  return yield* all<PauseRow>("SELECT * FROM pauses");
}

/** Asks every node to load its project again. Gives how many times that has been asked. */
export function* requestReload(): Operation<number> {
  const count = Number(yield* lockMeta(RELOADS, "0")) + 1;
  yield* setMeta(RELOADS, String(count));
  yield* setMeta(RELOAD_ASKED_AT, String(yield* clock()));
  yield* wakeNodes();
  return count;
}

export function* wasReloadAskedWithin(ms: number): Operation<boolean> {
  return Number(yield* readMeta(RELOAD_ASKED_AT)) > (yield* clock()) - ms;
}

/** Says that a server has answered every request up to number `reloads`, and how. */
export function* reportReload(owner: string, reloads: number, report: string): Operation<void> {
  yield* run("UPDATE owners SET reloads = ?, reload_report = ? WHERE id = ?", reloads, report, owner);
}

/** One for each live server. A command that runs an agent is an owner too, and never reports. */
export function* readReloadReports(): Operation<{ reloads: number; reload_report: string }[]> {
  return yield* all(
    "SELECT reloads, reload_report FROM owners WHERE reloads IS NOT NULL AND expires_at > now_ms()",
  );
}

export interface StoredSignals {
  cancelled: { key: string; isRunning: boolean; cancellation: Cancellation }[];
  pausedAgents: string[];
  reloads: number;
  turns: DueTurn[];
}

export function* readSignals(): Operation<StoredSignals> {
  const marked = yield* all<InvocationRow>(
    `SELECT key, state, cancellation FROM invocations WHERE ${BEING_CANCELLED}`,
  );
  const cancelled = marked.map(({ key, state, cancellation }) => ({
    key,
    isRunning: state === "running",
    cancellation: JSON.parse(cancellation as string) as Cancellation,
  }));
  const pauses = yield* listPauses();
  // A waiting call cannot park, so a pause cancels it.
  for (const { agent, paused_by: by } of pauses) {
    const sql = "SELECT key FROM invocations WHERE state = 'running' AND agent = ? AND detached = 0";
    for (const { key } of yield* all<InvocationRow>(sql, agent))
      cancelled.push({ key, isRunning: true, cancellation: { cause: "pause", by } });
  }
  const reloads = Number((yield* readMeta(RELOADS)) ?? 0);
  return { cancelled, pausedAgents: pauses.map(({ agent }) => agent), reloads, turns: yield* readDueTurns() };
}
