// Walks the index of settled runs. No statement here has a join: PostgreSQL cannot tell a common tag from a rare one
// in a prepared statement, and may then choose a plan that takes seconds.
import { all, type Condition, first, type Operation, padded, placeholders } from "../sql.ts";
import { ALL_RUNS, type Block, blockOf, idsIn } from "./tag-index.ts";
import type { Tag } from "./tags.ts";

const BLOCKS_AT_ONCE = 500;
const CHECKED_AT_ONCE = 64;

interface Walk {
  since?: number;
  until?: number;
  cursor?: number;
  limit: number;
}

/** The newest runs that have all of `tags`. That list may be empty only if `since` or `until` is given. */
export function* taggedIds(tags: Tag[], walk: Walk): Operation<number[]> {
  const { since = 0, until = Number.MAX_SAFE_INTEGER, cursor = Number.MAX_SAFE_INTEGER, limit } = walk;
  const isTimed = walk.since !== undefined || walk.until !== undefined;
  const sources = tags.map(
    (tag): Condition => ["block, bits FROM run_tags WHERE kind = ? AND name = ?", ...tag],
  );
  if (isTimed)
    sources.push([
      `block, ${ALL_RUNS} AS bits FROM run_times WHERE latest >= ? AND earliest < ?`,
      since,
      until,
    ]);
  const found: number[] = [];
  for (let newest = blockOf(cursor); newest >= 0 && found.length < limit; ) {
    const { shared, next } = yield* sharedStretch(sources, newest);
    const ids = shared.flatMap(idsIn).filter((id) => id < cursor);
    for (let from = 0; from < ids.length && found.length < limit; from += CHECKED_AT_ONCE) {
      const some = ids.slice(from, from + CHECKED_AT_ONCE);
      found.push(...(isTimed ? yield* createdBetween(some, since, until) : some));
    }
    newest = next;
  }
  return found.slice(0, limit);
}

/**
 * Reads each source from block `newest` down, and compares them as far as all are known. `next` is the newest block
 * below that which all could still share, so a rare tag lets the walk skip ahead, and an absent one ends it.
 */
function* sharedStretch(sources: Condition[], newest: number): Operation<{ shared: Block[]; next: number }> {
  const stretches: Block[][] = [];
  for (const source of sources) {
    const blocks = yield* newestBlocks(source, stretches.at(-1)?.[0]?.[0] ?? newest);
    if (blocks.length === 0) return { shared: [], next: -1 };
    stretches.push(blocks);
  }
  const knownDownTo = (blocks: Block[]): number => blocks[BLOCKS_AT_ONCE - 1]?.[0] ?? 0;
  const oldest = Math.max(...stretches.map(knownDownTo));
  const nextOf = (blocks: Block[]): number =>
    blocks.find(([block]) => block < oldest)?.[0] ?? knownDownTo(blocks) - 1;
  return { shared: stretches.reduce(inBoth), next: Math.min(...stretches.map(nextOf)) };
}

function inBoth(blocks: Block[], others: Block[]): Block[] {
  const othersBits = new Map(others);
  return blocks
    .map(([block, bits]): Block => [block, bits & (othersBits.get(block) ?? 0)])
    .filter(([, bits]) => bits);
}

/** They travel as one text, which is much cheaper than a row for each. */
function* newestBlocks([source, ...values]: Condition, newest: number): Operation<Block[]> {
  const row = yield* first<{ blocks: string | null }>(
    `SELECT string_agg('[' || block || ',' || bits || ']', ',') AS blocks FROM (
       SELECT ${source} AND block <= ? ORDER BY block DESC LIMIT ${BLOCKS_AT_ONCE}) AS newest`,
    ...values,
    newest,
  );
  return (JSON.parse(`[${row?.blocks ?? ""}]`) as Block[]).sort(([left], [right]) => right - left);
}

function* createdBetween(ids: number[], since: number, until: number): Operation<number[]> {
  const rows = yield* all<{ id: number }>(
    `SELECT id FROM invocations WHERE id IN (${placeholders(padded(ids))}) AND created_at >= ? AND created_at < ?
     ORDER BY id + 0 DESC`,
    ...padded(ids),
    since,
    until,
  );
  return rows.map(({ id }) => id);
}
