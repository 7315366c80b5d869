import { setTimeout as sleep } from "node:timers/promises";
import type { Storage } from "../lifecycle/storage.ts";
import type { Attempt } from "../problems/render.ts";
import type { Reloaded } from "../protocol/operator-status.ts";

const PATIENCE_MS = 60_000;
const POLL_MS = 50;

/** Has every server on the store reload its own files, and waits to hear how each fared. */
export async function reloadServers({ store }: Storage): Promise<Attempt<Reloaded>> {
  const asked = await store.requestReload();
  for (const giveUpAt = performance.now() + PATIENCE_MS; performance.now() < giveUpAt; await sleep(POLL_MS)) {
    const reports = await store.readReloadReports();
    if (reports.every(({ reloads }) => reloads >= asked))
      return summaryOf(reports.flatMap(({ reload_report }) => JSON.parse(reload_report) ?? []));
  }
  const detail = `A server did not say within ${PATIENCE_MS / 1000} s whether it had reloaded. Others may have.`;
  return { ok: false, failure: { code: "unavailable", detail, effects: "unknown" } };
}

function summaryOf(outcomes: Attempt<Reloaded>[]): Attempt<Reloaded> {
  const servers = outcomes.filter(({ ok }) => ok).length;
  const outcome = outcomes.find(({ ok }) => !ok) ?? outcomes[0];
  if (!outcome)
    return { ok: false, failure: { code: "not_found", detail: "No server is running on this store." } };
  if (outcome.ok) return { ok: true, value: { ...outcome.value, servers } };
  if (servers === 0) return outcome;
  const detail = `${servers} of the ${outcomes.length} servers reloaded. The others refused, one for what errors lists.`;
  return { ok: false, failure: { ...outcome.failure, detail, effects: "applied" } };
}
