// Which runs have which tags. A row stands for one tag in a block of consecutive ids, with a bit for each run. So a
// tag that every run has is still short to read, and a search may compare such tags from end to end.
import { type Operation, run } from "../sql.ts";
import { lockMeta } from "./meta.ts";
import type { Tag } from "./tags.ts";

/** Part of the stored format. JavaScript's operators work on 32 bits, of which one is a sign. */
const RUNS_PER_BLOCK = 30;
export const ALL_RUNS = 2 ** RUNS_PER_BLOCK - 1;

export const blockOf = (id: number): number => Math.floor(id / RUNS_PER_BLOCK);
const bitOf = (id: number): number => 1 << (id % RUNS_PER_BLOCK);

export type Block = [block: number, bits: number];

/** Newest first. */
export function idsIn([block, bits]: Block): number[] {
  const ids: number[] = [];
  for (let id = (block + 1) * RUNS_PER_BLOCK - 1; id >= block * RUNS_PER_BLOCK; id--)
    if (bits & bitOf(id)) ids.push(id);
  return ids;
}

export interface TaggedRun {
  id: number;
  tags: Tag[];
}

export function* addTags(runs: TaggedRun[]): Operation<void> {
  for (const { place, bits } of yield* lockBlocks(runs)) {
    yield* run(
      `INSERT INTO run_tags VALUES (?, ?, ?, ?)
       ON CONFLICT (kind, name, block) DO UPDATE SET bits = run_tags.bits | excluded.bits`,
      ...place,
      bits,
    );
  }
}

export function* removeTags(runs: TaggedRun[]): Operation<void> {
  const inPlace = "kind = ? AND name = ? AND block = ?";
  for (const { place, bits } of yield* lockBlocks(runs)) {
    yield* run(`UPDATE run_tags SET bits = bits & ? WHERE ${inPlace}`, ALL_RUNS ^ bits, ...place);
    // The name must not outlast its runs: a fact's value can be guessed from it.
    yield* run(`DELETE FROM run_tags WHERE ${inPlace} AND bits = 0`, ...place);
  }
}

type Change = { place: [...Tag, block: number]; bits: number };

/** Runs share rows, so writers take turns, or two could deadlock. No executing run takes this lock. */
function* lockBlocks(runs: TaggedRun[]): Operation<Iterable<Change>> {
  const changes = new Map<string, Change>();
  for (const { id, tags } of runs) {
    for (const tag of tags) {
      const place: Change["place"] = [...tag, blockOf(id)];
      changes.set(place.join(" "), { place, bits: (changes.get(place.join(" "))?.bits ?? 0) | bitOf(id) });
    }
  }
  if (changes.size > 0) yield* lockMeta("tags", "");
  return changes.values();
}

/** Keeps each block's first and last time. Ids alone cannot tell them, since a clock can be set back. */
export function* addTimes(runs: { id: number; created_at: number }[]): Operation<void> {
  const times = new Map<number, number[]>();
  for (const { id, created_at } of runs)
    times.set(blockOf(id), [...(times.get(blockOf(id)) ?? []), created_at]);
  for (const [block, inBlock] of times) {
    yield* run(
      `INSERT INTO run_times VALUES (?, ?, ?) ON CONFLICT (block) DO UPDATE SET
         earliest = CASE WHEN excluded.earliest < run_times.earliest THEN excluded.earliest ELSE run_times.earliest END,
         latest = CASE WHEN excluded.latest > run_times.latest THEN excluded.latest ELSE run_times.latest END`,
      block,
      Math.min(...inBlock),
      Math.max(...inBlock),
    );
  }
}
