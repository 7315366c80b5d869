// Latencies are counted in buckets that each reach this much further, so a percentile is off by under 10%.
// Charts store these buckets' numbers, so the two constants must not change.
const GROWTH = 1.2;
const SHORTEST_MS = 0.1;

export function bucketOf(ms: number): number {
  return Math.floor(Math.log(Math.max(ms, SHORTEST_MS)) / Math.log(GROWTH));
}

/** From each bucket's count. Null where nothing was counted. */
export function percentilesOf(
  buckets: Iterable<[bucket: number, count: number]>,
): { p50: number; p95: number; p99: number } | null {
  const sorted = [...buckets].sort(([left], [right]) => left - right);
  const total = sorted.reduce((sum, [, count]) => sum + count, 0);
  const at = (share: number): number => {
    let seen = 0;
    const [bucket = 0] =
      sorted.find(([, count]) => {
        seen += count;
        return seen >= share * total;
      }) ?? [];
    return Number((GROWTH ** (bucket + 0.5)).toPrecision(3));
  };
  return total > 0 ? { p50: at(0.5), p95: at(0.95), p99: at(0.99) } : null;
}
