import { randomUUID } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { send } from "../support/http.js";
import { deliver, detach, FAILING, openShop, publish, reaching, refund } from "../support/operator.js";
import { startService } from "../support/peers.js";
import { createProject, httpTool } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { SENDER_SECRET, signedDelivery } from "../support/senders.js";
import { until } from "../support/until.js";

let shop;
let bank;
const statuses = { bank: 200, receiver: 200 };

beforeAll(async () => {
  bank = await startService(() => ({ status: statuses.bank }));
  const { url } = await startService(() => ({ status: statuses.receiver }));
  shop = await openShop({
    settings: { topics: { alerts: { deliver_to: { url, secret: SENDER_SECRET } } } },
    files: httpTool("payout", bank.url, {}, { human_approval: true }),
  });
});

const api = (path, body) => shop.server.api(`/api/v1/${path}`, { body });
const get = async (path) => (await api(path)).body;
const command = (...args) => sekisho([...args, "--project", shop.project.dir], { env: shop.env });
const keysOf = (items) => items.map(({ invocation_id }) => invocation_id);
const failedRun = async () => (await detach(shop.server, FAILING, "failed")).invocation_id;
const alertOn = async (id) => (await get("inbox")).alerts.find((alert) => alert.id === id);
const cleared = (id) => until(async () => !(await alertOn(id)));

async function everyPage(path) {
  const items = [];
  for (let cursor = ""; cursor !== undefined; ) {
    const { body, headers } = await api(`${path}&cursor=${cursor}`);
    items.push(...body);
    cursor = headers["x-next-cursor"];
  }
  return items;
}

test("every approval can be reached and found, and a waiting call's comes first", async () => {
  const { server } = shop;
  const parked = await Promise.all(
    Array.from({ length: 52 }, (_, at) =>
      server.call(refund(70_000 + at, `Jörg ${at}%`), { detached: true }),
    ),
  );
  const step = { calls: [{ name: "refund", input: { amount: 500, note: "注文の返金" } }] };
  const hooked = (await deliver(server, { type: "Charge.Disputed", step })).body.invocation_id;
  await until(async () => (await get("inbox")).counts.approvals === 53);
  const key = randomUUID();
  const waiting = server.call(refund(999), { key });
  await until(async () => (await get("inbox")).counts.approvals === 54);

  const all = await everyPage("inbox/approvals?limit=20");
  expect(new Set(keysOf(all))).toEqual(new Set([key, hooked, ...parked.map((call) => call.key)]));
  expect(all.map(({ expires_at }) => expires_at)).toEqual(all.map(({ expires_at }) => expires_at).sort());
  expect([all.length, all[0].invocation_id]).toEqual([54, key]);
  expect((await get("inbox")).approvals).toEqual(all.slice(0, 50));
  expect(keysOf(await everyPage("approvals?limit=20")).at(-1)).toBe(key);

  const found = async (q) => keysOf(await get(`inbox/approvals?${new URLSearchParams({ q })}`));
  const last = all.at(-1);
  for (const q of [`"${last.id}",`, last.invocation_id.slice(0, 8), last.run.request_id])
    expect(await found(q)).toEqual([last.invocation_id]);
  expect(await found("JÖRG 70051 refund")).toEqual([parked[51].key]);
  for (const q of ["charge.disputed", "返金 注文"]) expect(await found(q)).toEqual([hooked]);
  expect(await found(last.fingerprint.slice(20, 30))).toEqual([]);
  expect(await everyPage("inbox/approvals?limit=20&q=%25")).toHaveLength(52);
  expect(await get("inbox/approvals?agent=other")).toEqual([]);
  expect((await api(`inbox/approvals?cursor=${last.id}`)).status).toBe(422);
  expect(keysOf((await command("approvals", "list", "--search", "70007", "--json")).json)).toEqual([
    parked[7].key,
  ]);

  await api(`approvals/${all[0].id}/deny`, {});
  expect((await waiting).status).toBe(200);
});

