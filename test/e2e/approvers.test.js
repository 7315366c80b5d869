import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { send } from "../support/http.js";
import { reaching } from "../support/operator.js";
import { startModel, startService } from "../support/peers.js";
import { createProject, httpTool } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { SENDER_SECRET, signedDelivery } from "../support/senders.js";

const POLICIES = `
permit (principal, action, resource);
// Written for agents. If it bound people too, nobody could ever approve.
forbid (principal, action, resource) when { context has invocation.arguments.amount } unless { context.has_human_approval };
@id("four-eyes")
forbid (principal, action == Action::"approve", resource == Tool::"refund")
unless {
  context.approver has slack && context.approver.slack != context.event.requester &&
  context.approver.roles.contains("finance")
};
@id("bo-up-to-50")
forbid (principal == Operator::"bo", action == Action::"approve", resource == Tool::"refund")
when { context.invocation.arguments.amount > 50 };`;
const person = (name, slack, ...roles) => [name, { token: `token-of-${name}`, slack, roles }];

let project;
let server;
let service;

const post = (who, path, body = {}) =>
  server.api(`/api/v1/${path}`, { body, headers: { authorization: `Bearer token-of-${who}` } });

async function parkRefundFor(requester) {
  const delivery = signedDelivery("standard", { requester }, { id: crypto.randomUUID() });
  const key = (await send(`${server.url}/hooks/ask`, delivery)).body.invocation_id;
  return { key, id: (await reaching(server, key, "parked")).approvals[0].id };
}

beforeAll(async () => {
  service = await startService();
  const model = await startModel([{ calls: [{ name: "refund", input: { amount: 90 } }] }, { text: "Done." }]);
  const facts = { requester: { json_path: "$.requester", type: "string" } };
  project = await createProject({
    settings: {
      hooks: [{ path: "/hooks/ask", provider: "standard", secret: SENDER_SECRET, facts }],
      operators: Object.fromEntries([
        person("ada", "UADA", "approver", "finance"),
        person("bo", "UBOB", "approver", "finance"),
        person("cy", "UCYD", "approver"),
        person("di", "UDIA", "admin", "finance"),
      ]),
    },
    files: { ...httpTool("refund", service.url, { amount: "integer" }), "policies/main.cedar": POLICIES },
  });
  server = await up(project, { env: model.env });
});

test("only someone whom the policy allows can approve, and an export proves who did", async () => {
  const { key, id } = await parkRefundFor("UADA");
  for (const [who, policy] of [
    ["ada", "four-eyes"],
    ["cy", "four-eyes"],
    ["bo", "bo-up-to-50"],
  ]) {
    expect(await post(who, `approvals/${id}/approve`)).toMatchObject({
      status: 403,
      body: { code: "forbidden", detail: expect.stringContaining(policy) },
    });
  }
  expect((await server.api(`/api/v1/approvals/${id}/approve`, { body: {} })).status).toBe(403);
  const shell = await sekisho(["approvals", "approve", id, "--project", project.dir]);
  expect([shell.code, shell.stderr]).toEqual([
    1,
    expect.stringMatching(/forbidden.*four-eyes does not let cli:/),
  ]);
  expect((await server.api("/api/v1/approvals")).body).toMatchObject([{ id, state: "pending" }]);
  expect(service.requests).toEqual([]);

  expect((await post("di", `approvals/${id}/approve`)).body).toMatchObject({
    state: "approved",
    approver: "di",
  });
  const { audit, actions } = await reaching(server, key, "completed");
  expect(service.requests).toHaveLength(1);
  expect(actions.map(({ record, outcome }) => `${record.by.split(":")[0]} ${outcome}`)).toEqual([
    ...["ada", "cy", "bo", "api-token", "cli"].map((who) => `${who} forbidden`),
    "di done",
  ]);

  const file = join(project.dir, "run.jsonl");
  await sekisho(["audit", "export", "--id", key, "--out", file, "--project", project.dir]);
  const verify = async () =>
    (await sekisho(["audit", "verify", file, "--public-key", audit.public_key])).code;
  const text = readFileSync(file, "utf8");
  const exported = JSON.parse(text.trimEnd().split("\n").at(-1));
  expect(exported.journal).toContain('"approver":"di"');
  expect(exported.actions).toMatchObject([{ action: "approve", by: "di", subject: id }]);
  expect(await verify()).toBe(0);
  writeFileSync(file, text.replace('"by":"di"', '"by":"ada"'));
  expect(await verify()).toBe(1);
});

test("any approver may deny, and each other action is recorded under the verified name", async () => {
  const denied = await parkRefundFor("UCYD");
  expect((await post("cy", `approvals/${denied.id}/deny`, { approver: "di" })).body.approver).toBe("cy (di)");
  const { key } = await parkRefundFor("UCYD");
  await post("di", "agents/clerk/pause");
  await post("di", `invocations/${key}/cancel`);
  expect((await reaching(server, key, "failed")).cancelled_by).toBe("di");
  await post("di", `invocations/${key}/retry`);
  expect((await server.api("/api/v1/actions?limit=3")).body).toMatchObject([
    { outcome: "done", record: { action: "retry", by: "di", invocation_id: key } },
    { outcome: "done", record: { action: "cancel", by: "di", invocation_id: key } },
    { outcome: "done", record: { action: "pause", by: "di", subject: "clerk" } },
  ]);
});
