// The approvals that wait, with the soonest to expire first.
import { keyOfRequestId } from "../../protocol/ids.ts";
import type { ApprovalRow, InvocationRow } from "../records.ts";
import { all, inChunks, type Operation, padded, placeholders } from "../sql.ts";
import type { PageRequest } from "./paging.ts";
import { clock } from "./retention.ts";
import { factTermOf } from "./tags.ts";

const SEARCHED_AT_ONCE = 500;
const SIFTED_PIECES = 4;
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
    : yield* following<ApprovalRow>(["*"], agent, after, limit);
  const runs = yield* rowsWith<InvocationRow>(
    "invocations",
    "key",
    approvals.map(({ key }) => key),
  );
  return approvals.map((approval, at) => ({ ...approval, run: runs[at] as InvocationRow }));
}

function* following<Row>(
  [columns, ...values]: string[],
  agent: string | undefined,
  after: Position,
  limit: number,
): Operation<Row[]> {
  return yield* all<Row>(
    `SELECT ${columns} FROM approvals WHERE state = 'pending' AND (expires_at, id) > (?, ?)
       AND agent = coalesce(?, agent) ORDER BY expires_at, id LIMIT ?`,
    ...values,
    after.expires_at,
    after.id,
    agent ?? null,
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

type Searched = Position & { text: string | null };

const SEARCHED_TEXT = `key || '|' || coalesce(fact_terms, '') || '|' || approvals.agent || ' ' || route || ' ' || caller
  || ' ' || coalesce(summary, '') || ' ' || substr(call, 1, ${SEARCHED_CALL_LENGTH})`;

/** Takes a pattern for the facts, and one for each of so many pieces. Where an approval cannot match, it has no text. */
const sifting = (pieces: number): string =>
  `id, expires_at, (SELECT ${SEARCHED_TEXT} FROM invocations WHERE key = approvals.key AND (fact_terms LIKE ?
     OR ${Array(pieces).fill(`lower(approvals.id || ${SEARCHED_TEXT}) LIKE ?`).join(" AND ")})) AS text`;

/**
 * The two databases agree on letter case only for ASCII, and for scripts that have none. So they sift by that part,
 * and the rest is compared here.
 */
function* search(
  text: string,
  agent: string | undefined,
  from: Position,
  limit: number,
): Operation<string[]> {
  const matches = matcher(text);
  const pieces: string[] = (keyOfRequestId(text) ?? text).match(/[a-z0-9\p{Lo}-]+/gu) ?? [""];
  // People add words to narrow a search, so the last is the likeliest to be rare.
  const sifted = pieces.slice(-SIFTED_PIECES).reverse();
  const sieve = [sifting(sifted.length), ...[factTermOf(text), ...sifted].map((piece) => `%${piece}%`)];
  const ids: string[] = [];
  for (let after: Position | undefined = from; after && ids.length < limit; ) {
    const rows: Searched[] = yield* following<Searched>(sieve, agent, after, SEARCHED_AT_ONCE);
    ids.push(...rows.filter(matches).map(({ id }) => id));
    after = rows[SEARCHED_AT_ONCE - 1];
  }
  return ids.slice(0, limit);
}

function matcher(text: string): (row: Searched) => boolean {
  const [words, factTerm, requestKey] = [text.split(/\s+/), factTermOf(text), keyOfRequestId(text)];
  const mayBeId = text.length >= 8;
  return ({ id, text: searched }) => {
    if (searched === null) return false;
    const [key = "", factTerms = "", ...rest] = searched.split("|");
    if (key === requestKey || (mayBeId && (id.startsWith(text) || key.startsWith(text)))) return true;
    if (factTerms.includes(factTerm)) return true;
    // Sooner or later, a hash holds any short number.
    const told = rest
      .join("|")
      .replace(/"fingerprint":"\w*/g, "")
      .toLowerCase();
    return words.every((word) => told.includes(word));
  };
}
