import type { PageRequest } from "../store/operations/paging.ts";

const PAGE_SIZE = 200;

/** Reads a list page by page, to its end or until it has more than `enough` rows. */
export async function readPages<Row extends { id: number }>(
  read: (page: PageRequest<number>) => Promise<Row[]>,
  enough = Number.POSITIVE_INFINITY,
): Promise<Row[]> {
  const rows: Row[] = [];
  while (rows.length <= enough) {
    const page = await read({ limit: PAGE_SIZE, cursor: rows.at(-1)?.id });
    rows.push(...page);
    if (page.length < PAGE_SIZE) break;
  }
  return rows;
}
