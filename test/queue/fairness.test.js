// The server runs in this process, so that a test can move its clock.
import { afterEach, expect, test, vi } from "vitest";
import { Backoff } from "../../src/run/backoff.ts";
import { serve } from "../errors/support.js";
import { deliver, hook, listed, runsOf } from "../support/hooks.js";
import { latch, startModel } from "../support/peers.js";
import { until } from "../support/until.js";

const times = (count, act) => Promise.all(Array.from({ length: count }, (_, index) => act(index)));

afterEach(() => vi.restoreAllMocks());

test("a hook whose runs hang leaves a slot for other hooks and for callers", async () => {
  const hang = latch();
  const model = await startModel(({ user }) => (user.includes("hang") ? hang.opened : { text: "Done." }));
  const hooks = [hook("slow", "github"), hook("quick", "github")];
  const server = await serve({ env: model.env, settings: { hooks } });
  await times(12, (n) => deliver(server, "slow", "github", { hang: n }));
  await until(() => model.requests.length >= 9);

  await deliver(server, "quick", "github", { n: 1 });
  await until(async () => (await runsOf(server, "quick"))[0].state === "completed");
  expect((await server.call({ prompt: "Now." })).body.response).toBe("Done.");
  expect(model.requests.filter(({ user }) => user.includes("hang"))).toHaveLength(9);
  hang.open({ text: "Done." });
  await until(async () => (await runsOf(server, "slow")).every(({ state }) => state === "completed"));
});

test("a project's only route uses every slot", async () => {
  const hang = latch();
  const model = await startModel(() => hang.opened);
  const server = await serve({ env: model.env });
  await times(12, () => server.call(undefined, { detached: true }));
  await until(() => model.requests.length === 10);
  hang.open({ text: "Done." });
  await until(() => model.requests.length === 12);
});

test("a queue that meets 429 asks the provider once for all of its runs, and then drains", async () => {
  let isLimited = true;
  const model = await startModel(() => (isLimited ? { error: { status: 429 } } : { text: "Done." }));
  const server = await serve({ env: model.env, http: { concurrency: 2 } });
  const startedAt = Date.now();
  const calls = await times(40, () => server.call(undefined, { detached: true }));
  const runs = () => listed(server, "invocations");
  const hasWaited = async ({ key }) =>
    JSON.stringify((await server.api(`/api/v1/invocations/${key}`)).body.journal).includes('"outage"');
  for (const call of calls) await until(() => hasWaited(call));
  // Three that find the outage, one under way beside them, and at most one more each second.
  expect(model.requests.length).toBeLessThanOrEqual(5 + (Date.now() - startedAt) / 1000);
  isLimited = false;
  await until(async () => (await runs()).every(({ state }) => state === "completed"), 90_000);
});

test("the shared backoff doubles, keeps to Retry-After, is not set off by one run, and prefers a run that has not failed", () => {
  const backoff = new Backoff();
  for (let tries = 0; tries < 10; tries++) backoff.failed("poison", 0, 60_000);
  expect(backoff.admit("poison", 0)).toBe(0);
  for (const run of ["second", "third"]) backoff.failed(run, 0, 5000);
  const waits = [0, 5000, 5000, 7000, 7000].map((now) => backoff.admit("fourth", now));
  expect(waits).toEqual([5000, 0, 2000, 0, 4000]);
  expect([backoff.admit("poison", 11_000), backoff.admit("fifth", 11_000)]).toEqual([1000, 0]);
  backoff.answered();
  expect(backoff.admit("poison", 11_000)).toBe(0);
});

test("a clock that is ten minutes ahead for a moment runs three occurrences, and the schedule fires again", async () => {
  const agent = 'agent clerk(body: JSON) -> String { with timeout = "1m" { return body.scheduled_at } }';
  const server = await serve({
    settings: { agents: { clerk: { mode: "script" } } },
    files: { "agents/clerk.symbi": `${agent}\nschedule ticks { cron "* * * * * *" }` },
  });
  const logged = (text) => until(() => server.logs.some(({ msg }) => msg.includes(text)));
  const count = async () => (await listed(server, "invocations")).length;
  const startedAt = Date.now();
  const { now } = Date;
  const ahead = vi.spyOn(Date, "now").mockImplementation(() => now() + 600_000);
  await logged("skipped occurrences");
  await until(async () => (await count()) >= 3);
  ahead.mockRestore();
  await logged("ahead of the clock");
  const afterJump = await count();
  expect(afterJump).toBeLessThanOrEqual(5 + (Date.now() - startedAt) / 1000);
  await until(async () => (await count()) > afterJump);
  expect(await listed(server, "deliveries")).toMatchObject([
    { status: "ignored", reason: expect.stringContaining("the clock jumped ahead") },
  ]);
});
