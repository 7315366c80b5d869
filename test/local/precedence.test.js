import { afterEach, expect, test, vi } from "vitest";
import { Precedence } from "../../src/lifecycle/precedence.ts";

const at = (ms) => vi.spyOn(performance, "now").mockReturnValue(ms);
afterEach(() => vi.restoreAllMocks());

test("a backlog keeps to half of the slots for a while after a caller was turned away", () => {
  const precedence = new Precedence();
  const room = () => precedence.roomForQueue({ capacity: 4, used: 1 }, 1);
  at(1000);
  expect(room()).toBe(3);
  precedence.callerRefused();
  expect(room()).toBe(1);
  at(6000);
  expect(room()).toBe(3);
});

test("the queue waits for a burst to be acknowledged, but not for one that goes on", () => {
  const precedence = new Precedence();
  const roomAfterOverlapAt = (ms, later = 0) => {
    at(ms);
    precedence.deliveriesOverlapped();
    at(ms + later);
    return precedence.roomForQueue({ capacity: 4, used: 0 }, 0);
  };
  expect([roomAfterOverlapAt(0), roomAfterOverlapAt(100, 200), roomAfterOverlapAt(2900)]).toEqual([0, 4, 0]);
  expect([roomAfterOverlapAt(3000), roomAfterOverlapAt(29_000), roomAfterOverlapAt(30_001)]).toEqual([
    4, 4, 0,
  ]);
});
