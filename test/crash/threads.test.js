import { expect, test } from "vitest";
import { busyThreads } from "../../chaos/threads.js";
import { describeWithPostgres, startPostgres } from "../support/postgres.js";

describeWithPostgres("threads on three nodes that are killed at random", () => {
  test("keep their order, their history and their writes", { timeout: 400_000 }, async () => {
    const { url } = await startPostgres();
    const { counts, violations } = await busyThreads({ threads: 10, messages: 6, seed: 1, storeUrl: url });
    expect(violations).toEqual([]);
    for (const name of ["kills", "completed"]) expect(counts[name], name).toBeGreaterThan(0);
  });
});
