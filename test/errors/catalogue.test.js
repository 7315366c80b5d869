import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { PAGE_PATH, page } from "../../scripts/errors-page.js";
import { PROBLEM_CODES } from "../../src/problems/catalogue.ts";
import { FAILURE_REASONS } from "../../src/problems/failure-reasons.ts";
import { renderProblem } from "../../src/problems/render.ts";
import { SAMPLE_KEY } from "../../src/problems/samples.ts";
import { newRequestId } from "../../src/protocol/ids.ts";
import { boundedBytes } from "./support.js";

const errors = Array.from({ length: 30_020 }, () => ({ field: "a", code: "b", message: "c", example: 1 }));
const render = (failure, strict = false) =>
  renderProblem({ detail: "Short.", ...failure }, { requestId: newRequestId(SAMPLE_KEY), strict }).body;

test.each(["x", "語", "😀", "\u0001", '"'])(
  "a body stays under 1,000 bytes with a long detail of %j",
  (character) => {
    const longest = { detail: character.repeat(5000), retryAfterSeconds: 86_400 };
    const members = { invocation_id: SAMPLE_KEY, replayed: false };
    const failures = [
      ...PROBLEM_CODES.map((code) => ({ ...longest, code, effects: "unknown", errors, members })),
      ...Object.keys(FAILURE_REASONS).flatMap((reason) =>
        ["none", "unknown"].map((effects) => ({
          ...longest,
          code: "failed",
          effects,
          members: { ...members, reason },
        })),
      ),
    ];
    for (const body of failures.flatMap((failure) => [render(failure), render(failure, true)])) {
      expect(boundedBytes(body), body.reason ?? body.code).toBeLessThan(1000);
      expect(body.detail.isWellFormed()).toBe(true);
    }
  },
);

test("past 20 field errors, the rest are counted", () => {
  expect(render({ code: "validation_failed", errors })).toMatchObject({
    errors: { length: 20 },
    errors_omitted: 30_000,
  });
});

test.each(Object.keys(FAILURE_REASONS))("%s calls a new key safe only where nothing changed", (reason) => {
  const isSafe = (effects) =>
    /new key is then safe/.test(render({ code: "failed", effects, members: { reason } }).next_action);
  expect(["none", "applied", "unknown"].map(isSafe)).toEqual([true, false, false]);
});

test("docs/errors.md is what npm run docs:errors writes", () => {
  expect(readFileSync(PAGE_PATH, "utf8")).toBe(page);
});
