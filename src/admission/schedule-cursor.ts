// How far a schedule has got, through stops, full queues and clocks that jump.
import type { ScheduleDeclaration } from "../dsl/declarations.ts";
import type { Host } from "../lifecycle/host.ts";
import { timetableOf } from "../project/timetable.ts";
import { newRequestId } from "../protocol/ids.ts";

// After a long stop, only the latest occurrences are still worth running.
const CATCH_UP_MS = 86_400_000;
const CATCH_UP_COUNT = 100;
// A clock that jumped ahead may be wrong, and an occurrence that runs early cannot run again on time.
const COUNT_AFTER_JUMP = 3;
const LEAST_JUMP_MS = 5000;

const timeOf = (ms: number): string => new Date(ms).toISOString();

/** Gives the way to offer each occurrence that is due. One that `offer` refuses stays due. */
export async function openCursor(
  { storage: { store }, clock, logger }: Host,
  schedule: ScheduleDeclaration,
  offer: (route: string, dueMs: number) => Promise<boolean>,
): Promise<() => Promise<void>> {
  const route = `schedule:${schedule.name}`;
  const timetable = await timetableOf(schedule);
  // A changed timetable starts afresh: its past occurrences were never due.
  const cursor = `${route}:${JSON.stringify([schedule.cron ?? schedule.at, schedule.timezone])}`;
  let doneUntil = Number(await store.lockMeta(cursor, String(clock.now())));
  let due = timetable.nextAfter(doneUntil);
  let offsetMs = clock.now() - clock.monotonic();

  function moveTo(ms: number): void {
    doneUntil = ms;
    due = timetable.nextAfter(ms);
  }

  async function skipAllBut(count: number, cause: string, now: number): Promise<void> {
    if (due === undefined || due > now) return;
    const hasSeveral = (timetable.nextAfter(due) ?? Number.POSITIVE_INFINITY) <= now;
    const skipUntil = Math.max(now - CATCH_UP_MS, hasSeveral ? timetable.before(count, now) : 0);
    if (due > skipUntil) return;
    const reason = `The occurrences from ${timeOf(due)} to ${timeOf(skipUntil)} were missed ${cause}, and are too old or too many to run now.`;
    logger.warn({ route, reason }, "a schedule skipped occurrences");
    const request_id = newRequestId();
    await store.recordDelivery({
      route,
      request_id,
      delivery_id: null,
      status: "ignored",
      reason,
      key: null,
    });
    await store.advanceCursor(cursor, skipUntil);
    moveTo(skipUntil);
  }

  /** Nothing runs twice for it, since an occurrence that has run has spent its key. */
  async function rewind(now: number): Promise<void> {
    logger.warn(
      { route, reached: timeOf(doneUntil) },
      "a schedule is ahead of the clock, and goes on from now",
    );
    await store.setMeta(cursor, String(now));
    moveTo(now);
  }

  await skipAllBut(CATCH_UP_COUNT, "while no server ran", clock.now());
  return async () => {
    const now = clock.now();
    const offsetNowMs = now - clock.monotonic();
    if (doneUntil - now > LEAST_JUMP_MS) await rewind(now);
    else if (offsetNowMs - offsetMs > LEAST_JUMP_MS)
      await skipAllBut(COUNT_AFTER_JUMP, "as the clock jumped ahead", now);
    offsetMs = offsetNowMs;
    while (due !== undefined && due <= now && (await offer(route, due))) {
      await store.advanceCursor(cursor, due);
      moveTo(due);
    }
  };
}
