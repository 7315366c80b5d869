// Walks the index of settled runs. No statement here has a join: PostgreSQL cannot tell a common tag from a rare one
// in a prepared statement, and may then choose a plan that takes seconds.
import { allOf, type Condition, first, type Operation } from "../sql.ts";
import type { Tag } from "./tags.ts";

/** How many of a tag's newest runs are read to judge how rare it is. */
const SAMPLED = 500;
/** A tag is common where more than one run in so many has it. */
const COMMON_ONE_IN = 12;
/** A span of time with this many runs is wide, and where it starts and ends is not worth reading. */
const WIDE = 25_000;

type Span = [oldestId: number, newestId: number];

interface Walk {
  since?: number;
  until?: number;
  cursor?: number;
  limit: number;
}

/** The newest runs that have all of `tags`. It follows the rarest, so a rare or absent value costs nothing. */
export function* taggedIds(tags: Tag[], conditions: Condition[], walk: Walk): Operation<number[]> {
  const span = yield* spanOf(walk);
  if (!span) return [];
  if (tags.length < 2) return yield* newestWith(tags[0] ?? ["run", ""], span, conditions, walk.limit);
  const { ranked, areAllCommon } = yield* rarestFirst(tags, span);
  if (areAllCommon) return yield* sharedBy(ranked, span, conditions, walk.limit);
  const [rarest, ...others] = ranked;
  const lookUps = others.map(
    (tag): Condition => [
      "(SELECT 1 FROM run_tags WHERE kind = ? AND name = ? AND invocation = walked.invocation) = 1",
      ...tag,
    ],
  );
  return yield* newestWith(rarest as Tag, span, [...conditions, ...lookUps], walk.limit);
}

/** Compares ever longer stretches of common tags, since reading on costs a fraction of looking each run up. */
function* sharedBy(
  [rarest, ...others]: Tag[],
  span: Span,
  conditions: Condition[],
  limit: number,
): Operation<number[]> {
  const found: number[] = [];
  for (let [size, newest] = [SAMPLED, span[1]]; found.length < limit; size *= 4) {
    const stretch = yield* newestWith(rarest as Tag, [span[0], newest], conditions, size);
    let ids = stretch;
    for (const tag of others) {
      if (ids.length === 0) break;
      const covered: Span = [ids.at(-1) as number, ids[0] as number];
      const tagged = new Set(yield* newestWith(tag, covered, conditions, covered[1] - covered[0] + 1));
      ids = ids.filter((id) => tagged.has(id));
    }
    found.push(...ids.slice(0, limit - found.length));
    if (stretch.length < size) break;
    newest = (stretch.at(-1) as number) - 1;
  }
  return found;
}

/** Newest first. The ids travel as one text, which is much cheaper than a row for each. */
function* newestWith(tag: Tag, span: Span, conditions: Condition[], limit: number): Operation<number[]> {
  const [sql, ...values] = allOf([
    ["kind = ? AND name = ? AND invocation BETWEEN ? AND ?", ...tag, ...span],
    ...conditions,
  ]);
  const row = yield* first<{ ids: string | null }>(
    `SELECT string_agg(CAST(invocation AS TEXT), ',') AS ids FROM (
       SELECT invocation FROM run_tags AS walked WHERE ${sql} ORDER BY invocation DESC LIMIT ?) AS newest`,
    ...values,
    limit,
  );
  return (JSON.parse(`[${row?.ids ?? ""}]`) as number[]).sort((left, right) => right - left);
}

/** The ids between which the page's runs must lie, or nothing where its time has no runs. */
function* spanOf({ since, until, cursor = Number.MAX_SAFE_INTEGER }: Walk): Operation<Span | undefined> {
  if (since === undefined && until === undefined) return [0, cursor - 1];
  const found = yield* first<{ runs: number; oldest: number; newest: number }>(
    `SELECT count(*) AS runs, min(invocation) AS oldest, max(invocation) AS newest FROM (
       SELECT invocation FROM run_tags WHERE kind = 'run' AND created_at >= ? AND created_at < ?
       ORDER BY created_at LIMIT ${WIDE}) AS timely`,
    since ?? 0,
    until ?? Number.MAX_SAFE_INTEGER,
  );
  if (!found?.runs) return undefined;
  return found.runs === WIDE ? [0, cursor - 1] : [found.oldest, Math.min(found.newest, cursor - 1)];
}

function* rarestFirst(tags: Tag[], span: Span): Operation<{ ranked: Tag[]; areAllCommon: boolean }> {
  const shares: { tag: Tag; share: number }[] = [];
  for (const tag of tags) {
    const ids = yield* newestWith(tag, span, [], SAMPLED);
    const reach = (ids[0] ?? 0) - (ids.at(-1) ?? 0) + 1;
    // One that does not fill the sample is rarer than any that does.
    shares.push({ tag, share: ids.length < SAMPLED ? ids.length - SAMPLED : SAMPLED / reach });
  }
  return {
    ranked: shares.sort((one, other) => one.share - other.share).map(({ tag }) => tag),
    areAllCommon: shares.every(({ share }) => share > 1 / COMMON_ONE_IN),
  };
}
