import { expect, test, vi } from "vitest";
import { Slots } from "../../src/invocation/slots.ts";

test("a backlog keeps to half of the slots for a while after a caller was turned away", async () => {
  const clock = vi.spyOn(performance, "now").mockReturnValue(1000);
  const slots = new Slots(4);
  expect(slots.roomForQueue(0)).toBe(4);
  for (let run = 0; run < 4; run++) await slots.take();
  expect(slots.tryTake()).toBe(false);
  for (let run = 0; run < 3; run++) slots.release();
  expect(slots.roomForQueue(1)).toBe(1);
  clock.mockReturnValue(6001);
  expect(slots.roomForQueue(1)).toBe(3);
  clock.mockRestore();
});
