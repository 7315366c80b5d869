// What runs share: the totals of a day or a session, and the labels of a thread or a session. Erasing and pruning
// leave both alone.
import { all, inChunks, type Operation, run } from "../sql.ts";

/** The sum of each integer argument over some calls of one tool, and under `CALLS` how many they are. */
export type Sums = Map<string, bigint>;
/** No argument has this name. */
export const CALLS = "";

/** Something to add to a day's totals, and to a session's. */
export interface Count {
  agent: string;
  tool: string;
  session?: string;
  /** The UTC day, counted from the epoch. Today where it is absent. */
  day?: number;
  sums: Sums;
}

/** `scope` is the id of a thread or a session. */
export interface Labelling {
  scope: string;
  labels: string[];
}

/** Which parts to read. */
export interface SharedQuery {
  day?: { agent: string; tool: string };
  session?: { agent: string; tool: string; id: string };
  labels?: { scope: string };
}

export interface Shared {
  day?: Sums;
  session?: Sums;
  labels?: string[];
}

/** What a decision took to be so, once its call is counted: these very sums, and no label beyond these. */
export interface Premise {
  query: SharedQuery;
  expected: Shared;
}

// A period is a session's id, or the number of a day.
const PERIOD = "coalesce(CAST(? AS TEXT), CAST(now_ms() / 86400000 AS TEXT))";
// A sum is kept as high × 2³² + low, so that adding 64-bit values neither overflows nor rounds.
const LOW_BITS = 32n;

/** One statement, so that all of it is of one moment. */
export function* readShared({ day, session, labels }: SharedQuery): Operation<Shared> {
  const sums = (part: string): string =>
    `SELECT '${part}' AS part, name, CAST(high AS TEXT) AS high, CAST(low AS TEXT) AS low
     FROM totals WHERE agent = ? AND tool = ? AND period = ${PERIOD}`;
  const selects = [
    day && { sql: sums("day"), values: [day.agent, day.tool, null] },
    session && { sql: sums("session"), values: [session.agent, session.tool, session.id] },
    labels && {
      sql: "SELECT 'labels' AS part, label AS name, '' AS high, '' AS low FROM labels WHERE scope = ?",
      values: [labels.scope],
    },
  ].filter((select) => select !== undefined);
  const rows = yield* all<{ part: keyof Shared; name: string; high: string; low: string }>(
    selects.map(({ sql }) => sql).join(" UNION ALL "),
    ...selects.flatMap(({ values }) => values),
  );
  const shared: Shared = { day: day && new Map(), session: session && new Map(), labels: labels && [] };
  for (const { part, name, high, low } of rows) {
    if (part === "labels") shared.labels?.push(name);
    else shared[part]?.set(name, (BigInt(high) << LOW_BITS) + BigInt(low));
  }
  return shared;
}

export function* holds({ query, expected }: Premise): Operation<boolean> {
  const { day, session, labels = [] } = yield* readShared(query);
  return (
    areEqual(day, expected.day) &&
    areEqual(session, expected.session) &&
    labels.every((label) => expected.labels?.includes(label))
  );
}

function areEqual(left: Sums = new Map(), right: Sums = new Map()): boolean {
  return [...left.keys(), ...right.keys()].every(
    (name) => (left.get(name) ?? 0n) === (right.get(name) ?? 0n),
  );
}

/**
 * Stores what some steps add. It waits for no answer, so it travels with their commit. Rows are written in one
 * order, and after the day's costs, so that two transactions never wait on each other.
 */
export function* addShared(steps: readonly { counts?: Count[]; labelling?: Labelling }[]): Operation<void> {
  const labelled = steps.flatMap(({ labelling }) => labelling ?? []);
  const pairs = labelled.flatMap(({ scope, labels }) =>
    labels.map((label) => JSON.stringify([scope, label])),
  );
  for (const pair of [...new Set(pairs)].sort())
    yield* run("INSERT INTO labels VALUES (?, ?) ON CONFLICT DO NOTHING", ...JSON.parse(pair));
  yield* inChunks(rowsOf(steps.flatMap(({ counts }) => counts ?? [])), addTotals);
}

type TotalRow = { place: [agent: string, tool: string, period: string | null, name: string]; sum: bigint };

function rowsOf(counts: Count[]): TotalRow[] {
  const rows = new Map<string, TotalRow>();
  for (const { agent, tool, session, day, sums } of counts) {
    const dayPeriod = day === undefined ? null : String(day);
    for (const period of session === undefined ? [dayPeriod] : [dayPeriod, session]) {
      for (const [name, sum] of sums) {
        const place: TotalRow["place"] = [agent, tool, period, name];
        const key = JSON.stringify(place);
        rows.set(key, { place, sum: sum + (rows.get(key)?.sum ?? 0n) });
      }
    }
  }
  return [...rows.values()];
}

/** Grouped here too, since a day that is named may turn out to be today. */
function* addTotals(rows: TotalRow[]): Operation<never[]> {
  const row = `(CAST(? AS TEXT), CAST(? AS TEXT), ${PERIOD}, CAST(? AS TEXT), CAST(? AS BIGINT), CAST(? AS BIGINT))`;
  yield* run(
    `WITH added (agent, tool, period, name, high, low) AS (VALUES ${rows.map(() => row).join(", ")})
     INSERT INTO totals SELECT agent, tool, period, name, sum(high), sum(low) FROM added WHERE true
     GROUP BY agent, tool, period, name ORDER BY agent, tool, period, name
     ON CONFLICT (agent, tool, period, name)
     DO UPDATE SET high = totals.high + excluded.high, low = totals.low + excluded.low`,
    ...rows.flatMap(({ place, sum }) => [
      ...place,
      Number(sum >> LOW_BITS),
      Number(BigInt.asUintN(Number(LOW_BITS), sum)),
    ]),
  );
  return [];
}
