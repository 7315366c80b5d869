import type { Series, SeriesPoint } from "../protocol/operator-status.ts";
import { bucketOf, percentilesOf } from "../system/latency.ts";

export const STEP_SECONDS = 5;
const KEPT_POINTS = 3600 / STEP_SECONDS;

/** The last hour of this process, in steps. Its size does not depend on the traffic. */
export class SeriesRing {
  readonly #points: SeriesPoint[] = [];
  #step = emptyStep();

  countRequest(ms: number, code: string | undefined): void {
    const { latencies, errors } = this.#step;
    const bucket = bucketOf(ms);
    latencies.set(bucket, (latencies.get(bucket) ?? 0) + 1);
    if (code) errors[code] = (errors[code] ?? 0) + 1;
    this.#step.requests++;
  }

  countRun(): void {
    this.#step.runs++;
  }

  countTokens(tokens: number): void {
    this.#step.tokens += tokens;
  }

  noteConcurrency(used: number): void {
    this.#step.concurrency = Math.max(this.#step.concurrency, used);
  }

  endStep(queue_depth: number | null, concurrencyNow: number): void {
    const { latencies, ...counts } = this.#step;
    const latency_ms = percentilesOf(latencies);
    this.#points.push({ at: new Date().toISOString(), ...counts, latency_ms, queue_depth });
    if (this.#points.length > KEPT_POINTS) this.#points.shift();
    this.#step = { ...emptyStep(), concurrency: concurrencyNow };
  }

  pointsAfter(time: string | undefined): Series["points"] {
    return time === undefined
      ? this.#points
      : this.#points.filter(({ at }) => Date.parse(at) > Date.parse(time));
  }
}

type Step = Omit<SeriesPoint, "at" | "latency_ms" | "queue_depth"> & { latencies: Map<number, number> };

function emptyStep(): Step {
  return { requests: 0, runs: 0, errors: {}, concurrency: 0, tokens: 0, latencies: new Map() };
}
