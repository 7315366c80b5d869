import type { Series, SeriesPoint } from "../protocol/operator-status.ts";

export const STEP_SECONDS = 5;
const KEPT_POINTS = 3600 / STEP_SECONDS;
// Latencies are counted in buckets that each reach this much further, so a percentile is off by under 10%.
const GROWTH = 1.2;
const SHORTEST_MS = 0.1;

/** The last hour of this process, in steps. Its size does not depend on the traffic. */
export class SeriesRing {
  readonly #points: SeriesPoint[] = [];
  #step = emptyStep();

  countRequest(ms: number, code: string | undefined): void {
    const { latencies, errors } = this.#step;
    const bucket = Math.floor(Math.log(Math.max(ms, SHORTEST_MS)) / Math.log(GROWTH));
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
    const at = (share: number): number => percentile(latencies, share * counts.requests);
    const latency_ms = counts.requests > 0 ? { p50: at(0.5), p95: at(0.95), p99: at(0.99) } : null;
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

function percentile(latencies: ReadonlyMap<number, number>, rank: number): number {
  let seen = 0;
  const [bucket = 0] =
    [...latencies]
      .sort(([left], [right]) => left - right)
      .find(([, count]) => {
        seen += count;
        return seen >= rank;
      }) ?? [];
  return Number((GROWTH ** (bucket + 0.5)).toPrecision(3));
}
