// Long work that must stay on the main thread, written so that other work can run between its steps.
import { setImmediate } from "node:timers/promises";

/** After each step, it yields how many bytes that step dealt with. */
export type Steps<Result> = Generator<number, Result>;

const BYTES_BETWEEN_PAUSES = 256 * 1024;

/** Small work never pauses. */
export async function withPauses<Result>(steps: Steps<Result>): Promise<Result> {
  for (let bytes = 0, step = steps.next(); ; step = steps.next()) {
    if (step.done) return step.value;
    bytes += step.value;
    if (bytes < BYTES_BETWEEN_PAUSES) continue;
    bytes = 0;
    await setImmediate();
  }
}

/** For a command, which has nobody else to serve. */
export function atOnce<Result>(steps: Steps<Result>): Result {
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}