test("an approved call that fails is raised until it is dismissed, and its refused credential until it works", async () => {
  const id = "tool_credential:payout";
  const park = () =>
    detach(shop.server, { prompt: JSON.stringify({ calls: [{ name: "payout", input: {} }] }) }, "parked");
  const approve = async ({ approvals, invocation_id }, status) => {
    statuses.bank = status;
    await api(`approvals/${approvals[0].id}/approve`, {});
    return (await reaching(shop.server, invocation_id, "completed")).invocation_id;
  };
  // The run that is refused began before the one that last got through.
  const early = await park();
  await approve(await park(), 200);
  const refused = await approve(early, 401);
  expect(await until(() => alertOn(id))).toMatchObject({ count: 1, invocation_id: refused });
  expect(await get("inbox")).toMatchObject({
    counts: { approved_then_failed: 1, failed: 0, alerts: 1 },
    approved_then_failed: [
      { invocation_id: refused, tools: [{ tool: "payout", code: "tool_unauthorized" }] },
    ],
  });
  expect((await shop.server.api("/metrics")).text).toContain('sekisho_inbox_items{kind="alerts"} 1');
  expect((await command("inbox")).stdout).toMatch(
    /tool payout is refused.*that failed: 1.*payout: tool_unauthorized/s,
  );

  expect((await command("inbox", "dismiss-alert", id)).code).toBe(0);
  expect([await alertOn(id), (await api(`inbox/alerts/${id}/dismiss`, {})).status]).toEqual([undefined, 404]);
  const again = await approve(await park(), 401);
  expect(await until(() => alertOn(id))).toMatchObject({ count: 1, invocation_id: again });
  await approve(await park(), 200);
  await cleared(id);

  expect((await api(`invocations/${refused}/dismiss`, {})).status).toBe(200);
  expect(keysOf(await get("inbox/runs?list=approved_then_failed&agent=clerk"))).toEqual([again]);
  expect(bank.requests).toHaveLength(4);
});

test("an approved call that a newer policy denies is raised too, and a run in two lists counts once", async () => {
  const { server, project, payments } = await openShop();
  const { invocation_id: key, approvals } = await detach(server, refund(500), "parked");
  const forbid = (action) => `forbid (principal, action == Action::"${action}", resource);`;
  project.deploy({ files: { "policies/freeze.cedar": forbid("tool_call::refund") + forbid("respond") } });
  expect((await server.api("/api/v1/reload", { body: {} })).status).toBe(200);
  await server.api(`/api/v1/approvals/${approvals[0].id}/approve`, { body: {} });
  await reaching(server, key, "failed");
  const inbox = async () => (await server.api("/api/v1/inbox")).body;
  await until(async () => (await inbox()).approved_then_failed.length > 0);
  expect(await inbox()).toMatchObject({ counts: { approved_then_failed: 1, failed: 1 }, total: 1 });
  expect(payments.requests).toEqual([]);
});

test("a provider that refuses its key is raised until it answers", async () => {
  let isValid = false;
  const choices = [{ finish_reason: "stop", message: { role: "assistant", content: "Done." } }];
  const { url } = await startService(() =>
    isValid ? { body: { choices } } : { status: 401, body: { error: { message: "Incorrect API key" } } },
  );
  const providers = { main: { api: "chat", base_url: url, api_key: "a-revoked-key", model: "any" } };
  const server = await up(
    await createProject({ settings: { providers, agents: { clerk: { providers: ["main"] } } } }),
  );
  const alerts = async () => (await server.api("/api/v1/inbox")).body.alerts;
  const { key } = await server.call();
  expect(await until(async () => (await alerts())[0])).toMatchObject({
    id: "provider_credential:main",
    invocation_id: key,
  });
  isValid = true;
  expect((await server.call()).status).toBe(200);
  await until(async () => (await alerts()).length === 0);
});

