import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { never, startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL, TOKEN } from "../support/project.js";
import { up } from "../support/sekisho.js";

const AGENTS = {
  clerk: {},
  brief: { max_iterations: 2, max_result_bytes: 400, model: "small-model" },
  thrifty: { max_total_tokens: 3000 },
  hasty: { timeout_seconds: 0.5 },
  silent: {},
};
const POLICIES = `${PERMIT_ALL}
@id("overflow") forbid (principal, action == Action::"tool_call::scale", resource)
  when { context.invocation.arguments.amount * 4611686018427387904 > 0 };
@id("silence") forbid (principal == Agent::"silent", action == Action::"respond", resource);`;

const calling = (name, input = { amount: 1 }) => ({ calls: [{ name, input }] });
const DONE = { text: "Done." };

describe.each(["chat", "responses", "anthropic"])("the loop over %s", (format) => {
  const run = runner(format);

  test("gates, runs and answers each call, whatever its id", async () => {
    const calls = ["", "", "x", "x"].map((id, amount) => ({ id, name: "pay", input: { amount } }));
    const { body, requests, results } = await run(
      [{ calls }, { calls: [{ id: "x", name: "pay", input: { amount: 4 } }] }, DONE],
      ({ body }) => ({ body }),
    );
    expect(body.status).toBe("completed");
    expect(results.map((result) => result.results.amount)).toEqual([0, 1, 2, 3, 4]);
    expect(new Set(requests.map(({ headers }) => headers["idempotency-key"])).size).toBe(5);
  });

  test("keeps an argument's digits in the request, the reply and the journal", async () => {
    const { text, body, requests } = await run([
      { calls: [{ name: "pay", arguments: '{"amount":9007199254740993}' }] },
      DONE,
    ]);
    expect(requests[0].body).toContain("9007199254740993");
    expect(text).toContain('"input":{"amount":9007199254740993}');
    expect(readFileSync(body.audit.path, "utf8")).not.toContain("9007199254740992");
  });

  test.each([
    ["truncated", "model_truncated"],
    ["refused", "model_refused"],
  ])("runs no call of a %s reply", async (stop, reason) => {
    const { status, body, requests } = await run([{ ...calling("pay"), stop }]);
    expect([status, body.reason, body.effects, requests.length]).toEqual([422, reason, "none", 0]);
  });
});

