// What every store must do for the charts.
import { expect, test } from "vitest";
import { readCharts } from "../../src/admin/charts.ts";
import { PERIOD_NAMES } from "../../src/protocol/periods.ts";
import { lastStep, newOwner, newRun } from "./samples.js";

export function chartsContract(storesOf) {
  test("each run is counted once, however many nodes count at once", async () => {
    const stores = storesOf();
    const owner = await newOwner(stores[0]);
    for (let at = 0; at < 30; at++) {
      const { invocation } = newRun({ agent: at < 10 ? "a" : "b" });
      await stores[0].claim(invocation, owner, lastStep(0, at % 5 === 0 ? "failed" : "completed"));
    }
    await Promise.all(Array.from({ length: 12 }, (_, at) => stores[at % stores.length].tagRuns(2)));
    for (const period of PERIOD_NAMES) {
      const { total, steps, agents } = await readCharts(stores[1], period);
      expect(total.runs).toEqual({ completed: 24, failed: 6 });
      expect(steps.reduce((sum, { runs }) => sum + (runs.failed ?? 0), 0)).toBe(6);
      expect(agents.map(({ agent, runs }) => [agent, runs.completed])).toEqual([
        ["a", 8],
        ["b", 16],
      ]);
    }
    expect((await readCharts(stores[0], "30d", "a")).total.runs).toEqual({ completed: 8, failed: 2 });
  });
}
