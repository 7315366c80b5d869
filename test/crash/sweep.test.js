import { expect, test, vi } from "vitest";
import { sharedStepOf, sweep } from "../../chaos/sweep.js";
import { seeded } from "../../chaos/trial.js";
import { describeWithPostgres, startPostgres } from "../support/postgres.js";

vi.setConfig({ testTimeout: 180_000 });

/** One kill and one freeze, each at about a fifth of the points. After the outbox's, a message would wait 20 s. */
function slice(seed) {
  const random = seeded(seed);
  return (points) =>
    ["kill", "freeze"].map((fault) => {
      const own = points.filter((each) => sharedStepOf(each) < 0 && !each.point.includes("markDelivered"));
      const taking = ["takeRuns", "takeCancelledRun"].map((name) =>
        points.filter(({ point }) => point.includes(name)),
      );
      return {
        fault,
        points: [
          ...own.filter(() => random() < 1 / 5),
          ...taking.map((lane) => lane[Math.floor(random() * lane.length)]),
        ],
      };
    });
}

async function expectInvariantsToHold(seed, storeUrl) {
  const { counts, violations } = await sweep({ plan: slice(seed), storeUrl, leaseSeconds: 2 });
  expect(violations).toEqual([]);
  for (const name of ["completed", "cancelled", "resumed after a fault", "with a call in doubt"]) {
    expect(counts[name], name).toBeGreaterThan(2);
  }
}

test("a slice of the sweep holds on SQLite", () => expectInvariantsToHold(1));

describeWithPostgres("a slice of the sweep", () => {
  test("holds on PostgreSQL", async () => expectInvariantsToHold(2, (await startPostgres()).url));
});
