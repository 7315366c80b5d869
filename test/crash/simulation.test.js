import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { editedBuild } from "../../chaos/build.js";
import { CRASHES_PER_EPISODE } from "../../chaos/simulation/episode.js";
import { PLANTED_BUGS } from "../../chaos/simulation/planted-bugs.js";
import { searchFor, simulate } from "../../chaos/simulation/simulate.js";

vi.setConfig({ testTimeout: 300_000 });

// Any change to the product deals a seed's faults anew, so these are only what every few hundred runs meet.
const COMMON = [
  "completed",
  "resumed after a fault",
  "unresolved, with a call in doubt",
  "approved",
  "cancelled",
  "reloaded while executing",
  "told of their thread's history",
  "counted in a daily total",
  "in a gateway session",
];

test("a slice of the simulation breaks no invariant, and a seed gives the same trace whatever ran before it", async () => {
  const { counts, violations, traces } = await simulate({ crashes: 2 * CRASHES_PER_EPISODE, threads: 1 });
  expect(violations).toEqual([]);
  expect(counts.of("crashes", "with work under way")).toBeGreaterThanOrEqual(2 * CRASHES_PER_EPISODE);
  expect(COMMON.filter((name) => counts.of("runs", name) === 0)).toEqual([]);

  const again = await simulate({ seed: 2, crashes: 1 });
  expect(again.traces.get(2)).toBe(traces.get(2));
  expect(traces.get(1)).not.toBe(traces.get(2));
});

test("the simulation finds a write that is sent again after a crash", async () => {
  expect((await searchFor("resent-write"))?.detail).toMatch(/happened \d+ times/);
});

test("every planted bug still fits the code, and one that does not is refused", () => {
  const dir = mkdtempSync(join(tmpdir(), "sekisho-planted-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const edits = Object.values(PLANTED_BUGS).flatMap((bug) => bug.edits);
  expect(() => editedBuild(dir, [...edits, ["runtime.js", "no such text", ""]])).toThrow(
    "dist/runtime.js no longer contains no such text",
  );
});
