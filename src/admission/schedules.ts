import type { Host } from "../lifecycle/host.ts";
import type { Project } from "../project/project.ts";
import { newRequestId, uuidFromDigest } from "../protocol/ids.ts";
import { isJsonObject, type Json } from "../protocol/json.ts";
import { Pump } from "../system/pump.ts";
import { newRun, queueLimitsOf } from "./new-run.ts";
import { openCursor } from "./schedule-cursor.ts";

type Schedule = Project["schedules"][number];

/** Every process offers every occurrence. Its key comes from its name and time, so the store keeps one. */
export async function createScheduler(host: Host): Promise<Pump> {
  const openAll = async (project: Project) => ({
    project,
    cursors: await Promise.all(
      project.schedules.map((schedule) =>
        openCursor(host, schedule, (route, dueMs) => offer(host, schedule, route, dueMs)),
      ),
    ),
  });
  let opened = await openAll(host.project);
  return new Pump("scheduler", host, async () => {
    if (opened.project !== host.project) opened = await openAll(host.project);
    for (const advance of opened.cursors) await advance();
  });
}

async function offer(host: Host, schedule: Schedule, route: string, dueMs: number): Promise<boolean> {
  const { storage } = host;
  const scheduled_at = new Date(dueMs).toISOString();
  const fingerprint = storage.digest("occurrence", route, scheduled_at);
  const key = uuidFromDigest(fingerprint);
  const { stored: run } = newRun(host, {
    key,
    requestId: newRequestId(key),
    origin: "schedule",
    route,
    caller: { name: route, id: storage.digest("caller", route) },
    fingerprint,
    agent: schedule.runs,
    input: { payload: payloadOf(schedule, scheduled_at) },
  });
  return (await storage.store.enqueue(run, queueLimitsOf(host))) !== "full";
}

function payloadOf({ name, prompt, input }: Schedule, scheduled_at: string): Json {
  const given = input === undefined || isJsonObject(input) ? input : { input };
  return { schedule: name, scheduled_at, ...(prompt !== undefined && { prompt }), ...given };
}
