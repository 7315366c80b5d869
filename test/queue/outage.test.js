// The server runs in this process, so that a test can move its clock and fire its timers.
import { afterEach, expect, test, vi } from "vitest";
import { serve } from "../errors/support.js";
import { reaching } from "../support/operator.js";
import { latch, never, startModel } from "../support/peers.js";
import { until } from "../support/until.js";

const HOUR_MS = 3_600_000;
const DOWN = { error: { status: 503 } };
const stepsOf = ({ journal }) =>
  journal.flatMap(({ events }) => events.map(({ type, cause }) => cause ?? type)).join(" ");

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

/** A detached run whose first attempt failed, and whose second fails `laterMs` after that. */
async function afterOutageOf(laterMs) {
  const startedAt = Date.now();
  vi.setSystemTime(startedAt);
  const second = latch();
  const model = await startModel(() => (model.requests.length === 1 ? DOWN : second.opened));
  const server = await serve({ env: model.env });
  const { key } = await server.call(undefined, { detached: true });
  await until(() => model.requests.length === 2);
  vi.setSystemTime(startedAt + laterMs);
  second.open(DOWN);
  return { server, key };
}

test("a detached run still waits after almost a day of outage", async () => {
  const { server, key } = await afterOutageOf(24 * HOUR_MS - 1);
  expect(stepsOf(await reaching(server, key, "queued"))).toMatch(/outage resumed .*model_failed outage$/);
});

test("after a day it fails, with nothing changed, and waits in the inbox", async () => {
  const { server, key } = await afterOutageOf(24 * HOUR_MS);
  expect((await server.settled(key)).body).toMatchObject({
    code: "failed",
    reason: "provider_error",
    fault: "upstream",
    effects: "none",
  });
  expect((await server.api("/api/v1/inbox")).body.failed).toMatchObject([{ invocation_id: key }]);
});

test.each([300, 1000])(
  "a provider that hangs is an outage, before timeout_seconds = %i can end the run",
  async (timeout_seconds) => {
    const model = await startModel(() => (model.requests.length === 1 ? never() : { text: "Back." }));
    const server = await serve({ env: model.env, settings: { agents: { clerk: { timeout_seconds } } } });
    const timers = vi.spyOn(globalThis, "setTimeout");
    const { key } = await server.call(undefined, { detached: true });
    await until(() => model.requests.length === 1);

    const [[fireFirst, afterMs]] = timers.mock.calls
      .filter(([, ms]) => ms > 120_000)
      .sort(([, left], [, right]) => left - right);
    expect(afterMs).toBe(timeout_seconds * 800);
    fireFirst();
    const run = await reaching(server, key, "completed");
    expect(stepsOf(run)).toMatch(/model_failed outage resumed .*model_replied/);
    expect(run.result.response).toBe("Back.");
  },
);
