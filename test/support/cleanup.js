import { afterAll, afterEach, beforeEach } from "vitest";

const fileSteps = [];
let testSteps;

/** Runs `step`, latest first, after the present test; or after the file, when called in `beforeAll`. */
export function onCleanup(step) {
  (testSteps ?? fileSteps).push(step);
}

async function unwind(steps) {
  for (const step of steps.reverse()) await step();
}

beforeEach(() => {
  testSteps = [];
});
afterEach(() => {
  const steps = testSteps;
  testSteps = undefined;
  return unwind(steps);
});
afterAll(() => unwind(fileSteps));
