import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { deliver, detach, LOST_AMOUNT, openShop, reaching, refund, reviewOf } from "../support/operator.js";
import { startService } from "../support/peers.js";
import { httpTool } from "../support/project.js";
import { sekisho } from "../support/sekisho.js";
import { until } from "../support/until.js";

const NO_777 = `@id("no_777") forbid (principal, action == Action::"tool_call::refund", resource)
  when { context.invocation.arguments.amount == 777 };`;
const keys = {};
let server;
let project;
let approvalId;

beforeAll(async () => {
  const locked = await startService(() => ({ status: 401 }));
  const files = {
    [join("policies", "more.cedar")]: NO_777,
    ...httpTool("notify", locked.url, { to: "integer" }),
  };
  ({ server, project } = await openShop({ files, settings: { http: { max_body_bytes: 100_000 } } }));
  const notify = { prompt: JSON.stringify({ calls: [{ name: "notify", input: { to: 1 } }] }) };
  const bodies = { paid: refund(5), denied: refund(777), lost: refund(LOST_AMOUNT), locked: notify };
  for (const [name, body] of Object.entries(bodies)) keys[name] = (await server.call(body)).key;
  for (const [name, verb] of [["approved", "approve"], ["declined", "deny"], ["parked"]]) {
    const { invocation_id, approvals } = await detach(server, refund(500), "parked");
    keys[name] = invocation_id;
    approvalId = approvals[0].id;
    if (!verb) continue;
    await server.api(`/api/v1/approvals/${approvalId}/${verb}`, { body: {} });
    await reaching(server, invocation_id, "completed");
  }
  keys.hook = (await deliver(server, { type: "Order.Paid", text: "Two\nlines\u202e" })).body.invocation_id;
  await reaching(server, keys.hook, "completed");
});

async function found(query) {
  const { body } = await server.api(`/api/v1/invocations?${query}`);
  return body.map((run) => Object.keys(keys).find((name) => keys[name] === run.invocation_id));
}

test("each filter finds just its runs, live or settled", async () => {
  const expected = {
    "outcome=denied": ["declined", "denied"],
    "outcome=denied_by_policy&tool=refund": ["denied"],
    "outcome=denied&tool=notify": [],
    "outcome=approved": ["approved"],
    "outcome=tool_failed": ["locked"],
    "outcome=credential_refused": ["locked"],
    "outcome=has_effects": ["approved", "lost", "paid"],
    "outcome=in_doubt&state=unresolved": ["lost"],
    "policy=no_777": ["denied"],
    "policy=ask_above_100&state=parked": ["parked"],
    "tool=refund&limit=2": ["parked", "declined"],
    "caller=hook:events&since=1h": ["hook"],
    "until=1h": [],
    "q=order.paid": ["hook"],
    [`q=${keys.paid.slice(0, 8).toUpperCase()}`]: ["paid"],
    [`q=${encodeURIComponent(`"${approvalId}",`)}`]: ["parked"],
    [`q=urn:sekisho:request:req_000000000000${keys.lost.replaceAll("-", "")}`]: ["lost"],
    [`q=${keys.paid}&outcome=denied`]: [],
  };
  for (const [query, names] of Object.entries(expected)) expect(await found(query), query).toEqual(names);
  expect((await server.api("/api/v1/invocations?since=2026-02-30")).body.code).toBe("validation_failed");
});

test("a reconciled run is found under its new state, and the command shows tools", async () => {
  const review = reviewOf(await reaching(server, keys.lost, "unresolved"));
  await server.api(`/api/v1/invocations/${keys.lost}/reconcile`, { body: review });
  await until(async () => (await found("outcome=in_doubt&state=reconciled")).length === 1);
  const { stdout } = await sekisho(["invocation", "list", "--outcome", "approved", "--project", project.dir]);
  expect(stdout).toContain("refund approved and succeeded");
});

test("a run is found by its thread's key, however large its input", async () => {
  for (const [name, text] of Object.entries({ small: "x", large: "x".repeat(70_000) })) {
    const { key, body } = await server.call(
      { ...refund(5), text },
      { headers: { "thread-key": "Ticket-88" } },
    );
    expect(body.status).toBe("completed");
    keys[name] = key;
  }
  expect(await found("q=ticket-88")).toEqual(["large", "small"]);
});

test("a tool name that a model made up is not listed, even where it repeats the call", async () => {
  const madeUp = { name: "ada_lovelace", input: {} };
  const { key, body } = await server.call({ prompt: JSON.stringify({ calls: [madeUp, madeUp] }) });
  expect(body.tool_runs[1].output_preview).toContain("repeated_call");
  const [listed] = (await server.api(`/api/v1/invocations?q=${key}`)).body;
  expect(listed.tools.map(({ tool }) => tool)).toEqual(["(unknown)", "(unknown)"]);
});

test("a summary is one line, and goes with its facts when the run is erased", async () => {
  const listed = async () => (await server.api(`/api/v1/invocations?q=${keys.hook}`)).body[0];
  expect((await listed()).summary).toBe("Order.Paid · kind=Order.Paid · Two lines");
  await sekisho(["invocation", "erase", "--id", keys.hook, "--project", project.dir]);
  expect([(await listed()).summary, await found("q=order.paid")]).toEqual([null, []]);
});