describe("the loop", () => {
  const run = runner("chat");

  test.each(["length", "tool_calls"])(
    "runs nothing where arguments are cut off, with finish reason %s",
    async (stop) => {
      const { body, requests } = await run([
        {
          calls: [
            { name: "pay", input: { amount: 1 } },
            { name: "pay", arguments: '{"amount": "1' },
          ],
          stop,
        },
      ]);
      expect([body.reason, requests.length]).toEqual(["model_truncated", 0]);
    },
  );

  test("feeds back an unknown tool and bad arguments, and goes on", async () => {
    const { body, results } = await run([calling("pey"), calling("pay", { amount: "many", note: 1 }), DONE]);
    expect(body.status).toBe("completed");
    expect(results[0]).toMatchObject({ code: "unknown_tool", detail: expect.stringContaining('"pay"') });
    expect(results[1].errors.map(({ field }) => field).sort()).toEqual(["amount", "note"]);
  });

  test("runs a call that cannot succeed once, and ends at its third refused repeat", async () => {
    const { body, requests } = await run(
      () => calling("pay"),
      () => ({ status: 400 }),
    );
    expect(body).toMatchObject({ status: "failed", reason: "tool_loop", effects: "none" });
    expect(body.tool_runs.map(({ outcome }) => outcome)).toEqual(["error", "refused", "refused", "refused"]);
    expect(requests).toHaveLength(1);
  });

  test("repeats a retryable call under the same idempotency key", async () => {
    const limited = { status: 429, headers: { "retry-after": "1" } };
    const { body, requests } = await run([calling("pay"), calling("pay"), DONE], (_request, count) =>
      count === 1 ? limited : {},
    );
    expect(body.tool_runs.map(({ outcome }) => outcome)).toEqual(["error", "success"]);
    expect(requests[1].headers["idempotency-key"]).toBe(requests[0].headers["idempotency-key"]);
  });

  test.each([
    ["a 500", () => ({ status: 500 })],
    ["a lost connection", () => "drop"],
    ["a timeout", never],
  ])("stops as unresolved when a write meets %s", async (_name, answer) => {
    const { status, body, requests, turns } = await run([calling("brisk_pay"), DONE], answer);
    expect([status, body.code, body.effects]).toEqual([409, "unresolved", "unknown"]);
    expect([requests.length, turns]).toEqual([1, 1]);
  });

  test("goes on where a 5xx says that nothing happened, or the tool only reads", async () => {
    const safe = await run([calling("pay"), DONE], () => ({ status: 503, body: { effects: "none" } }));
    const read = await run([calling("look"), DONE], () => "drop");
    expect([safe.body.status, read.body.status]).toEqual(["completed", "completed"]);
    expect([safe.results[0].effects, read.results[0].effects]).toEqual(["none", "none"]);
  });

  test("retries an idempotent tool under one key, and doubts it only if that fails", async () => {
    const mended = await run([calling("upsert"), DONE], (_request, count) => (count === 1 ? "drop" : {}));
    expect(mended.body.tool_runs).toMatchObject([{ outcome: "success" }]);
    expect(new Set(mended.requests.map(({ headers }) => headers["idempotency-key"])).size).toBe(1);
    const refused = await run([calling("upsert"), DONE], (_request, count) =>
      count === 1 ? "drop" : { status: 400 },
    );
    expect([refused.body.code, refused.requests.length]).toEqual(["unresolved", 2]);
  });

  test("follows no redirect, and dials no address that is not listed", async () => {
    const elsewhere = await startService();
    const { results } = await run([calling("look"), calling("unlisted"), DONE], () => ({
      status: 307,
      headers: { location: elsewhere.url },
    }));
    expect(results.map(({ retryable }) => retryable)).toEqual([false, false]);
    expect(results[1].code).toBe("egress_denied");
    expect(elsewhere.requests).toEqual([]);
  });

  test("denies where a policy cannot be evaluated, and the journal says why", async () => {
    const { body, requests } = await run([calling("scale", { amount: 2 }), DONE]);
    const events = readFileSync(body.audit.path, "utf8")
      .trim()
      .split("\n")
      .flatMap((line) => JSON.parse(line).payload.events);
    expect(events.find(({ type }) => type === "decided")).toMatchObject({
      decision: "deny",
      policies: ["overflow"],
      errors: [expect.stringContaining("overflow")],
    });
    expect(requests).toEqual([]);
  });

  test("withholds an answer that a policy forbids", async () => {
    const { text, body } = await run([{ text: "A private answer." }], undefined, { agent: "silent" });
    expect(body.reason).toBe("policy_denied");
    expect(text).not.toContain("private answer");
  });

  test("keeps to an agent's model, iterations and result size", async () => {
    const { body, turns, last } = await run(
      ({ turn }) => calling("pay", { amount: turn }),
      () => ({ body: { text: "é".repeat(1000) } }),
      { agent: "brief" },
    );
    expect([body.reason, body.effects, turns, last.model]).toEqual([
      "max_iterations",
      "applied",
      2,
      "small-model",
    ]);
    expect(last.calls[0].result).toMatch(
      /^[^\uFFFD]{200,400}\n\[cut: truncated to 400 of \d+ bytes\]\n\[For more, .*\]$/,
    );
  });

  test("spends the whole reservation where usage is missing", async () => {
    const spent = await run([{ ...calling("look"), usage: null }, DONE], undefined, { agent: "thrifty" });
    expect([spent.body.reason, spent.turns]).toEqual(["budget_exhausted", 1]);
    const { body } = await run([{ ...DONE, usage: null }], undefined, { agent: "thrifty" });
    expect(body.budget).toEqual({ limit: 3000, used: 0, uncertain: 3000, available: 0 });
  });

  test("ends at the time limit", async () => {
    const { body } = await run(never, undefined, { agent: "hasty" });
    expect(body).toMatchObject({ status: "failed", reason: "timeout", effects: "none" });
  });

  test("retries a provider's passing fault, but not an exhausted quota", async () => {
    const faults = [{ error: { status: 503, headers: { "retry-after-ms": "1" } } }, { drop: true }];
    expect((await run(() => faults.shift() ?? DONE)).body.response).toBe("Done.");
    const down = await run(() => ({ error: { status: 500, headers: { "retry-after-ms": "1" } } }));
    expect([down.body.reason, down.body.fault, down.turns]).toEqual(["provider_error", "upstream", 4]);
    const quota = await run(() => ({
      error: { status: 429, body: { error: { type: "insufficient_quota", message: "None left." } } },
    }));
    expect([quota.body.reason, quota.turns]).toEqual(["provider_error", 1]);
  });

  test("redacts a known secret on entry, from the input and from a tool's result", async () => {
    const { text, body, last } = await run([calling("look"), DONE], () => ({ body: { leaked: TOKEN } }), {
      prompt: `Use ${TOKEN}`,
    });
    expect(last.user).toBe("Use [REDACTED]");
    expect(text + last.body + readFileSync(body.audit.path, "utf8")).not.toContain(TOKEN);
  });
});

/** One server for a suite. Each run brings its own model script and its own answers of the service. */
function runner(format) {
  let server;
  let model;
  let service;
  let current;
  beforeAll(async () => {
    service = await startService((request) => current.answer?.(request, service.requests.length));
    const unlisted = await startService();
    model = await startModel(
      (conversation) =>
        Array.isArray(current.script) ? current.script[conversation.turn] : current.script(conversation),
      { format },
    );
    const tool = (name, options, url = service.url) => httpTool(name, url, { amount: "integer" }, options);
    const names = Object.keys(AGENTS);
    const project = await createProject({
      settings: {
        http: { agent: "clerk", routing_rules: names.map((agent) => ({ path_prefix: `/${agent}`, agent })) },
        agents: AGENTS,
        egress: { allow_private: [new URL(service.url).host] },
      },
      files: {
        ...Object.fromEntries(names.map((name) => [`agents/${name}.symbi`, `agent ${name}(body: JSON) {}`])),
        ...tool("pay"),
        ...tool("scale"),
        ...tool("brisk_pay", { timeout_seconds: 1 }),
        ...tool("look", { effect: "read" }),
        ...tool("upsert", { effect: "idempotent" }),
        ...tool("unlisted", {}, unlisted.url),
        "policies/main.cedar": POLICIES,
      },
    });
    server = await up(project, { env: model.env });
  });
  return async (script, answer, { agent = "clerk", prompt = "Go." } = {}) => {
    current = { script, answer };
    model.requests.length = 0;
    service.requests.length = 0;
    const reply = await server.call({ prompt }, { path: `/${agent}` });
    const last = model.requests.at(-1);
    return {
      ...reply,
      last,
      turns: model.requests.length,
      requests: [...service.requests],
      get results() {
        return last.calls.map(({ result }) => JSON.parse(result));
      },
    };
  };
}
