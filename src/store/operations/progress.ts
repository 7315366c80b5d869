import type { InvocationRow } from "../records.ts";
import { all, inChunks, type Operation, placeholders } from "../sql.ts";
import { readJournal } from "./runs.ts";

export interface RunNews {
  id: number;
  /** The journal's lines that the asker has not seen. */
  lines: string;
  isSettled: boolean;
}

/** `seen` has, by a run's id, how many of its lines are known. Gives only the runs that have more, or have settled. */
export function* readNews(seen: ReadonlyMap<number, number>): Operation<RunNews[]> {
  const rows = yield* inChunks([...seen.keys()], (ids) =>
    all<InvocationRow>(
      `SELECT id, line_count, settled_at FROM invocations WHERE id IN (${placeholders(ids)})`,
      ...ids,
    ),
  );
  const news: RunNews[] = [];
  for (const { id, line_count, settled_at } of rows) {
    const known = seen.get(id) as number;
    if (line_count > known || settled_at !== null)
      news.push({ id, lines: yield* readJournal(id, known), isSettled: settled_at !== null });
  }
  return news;
}
