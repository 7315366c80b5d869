import type { Host } from "../lifecycle/host.ts";
import type { Project } from "../project/project.ts";
import { timetableOf } from "../project/timetable.ts";
import { newRequestId, uuidFromDigest } from "../protocol/ids.ts";
import { isJsonObject, type Json } from "../protocol/json.ts";
import { Pump } from "../system/pump.ts";
import { newRun, queueLimitsOf } from "./new-run.ts";

type Schedule = Project["schedules"][number];

// After a long stop, only the latest occurrences are still worth running.
const CATCH_UP_MS = 86_400_000;
const CATCH_UP_COUNT = 100;

/** Every process offers every occurrence. Its key comes from its name and time, so the store keeps one. */
export async function createScheduler(host: Host): Promise<Pump> {
  const openAll = async (project: Project) => ({
    project,
    cursors: await Promise.all(project.schedules.map((schedule) => openCursor(host, schedule))),
  });
  let opened = await openAll(host.project);
  return new Pump("scheduler", host, async () => {
    if (opened.project !== host.project) opened = await openAll(host.project);
    for (const advance of opened.cursors) await advance();
  });
}

async function openCursor(host: Host, schedule: Schedule): Promise<() => Promise<void>> {
  const { store } = host.storage;
  const route = `schedule:${schedule.name}`;
  const timetable = await timetableOf(schedule);
  // A changed timetable starts afresh: its past occurrences were never due.
  const cursor = `${route}:${JSON.stringify([schedule.cron ?? schedule.at, schedule.timezone])}`;
  const doneUntil = Number(await store.lockMeta(cursor, String(host.clock.now())));
  const catchUpFrom = Math.max(doneUntil, host.clock.now() - CATCH_UP_MS, timetable.before(CATCH_UP_COUNT));
  const missed = timetable.nextAfter(doneUntil);
  if (missed !== undefined && missed <= catchUpFrom) {
    const span = `${new Date(missed).toISOString()} to ${new Date(catchUpFrom).toISOString()}`;
    const reason = `The occurrences from ${span} were missed while no server ran, and are too old or too many to run now.`;
    await store.recordDelivery({
      route,
      request_id: newRequestId(),
      delivery_id: null,
      status: "ignored",
      reason,
      key: null,
    });
    await store.advanceCursor(cursor, catchUpFrom);
  }
  let due = timetable.nextAfter(catchUpFrom);
  return async () => {
    // Where the queue is full, the occurrence stays due.
    while (due !== undefined && due <= host.clock.now() && (await offer(host, schedule, route, due))) {
      await store.advanceCursor(cursor, due);
      due = timetable.nextAfter(due);
    }
  };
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
