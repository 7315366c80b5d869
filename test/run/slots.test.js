import { expect, test } from "vitest";
import { Executions } from "../../src/lifecycle/executions.ts";
import { RunControl } from "../../src/run/control.ts";
import { systemClock } from "../../src/system/clock.ts";

test("a run that is cancelled while it waits for a slot goes on to its end without one", async () => {
  const executions = new Executions(1);
  const enter = (control = new RunControl(systemClock)) => executions.enterTaken({ control });
  const first = await enter();
  const control = new RunControl(systemClock);
  const [cancelled, next] = [enter(control), enter()];
  control.cancel({ cause: "operator", by: "api-token" });
  (await cancelled).leave();
  expect(executions.slots.used).toBe(1);
  first.leave();
  (await next).leave();
  expect(executions.slots.used).toBe(0);
});
