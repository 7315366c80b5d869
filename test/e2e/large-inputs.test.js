import { expect, test } from "vitest";
import { deliver, eventIn, hook, post, settledRun } from "../support/hooks.js";
import { startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL, PLAIN_AGENT, TOKEN } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { signedDelivery } from "../support/senders.js";

const nested = (depth, inner) => `${"[".repeat(depth)}${inner}${"]".repeat(depth)}`;
const zeros = (count) => `${"0,".repeat(count - 1)}0`;

test("large inputs are read like small ones, within their limits, on a 512 MB heap", async () => {
  const asked = [];
  const model = await startModel((request) => {
    asked.push(request);
    return { text: "Done." };
  });
  const service = await startService();
  const facts = { action: { json_path: "$..action", type: "string" } };
  const project = await createProject({
    settings: {
      http: {
        agent: "clerk",
        max_body_bytes: 1_000_000,
        routing_rules: [{ json_field_equals: ["kind.of", "count"], agent: "counter" }],
      },
      agents: { clerk: { input_schema: "input.json" } },
      hooks: [
        hook("plain", "github", { agent: "clerk" }),
        hook("facts", "github", { agent: "clerk", facts }),
        hook("count", "github", { agent: "counter" }),
        hook("guard", "github", { agent: "guard" }),
      ],
    },
    files: {
      "agents/clerk.symbi": PLAIN_AGENT,
      "agents/counter.symbi": "agent counter(body: JSON) -> String { with { return len(body.items); } }",
      "agents/guard.symbi": `agent guard(body: JSON) -> String {
        policy p { deny: note if 9007199254740993 in body.items }
        with { note({}); return 1; }
      }`,
      ...httpTool("note", service.url, {}),
      "input.json": '{"properties":{"size":{"type":"integer"}}}',
      "policies/main.cedar": PERMIT_ALL,
    },
  });
  project.deploy({ settings: { agents: { counter: { mode: "script" }, guard: { mode: "script" } } } });
  const server = await up(project, { env: { ...model.env, NODE_OPTIONS: "--max-old-space-size=512" } });
  const runOf = async (name, body) => {
    const reply = await deliver(server, name, "github", body);
    expect(reply.body).toMatchObject({ status: "accepted" });
    return settledRun(server, reply.body.invocation_id);
  };

  const deep = await runOf("plain", nested(62, zeros(2_600_000)));
  expect(deep.result.reason).toBe("budget_exhausted");
  expect(deep.prompts).toEqual([]);
  const retry = await server.api(`/api/v1/invocations/${deep.invocation_id}/retry`, {
    method: "POST",
    body: {},
  });
  const retried = await settledRun(server, retry.body.invocation_id);
  expect([retried.result.reason, JSON.stringify(retried.input) === JSON.stringify(deep.input)]).toEqual([
    "budget_exhausted",
    true,
  ]);

  const padding = "x".repeat(300_000);
  const ordinary = await runOf(
    "facts",
    `{"a":{"action":"opened"},"id":9007199254740993,"key":"${TOKEN}","pad":"${padding}"}`,
  );
  expect(ordinary.summary).toContain("action=opened");
  expect(ordinary.input.facts).toEqual({ action: "opened" });
  expect(asked.at(-1).user).toContain('\n  "id": 9007199254740993,\n  "key": "[REDACTED]"');

  // Indented, this would be 64 times as long.
  await runOf("plain", nested(62, zeros(20_000)));
  expect(asked.at(-1).user.length).toBeLessThan(41_000);
  expect(eventIn(asked.at(-1)).flat(62)).toHaveLength(20_000);

  // Each of these bytes takes six as JSON.
  const signed = signedDelivery("github", `a=${"\x01".repeat(500_000)}`);
  const headers = { ...signed.headers, "content-type": "application/x-www-form-urlencoded" };
  expect((await post(server, "plain", { ...signed, headers })).body.code).toBe("payload_too_large");

  const lists = (count) => `{"items":[${zeros(count).replaceAll("0", "[]")}]}`;
  expect((await runOf("count", `{"items":[${zeros(2_600_000)}]}`)).result.response).toBe(2_600_000);
  expect((await runOf("count", lists(499_998))).result.response).toBe(499_998);
  expect((await runOf("count", lists(499_999))).result.reason).toBe("script_limit");

  // A rule decides on an input of any size, for the model and for a tool alike.
  const guarded = (last) => runOf("guard", `{"items":[${zeros(600_000)},${last}]}`);
  expect((await guarded("0")).result.tool_runs).toMatchObject([{ tool: "note", outcome: "success" }]);
  expect((await guarded("9007199254740992")).result.status).toBe("completed");
  expect((await guarded("9007199254740993")).result.reason).toBe("policy_denied");
  expect(service.requests).toHaveLength(2);

  const routed = await server.call({ kind: { of: "count" }, items: [padding, padding] });
  expect(routed.body.response).toBe(2);
  const key = crypto.randomUUID();
  const first = await server.call({ prompt: "Go.", system_prompt: "Be brief.", padding }, { key });
  expect([first.status, asked.at(-1).system.endsWith("Be brief.")]).toEqual([200, true]);
  const again = await server.call({ padding, system_prompt: "Be brief.", prompt: "Go." }, { key });
  expect(again.body.audit.run_id).toBe(first.body.audit.run_id);
  expect((await server.call({ size: "big", padding })).body.errors[0].field).toBe("size");
  expect((await server.call({ system_prompt: padding })).body.errors[0].code).toBe("too_long");

  // A body's fingerprint does not depend on whether its spacing makes it large.
  const spaced = crypto.randomUUID();
  const small = await server.call('{"prompt":"Go.","n":1.0}', { key: spaced });
  const large = await server.call(`{"n":1,${" ".repeat(70_000)}"prompt":"Go."}`, { key: spaced });
  expect(large.body.audit.run_id).toBe(small.body.audit.run_id);
  expect(await server.stop()).toBe(0);
});
