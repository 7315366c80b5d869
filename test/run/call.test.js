// Journals that a running server of today would not write, or would not be asked to resume in this way.
import { expect, onTestFinished, test } from "vitest";
import { prepare } from "../../src/gate/prepare.ts";
import { performCall } from "../../src/run/call.ts";
import { RunControl } from "../../src/run/control.ts";
import { systemClock } from "../../src/system/clock.ts";
import { toolOf } from "../toolclad/support.js";
import { gatedRun, serve, setUp } from "../tools/support.js";

/** A run whose journal holds call 1.0, to `balance`, with this outcome. */
async function resumed(outcome) {
  const service = await serve((response) => response.end());
  const tool = toolOf(`[http]\nmethod = "POST"\nurl = "${service.url}"`);
  const run = {
    ...gatedRun(["balance", "refund"].map((name) => ({ ...tool, name }))),
    started: { run_id: "run-1" },
    input: {},
    control: new RunControl(systemClock),
    clock: systemClock,
    waits: { forTurn: async () => {} },
    services: setUp({ allowPrivate: [service.host] }),
  };
  run.control.startTimer(100_000, 0);
  onTestFinished(() => run.control.stopTimer());
  const { fingerprint } = prepare(run.agent, { name: "balance", input: {} });
  const about = { call: "1.0", tool: "balance" };
  run.log.record({ type: "decided", ...about, arguments: {}, fingerprint, decision: "allow", policies: [] });
  run.log.record({ type: "intent", ...about, effect: "write", idempotency_key: "key-1" });
  run.log.record({ type: "outcome", ...about, ...outcome });
  return {
    requests: service.requests,
    propose: (id, name) => performCall(run, id, { name, input: {} }, 1000),
  };
}

test("a resumed run gets a recorded result only for the call that was recorded", async () => {
  const { propose, requests } = await resumed({ result: "ok", content: "42" });
  expect(await propose("1.0", "balance")).toMatchObject({ ok: true, content: "42" });
  await expect(propose("1.0", "refund")).rejects.toMatchObject({
    ending: { kind: "failed", reason: "internal" },
  });
  expect(requests).toEqual([]);
});

test.each([
  ["applied", 0],
  ["unknown", 0],
  ["none", 1],
])(
  "a write that the first release called retryable, with effects %s, is sent %i more times",
  async (effects, count) => {
    const problem = { code: "tool_rate_limited", retryable: true, retry_after_seconds: 0, effects };
    const { propose, requests } = await resumed({ result: "error", problem });
    await propose("2.0", "balance");
    expect(requests).toHaveLength(count);
  },
);
