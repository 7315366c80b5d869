import type { Transition } from "../protocol/states.ts";

/** Every numeric column is whole. */
export type SqlValue = string | number | null;

export interface Statement {
  /**
   * In the dialect that SQLite and PostgreSQL share, with `?` for each value. Both define `now_ms()` and
   * `wake_nodes()`. SQLite has one writer at a time, so it drops `FOR UPDATE [SKIP LOCKED]`.
   */
  sql: string;
  values: SqlValue[];
  /** Where false, the operation may go on before the statement has run. It still runs in its turn. */
  wantsRows: boolean;
  /** Set where each of its rows is a run that has changed state in this way. */
  transition?: Transition;
}

/**
 * One atomic operation, written once for both databases: it yields statements and is sent their rows.
 * SQLite drives it synchronously in its thread, and PostgreSQL over a connection.
 */
export type Operation<Result> = Generator<Statement, Result, unknown[]>;

export function* all<Row>(sql: string, ...values: SqlValue[]): Operation<Row[]> {
  return (yield { sql, values, wantsRows: true }) as Row[];
}

export function* first<Row>(sql: string, ...values: SqlValue[]): Operation<Row | undefined> {
  return (yield { sql, values, wantsRows: true })[0] as Row | undefined;
}

/** As `first`, for a statement that changes a run's state. Only `operations/transition.ts` has one. */
export function* changing<Row>(
  transition: Transition,
  sql: string,
  ...values: SqlValue[]
): Operation<Row | undefined> {
  return (yield { sql, values, wantsRows: true, transition })[0] as Row | undefined;
}

export function* run(sql: string, ...values: SqlValue[]): Operation<void> {
  yield { sql, values, wantsRows: false };
}

/** Tells every process, after the commit, that the queue, the outbox or a signal has news. */
export function* wakeNodes(): Operation<void> {
  yield* run("SELECT wake_nodes()");
}

export type Condition = [sql: string, ...values: SqlValue[]];

export function allOf(conditions: Condition[]): Condition {
  return [conditions.map(([sql]) => sql).join(" AND "), ...conditions.flatMap(([, ...values]) => values)];
}

export function placeholders(values: readonly unknown[]): string {
  return values.map(() => "?").join(", ");
}

/** Repeats the last value up to a power of two, so that lists of any length share a few prepared statements. */
export function padded<Value>(values: readonly Value[]): Value[] {
  const length = 2 ** Math.ceil(Math.log2(values.length));
  return Array.from({ length }, (_, at) => values[Math.min(at, values.length - 1)] as Value);
}

const MAX_LISTED_VALUES = 250;

/** Asks about any number of values, a few at a time, since a statement takes only so many. */
export function* inChunks<Value, Row>(
  values: readonly Value[],
  ask: (some: Value[]) => Operation<Row[]>,
): Operation<Row[]> {
  const rows: Row[] = [];
  for (let start = 0; start < values.length; start += MAX_LISTED_VALUES)
    rows.push(...(yield* ask(values.slice(start, start + MAX_LISTED_VALUES))));
  return rows;
}
