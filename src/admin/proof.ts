// What a run's journal proves of it, as against what its row says.
import { activityOf, readActivity } from "../journal/activity.ts";
import type { JournalEvent, LinePayload, Started } from "../journal/events.ts";
import type { Evidence } from "../journal/evidence.ts";
import type { Keyring } from "../journal/keys.ts";
import type { RunState } from "../journal/run-state.ts";
import { authenticLines } from "../journal/verify.ts";
import { toUsd } from "../protocol/money.ts";
import type { RunSummary } from "../protocol/operator.ts";
import type { StoredRun } from "../store/operations/runs.ts";
import type { InvocationRow } from "../store/records.ts";
import { withPauses } from "../system/steps.ts";

/** The whole journal where it verifies, and otherwise each line of it that does. */
export async function signedLinesOf(
  keyring: Keyring,
  run: StoredRun,
  evidence?: Evidence,
): Promise<LinePayload[]> {
  if (!evidence) return [];
  if (evidence.ok) return evidence.payloads;
  const lines = await withPauses(authenticLines(run.journal, run.invocation.run_id, keyring));
  const key = eventsIn(lines, "started")[0]?.invocation_id ?? run.invocation.key;
  return key === run.invocation.key ? lines : [];
}

export function eventsIn<Type extends JournalEvent["type"]>(
  lines: readonly LinePayload[],
  type: Type,
): Extract<JournalEvent, { type: Type }>[] {
  return lines.flatMap(({ events }) =>
    events.filter((event): event is Extract<JournalEvent, { type: Type }> => event.type === type),
  );
}

export function requestAsSigned(started: Started): Partial<RunSummary> {
  const { request_id, agent, route, caller, detached, thread = null, retry_of = null } = started;
  return { request_id, agent, route, caller, detached, thread, retry_of };
}

export function workAsSigned(row: InvocationRow, state: RunState): Partial<RunSummary> {
  const { terminated } = state;
  // The journal of a restored run may lack its later lines, and the row then says so.
  const effects = terminated?.effects ?? (row.effects === "unknown" ? row.effects : state.effects);
  const reason = terminated ? (terminated.reason ?? null) : row.reason;
  const activity = JSON.stringify(activityOf(state));
  const { tools, outcomes, policies } = readActivity({ ...row, activity, reason, effects });
  const cost_usd = toUsd(state.costNanoUsd);
  return { reason, effects, tools, outcomes, policies, tokens: state.usedTokens, cost_usd };
}

/** Lists and filters believe the row, so a row that was changed is a fault even where the journal is sound. */
export function rowFault(row: InvocationRow, { started, terminated }: RunState): string | null {
  if (!started) return null;
  const signed: Partial<Record<keyof InvocationRow, unknown>> = {
    ...requestAsSigned(started),
    detached: Number(started.detached),
    origin: started.origin,
    input_hash: started.input,
    ...(terminated && { reason: terminated.reason ?? null, effects: terminated.effects }),
  };
  const changed = Object.entries(signed).flatMap(([column, value]) =>
    row[column as keyof InvocationRow] === value ? [] : column,
  );
  if (changed.length === 0) return null;
  return `The stored run differs from its signed journal in ${changed.join(", ")}. What was signed is shown.`;
}
