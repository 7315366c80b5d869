import { expect, test, vi } from "vitest";
import { sweep } from "../../chaos/sweep.js";

vi.setConfig({ testTimeout: 180_000 });

async function brokenBy(mutant, fault, kind, pattern) {
  const plan = (points) => [{ fault, points: points.filter((each) => pattern.test(each.point)) }];
  const { violations } = await sweep({ mutant, kinds: [kind], plan, leaseSeconds: 2 });
  return violations.map(({ invariant, detail }) => `${invariant}: ${detail.split(": ").at(-1)}`);
}

test("without the intent record, the sweep finds a write that happened twice", async () => {
  expect(await brokenBy("no-intent", "kill", "detached", /^in charge, after/)).toEqual([
    "twice: charge happened 2 times",
    "intent: charge happened with no intent of its own",
  ]);
});

test("without the fencing check, the sweep finds an intent added to a run that had ended", async () => {
  expect(await brokenBy("no-fence", "freeze", "waiting", /^before.*intent:charge/)).toEqual([
    "state: its effects changed after it had ended",
    "state: its journal changed after it had ended",
  ]);
});
