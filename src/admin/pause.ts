import type { Storage } from "../lifecycle/storage.ts";
import type { Attempt } from "../problems/render.ts";
import type { Pause, PauseState } from "../protocol/operator-status.ts";
import { didYouMean } from "../protocol/suggest.ts";
import type { PauseRow } from "../store/records.ts";
import { isoTime } from "./views.ts";

/**
 * Doing it again changes nothing. `agents` are the project's. One that has runs can be paused too, since they go
 * on while its file is broken or gone.
 */
export async function pauseAgent(
  { store }: Storage,
  agents: readonly string[],
  agent: string,
  by: string,
): Promise<Attempt<PauseState>> {
  if (!agents.includes(agent) && (await store.listRuns({ agent, limit: 1 })).length === 0)
    return noSuchAgent(agents, agent);
  return { ok: true, value: { agent, paused: pauseOf(await store.pauseAgent(agent, by)) } };
}

/** An agent that the project no longer has can be resumed too, since it may have runs in the queue. */
export async function resumeAgent(
  { store }: Storage,
  agents: readonly string[],
  agent: string,
): Promise<Attempt<PauseState>> {
  const wasPaused = await store.resumeAgent(agent);
  return wasPaused || agents.includes(agent)
    ? { ok: true, value: { agent, paused: null } }
    : noSuchAgent(agents, agent);
}

export function pauseOf({ paused_by, paused_at }: PauseRow): Pause {
  return { by: paused_by, at: isoTime(paused_at) };
}

function noSuchAgent(agents: readonly string[], agent: string): Attempt<never> {
  const detail = `The project has no agent of this name.${didYouMean(agent, agents)}`;
  return { ok: false, failure: { code: "not_found", detail } };
}
