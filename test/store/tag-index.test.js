// The store's contract has too few runs to need a second stretch of the index, so this gives it ids far apart.
import fc from "fast-check";
import { expect, test } from "vitest";
import { addTags, addTimes, removeTags } from "../../src/store/operations/tag-index.ts";
import { taggedIds } from "../../src/store/operations/tagged-runs.ts";
import { all, run } from "../../src/store/sql.ts";
import { Database } from "../../src/store/sqlite/database.ts";
import { onCleanup } from "../support/cleanup.js";

const LAST_ID = 100_000;
const RULES = {
  all: () => true,
  even: (id) => id % 2 === 0,
  odd: (id) => id % 2 === 1,
  old: (id) => id < 40_000,
  new: (id) => id > 39_000,
  thin: (id) => id % 101 === 0,
  rare: (id) => id % 30_001 === 1,
  absent: () => false,
};
/** The clock is set back for a while, by a third of the whole time. */
const timeOf = (id) => (id > 90_000 && id < 90_100 ? id - 33_000 : id);
const tagOf = (name) => ["policy", name];

async function openDatabase() {
  const database = await Database.open(":memory:", "serving");
  onCleanup(() => database.close());
  return database;
}

test("a walk finds what reading each run would, however common, rare or far apart its tags are", async () => {
  const database = await openDatabase();
  const runs = Array.from({ length: Math.floor(LAST_ID / 7) }, (_, at) => 7 * at + 1).map((id) => ({
    id,
    created_at: timeOf(id),
    tags: Object.keys(RULES)
      .filter((name) => RULES[name](id))
      .map(tagOf),
  }));
  database.drive(run("DROP TABLE invocations"));
  database.drive(run("CREATE TABLE invocations (id INTEGER PRIMARY KEY, created_at)"));
  for (const { id, created_at } of runs)
    database.drive(run("INSERT INTO invocations VALUES (?, ?)", id, created_at));
  // In two passes, as runs that wait are tagged long after their neighbours.
  for (const half of [0, 1]) {
    const some = runs.filter(({ id }) => id % 2 === half);
    database.drive(addTags(some));
    database.drive(addTimes(some));
  }

  const maybeId = fc.option(fc.integer({ min: 0, max: LAST_ID + 1 }), { nil: undefined, freq: 2 });
  const walks = fc.record({
    since: maybeId,
    until: maybeId,
    cursor: maybeId,
    limit: fc.constantFrom(1, 50, LAST_ID),
  });
  const property = fc.property(
    fc.shuffledSubarray(Object.keys(RULES), { maxLength: 3 }),
    walks,
    (names, walk) => {
      fc.pre(names.length > 0 || (walk.since ?? walk.until) !== undefined);
      const { since = 0, until = Infinity, cursor = Infinity, limit } = walk;
      const expected = runs
        .filter(({ id, created_at }) => id < cursor && created_at >= since && created_at < until)
        .map(({ id }) => id)
        .filter((id) => names.every((name) => RULES[name](id)));
      expect(database.drive(taggedIds(names.map(tagOf), walk))).toEqual(expected.reverse().slice(0, limit));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a tag that is taken from one run stays on its neighbours, and its name goes with the last", async () => {
  const database = await openDatabase();
  const tags = [["fact", "customer"]];
  const tagged = (...ids) => ids.map((id) => ({ id, tags }));
  database.drive(addTags(tagged(29, 30, 31, 59)));

  database.drive(removeTags(tagged(30, 32)));
  expect(database.drive(taggedIds(tags, { limit: 10 }))).toEqual([59, 31, 29]);
  database.drive(removeTags(tagged(29, 31, 59)));
  expect(database.drive(all("SELECT * FROM run_tags"))).toEqual([]);
});
