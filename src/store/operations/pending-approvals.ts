// The approvals that wait, with the soonest to expire first.
import { keyOfRequestId } from "../../protocol/ids.ts";
import type { ApprovalRow, InvocationRow } from "../records.ts";
import { all, inChunks, type Operation, padded, placeholders } from "../sql.ts";
import type { PageRequest } from "./paging.ts";
import { clock } from "./retention.ts";
import { factTermOf } from "./tags.ts";

const SEARCHED_AT_ONCE = 250;
const SEARCHED_CALL_LENGTH = 2000;

type Position = Pick<ApprovalRow, "expires_at" | "id">;
export type PendingApproval = ApprovalRow & { run: InvocationRow };

export interface PendingQuery extends PageRequest<Position> {
  agent?: string;
  /** Words that must all be in the call or its run's summary, a fact's value, or the start of an id. */
  q?: string;
}

export function* listPendingApprovals({
  q,
  agent,
  cursor,
  limit,
}: PendingQuery): Operation<PendingApproval[]> {
  const open = { expires_at: (yield* clock()) + 1, id: "" };
  const after = cursor && cursor.expires_at >= open.expires_at ? cursor : open;
  const text = q?.replace(/^[\s"']+|[\s"',]{1,8}$/g, "").toLowerCase();
  const approvals = text
    ? yield* rowsWith<ApprovalRow>("approvals", "id", yield* search(text, agent, after, limit))
    : yield* following<ApprovalRow>("*", agent, after, limit, ["TRUE"]);
  const runs = yield* rowsWith<InvocationRow>(
    "invocations",
    "key",
    approvals.map(({ key }) => key),
  );
  return approvals.map((approval, at) => ({ ...approval, run: runs[at] as InvocationRow }));
}

function* following<Row>(
  columns: string,
  agent: string | undefined,
  after: Position,
  limit: number,
  [condition, ...values]: string[],
): Operation<Row[]> {
  return yield* all<Row>(
    `SELECT ${columns} FROM approvals WHERE state = 'pending' AND (expires_at, id) > (?, ?)
       AND agent = coalesce(?, agent) AND ${condition} ORDER BY expires_at, id LIMIT ?`,
    after.expires_at,
    after.id,
    agent ?? null,
    ...values,
    limit,
  );
}

/** The row for each of `values`, in their order. One that was removed meanwhile is left out. */
function* rowsWith<Row>(table: string, column: keyof Row & string, values: string[]): Operation<Row[]> {
  const rows = yield* inChunks(values, (some) =>
    all<Row>(`SELECT * FROM ${table} WHERE ${column} IN (${placeholders(padded(some))})`, ...padded(some)),
  );
  const byValue = new Map<unknown, Row>(rows.map((row) => [row[column], row]));
  return values.flatMap((value) => byValue.get(value) ?? []);
}

type Searched = Position & Pick<ApprovalRow, "key" | "agent" | "call"> & { run: string };

const SEARCHED = `id, expires_at, key, agent, substr(call, 1, ${SEARCHED_CALL_LENGTH}) AS call, (
  SELECT coalesce(fact_terms, '') || '|' || route || ' ' || caller || ' ' || coalesce(summary, '')
  FROM invocations WHERE key = approvals.key) AS run`;

const MAY_MATCH = `(SELECT count(*) FROM invocations WHERE key = approvals.key AND (fact_terms LIKE ? OR lower(
  approvals.id || key || approvals.agent || route || caller || coalesce(summary, '') || substr(call, 1, ${SEARCHED_CALL_LENGTH})
) LIKE ?)) = 1`;

/** The two databases agree on letter case only for ASCII. So they sift by that part, and the rest is compared here. */
function* search(
  text: string,
  agent: string | undefined,
  from: Position,
  limit: number,
): Operation<string[]> {
  const matches = matcher(text);
  const pieces = (keyOfRequestId(text) ?? text).match(/[a-z0-9-]+/g) ?? [];
  const [longest = ""] = pieces.toSorted((one, other) => other.length - one.length);
  const sieve = [MAY_MATCH, `%${factTermOf(text)}%`, `%${longest}%`];
  const ids: string[] = [];
  for (let after: Position | undefined = from; after && ids.length < limit; ) {
    const rows: Searched[] = yield* following<Searched>(SEARCHED, agent, after, SEARCHED_AT_ONCE, sieve);
    ids.push(...rows.filter(matches).map(({ id }) => id));
    after = rows[SEARCHED_AT_ONCE - 1];
  }
  return ids.slice(0, limit);
}

function matcher(text: string): (row: Searched) => boolean {
  const [words, factTerm, requestKey] = [text.split(/\s+/), factTermOf(text), keyOfRequestId(text)];
  const mayBeId = text.length >= 8;
  return ({ id, key, agent, call, run }) => {
    if (key === requestKey || (mayBeId && (id.startsWith(text) || key.startsWith(text)))) return true;
    const bar = run.indexOf("|");
    if (run.slice(0, bar).includes(factTerm)) return true;
    // Sooner or later, a hash holds any short number.
    const told = `${agent} ${run.slice(bar + 1)} ${call.replace(/"fingerprint":"\w*/, "")}`.toLowerCase();
    return words.every((word) => told.includes(word));
  };
}