test("a hook that keeps refusing is raised until it takes a delivery", async () => {
  const id = "hook_refusing:events";
  const secret = `whsec_${Buffer.from("another secret, long enough to sign").toString("base64")}`;
  const forge = () => send(`${shop.server.url}/hooks/events`, signedDelivery("standard", {}, { secret }));
  await forge();
  await forge();
  await until(async () => (await get("deliveries?status=refused")).length === 2);
  expect(await alertOn(id)).toBeUndefined();
  await forge();
  expect((await until(() => alertOn(id))).detail).toContain("at least 3, the latest with invalid_signature");
  await deliver(shop.server, { type: "noise" });
  await cleared(id);
  for (let more = 0; more < 7; more++) await forge();
  await deliver(shop.server, { type: "noise" });
  await until(async () => (await alertOn(id))?.count === 10);
});

test("a stuck outbox is raised until its messages leave", async () => {
  const id = "outbox_stuck:topic:alerts";
  statuses.receiver = 503;
  await shop.server.call(publish("Look at this."));
  expect((await until(() => alertOn(id))).detail).toMatch(/^One waits.*503/);
  expect((await api(`inbox/alerts/${id}/dismiss`, {})).body.code).toBe("wrong_state");
  statuses.receiver = 200;
  await cleared(id);
});

test("runs are retried and dismissed together, and each outcome is the true one", async () => {
  const [plain, contested, unwanted] = [await failedRun(), await failedRun(), await failedRun()];
  const [told, unknown] = [(await shop.server.call(FAILING)).key, randomUUID()];
  expect(keysOf(await everyPage("inbox/runs?limit=2&reason=model_refused"))).toEqual([
    plain,
    contested,
    unwanted,
  ]);
  expect(await get("inbox/runs?reason=timeout")).toEqual([]);
  const together = async (remedy, invocation_ids) => (await api(`inbox/${remedy}`, { invocation_ids })).body;

  const [[one], [other]] = await Promise.all([1, 2].map(() => together("retry", [contested])));
  expect([one.outcome, other.outcome].sort()).toEqual(["already_retried", "retried"]);
  expect(one.retried_as).toBe(other.retried_as);
  const retried = await together("retry", [told, plain, plain.toUpperCase(), unknown]);
  expect(retried).toMatchObject([
    { invocation_id: told, outcome: "refused", code: "wrong_state" },
    { invocation_id: plain, outcome: "retried", code: null },
    { invocation_id: unknown, outcome: "refused", code: "not_found" },
  ]);
  expect(await together("dismiss", [contested, unwanted])).toMatchObject([
    { outcome: "already_retried", retried_as: one.retried_as },
    { outcome: "dismissed" },
  ]);
  expect(await together("dismiss", [unwanted])).toMatchObject([{ outcome: "already_dismissed" }]);
  const { actions, dismissed_at } = await get(`invocations/${contested}`);
  expect([dismissed_at, actions.map(({ outcome }) => outcome).sort()]).toEqual([
    null,
    ["already_decided", "already_decided", "done"],
  ]);
  for (const keys of [[], ["no key"], Array.from({ length: 101 }, () => plain)])
    expect((await together("retry", keys)).code).toBe("validation_failed");

  const retries = [one.retried_as, retried[1].retried_as];
  for (const key of retries) await reaching(shop.server, key, "failed");
  const partly = await command("inbox", "retry", "--id", retries[0], "--id", told, "--json");
  expect([partly.code, partly.json.map(({ outcome }) => outcome)]).toEqual([2, ["retried", "refused"]]);
  await reaching(shop.server, partly.json[0].retried_as, "failed");
  const rest = await command("inbox", "dismiss", "--all", "--reason", "model_refused", "--json");
  expect([rest.code, keysOf(rest.json)]).toEqual([0, [retries[1], partly.json[0].retried_as]]);
  expect((await get("inbox")).failed).toEqual([]);
});
