import { beforeAll, expect, test } from "vitest";
import { BOT_TOKEN, buttonsOf, CHANNEL, refusal, SlackStandIn, shownIn } from "../slack/stand-in.js";
import { send } from "../support/http.js";
import { ASK_ABOVE_100, deliver, detach, openShop, reaching, refund } from "../support/operator.js";
import { latch, startService } from "../support/peers.js";
import { sekisho, up } from "../support/sekisho.js";
import { SENDER_SECRET, signedDelivery } from "../support/senders.js";
import { until } from "../support/until.js";

const CONSOLE = "https://sekisho.example.com";
const FINANCE_ONLY = `@id("finance-only") forbid (principal, action == Action::"approve", resource)
  unless { context.approver.roles.contains("finance") || context.approver.roles.contains("admin") };`;

const slack = new SlackStandIn();
/** By method, what happens to the next calls before the stand-in has them. A reply takes its place. */
const upcoming = { "/api/auth.test": [], "/api/chat.postMessage": [], "/api/chat.update": [] };
let service;
let notices;
let shop;
let server;

beforeAll(async () => {
  service = await startService(
    async (request) => (await upcoming[request.url]?.shift()?.(request)) ?? slack.answer(request),
  );
  notices = await startService();
  shop = await openShop({
    settings: {
      api: { public_url: `${CONSOLE}/` },
      store: { lease_seconds: 6 },
      approvals: {
        notify: { url: notices.url, secret: SENDER_SECRET },
        slack: {
          channel: CHANNEL,
          bot_token: BOT_TOKEN,
          signing_secret: SENDER_SECRET,
          api_url: `${service.url}/api`,
        },
      },
      operators: {
        ada: { slack: "UADA", roles: ["approver", "finance"] },
        bo: { slack: "UBOB", roles: ["approver"] },
        cy: { slack: "UCYD", roles: ["viewer", "finance"] },
      },
    },
    files: { "policies/main.cedar": ASK_ABOVE_100 + FINANCE_ONLY },
  });
  ({ server } = shop);
});

const messagesOf = (key) => slack.messages.filter((message) => shownIn(message).includes(key));
const namesOf = (message) => buttonsOf(message).map(({ action_id }) => action_id);
const refundsOf = (amount) => shop.payments.requests.filter(({ body }) => JSON.parse(body).amount === amount);
const decide = (id, verb, body = {}) => server.api(`/api/v1/approvals/${id}/${verb}`, { body });
const waiting = async () =>
  (await server.api("/api/v1/outbox")).body.find((each) => each.destination === "slack");

/** The run's one message, once it says `words`. */
async function saying(key, words) {
  await until(() => messagesOf(key).some((message) => shownIn(message).includes(words)));
  expect(messagesOf(key)).toHaveLength(1);
  return messagesOf(key)[0];
}

/** Parks a refund. `message` stays as it was first posted, as in a window that has not caught up. */
async function ask(amount, note) {
  const { invocation_id: key, approvals } = await detach(server, refund(amount, note), "parked");
  return { key, id: approvals[0].id, message: structuredClone(await saying(key, "Approval needed")) };
}

function clickOn(message, name, who, { value, ...signing } = {}) {
  const button = buttonsOf(message).find(({ action_id }) => action_id === name);
  const { payload, told } = slack.press(service.url, message, { ...button, ...(value && { value }) }, who);
  const delivery = signedDelivery("slack", { payload: JSON.stringify(payload) }, { form: true, ...signing });
  return { told, send: () => send(`${server.url}/slack/approvals`, delivery) };
}

async function refusalOf(click) {
  expect((await click.send()).status).toBe(200);
  const told = await until(() => click.told[0]);
  expect(told).toMatchObject({ response_type: "ephemeral", replace_original: false });
  return told.text;
}

test("only a signed click by someone who may approve runs the call, and the others are told why", async () => {
  const { key, id, message } = await ask(101);
  upcoming["/api/auth.test"].push(() => refusal("invalid_auth"));
  for (const [who, why] of [
    [{ user: "UADA" }, "workspace could not be checked"],
    [{ user: "UADA", team: "T0OTHER" }, "Only members of the workspace"],
    [{ user: "UADA", userTeam: "T0OTHER" }, "Only members of the workspace"],
    [{ user: "UNOBODY" }, "No operator has your Slack ID, UNOBODY"],
    [{ user: "UCYD" }, "needs the role approver"],
    [{ user: "UBOB" }, "finance-only does not let bo"],
  ])
    expect(await refusalOf(clickOn(message, "approve", who))).toContain(why);
  const ada = { user: "UADA" };
  for (const value of [id, buttonsOf(message)[1].value])
    expect(await refusalOf(clickOn(message, "approve", ada, { value }))).toContain("did not offer");
  for (const [signing, code] of [
    [{ secret: "another-secret-entirely" }, "invalid_signature"],
    [{ nowMs: Date.now() - 600_000 }, "timestamp_out_of_range"],
  ])
    expect((await clickOn(message, "approve", ada, signing).send()).body.code).toBe(code);
  expect((await server.api("/api/v1/approvals")).body).toMatchObject([{ id, state: "pending" }]);
  expect(refundsOf(101)).toEqual([]);
  // A message that only awaits its approval's end is not a backlog.
  await until(async () => (await waiting()).pending === 0);

  const clicks = [clickOn(message, "approve", ada), clickOn(message, "approve", ada)];
  const replies = await Promise.all([...clicks, ...clicks].map((click) => click.send()));
  expect(replies.map(({ status }) => status)).toEqual([200, 200, 200, 200]);
  const { actions } = await reaching(server, key, "completed");
  expect(actions.filter(({ outcome }) => outcome === "done")).toMatchObject([{ record: { by: "ada" } }]);
  await until(() => clicks.flatMap(({ told }) => told).length === 3);
  for (const { text } of clicks.flatMap(({ told }) => told)) expect(text).toContain("already been approved");
  const ended = await saying(key, "Approved by: ada");
  expect([namesOf(ended), ended.updates, refundsOf(101).length]).toEqual([[], 1, 1]);
});

test("the message and the notice show the exact call, the facts and the link", async () => {
  const note = "<!channel> *pay* &lt; \u202eevil\u00a0p\u0430y";
  const step = JSON.parse(refund(102, note).prompt);
  const key = (await deliver(server, { type: "dispute", step })).body.invocation_id;
  const message = await saying(key, "Approval needed");
  const [, shown] = /Arguments:\n(.*?\n\})/s.exec(shownIn(message));
  expect(JSON.parse(shown)).toEqual({ amount: 102, note });
  expect(shown).toContain(String.raw`<!channel> *pay* \u0026lt; \u202eevil\u00a0p\u0430y`);
  expect(shownIn(message)).toContain('"kind": "dispute"');
  expect(shownIn(message)).toContain(shop.payments.url);
  const run_url = `${CONSOLE}/#/runs/${key}`;
  expect(JSON.stringify(message.blocks)).toContain(`"url":"${run_url}"`);
  expect(JSON.stringify(message.blocks)).not.toContain("mrkdwn");
  expect(message.text).not.toContain("channel");
  const notice = await until(() => notices.requests.find(({ body }) => body.includes(key)));
  expect(JSON.parse(notice.body).data).toMatchObject({ facts: { kind: "dispute" }, run_url });

  await clickOn(message, "deny", { user: "UBOB", typed: "Offer store credit." }).send();
  expect(shownIn(await saying(key, "Denied by: bo"))).toContain("Reason: Offer store credit.");
  await reaching(server, key, "completed");
  expect(JSON.stringify(shop.model.requests)).toMatch(
    /approver's own words.*approver_reason\W+Offer store credit\./,
  );
  expect(refundsOf(102)).toEqual([]);
});

test("a click that races the console decides once", async () => {
  const { key, id, message } = await ask(103);
  const click = clickOn(message, "approve", { user: "UADA" });
  const [, denial] = await Promise.all([click.send(), decide(id, "deny")]);
  await reaching(server, key, "completed");
  const wasDenied = denial.status === 200;
  await saying(key, wasDenied ? "Denied by: api-token" : "Approved by: ada");
  expect(refundsOf(103)).toHaveLength(wasDenied ? 0 : 1);
  if (wasDenied) expect((await until(() => click.told[0])).text).toContain("already been denied");
  else expect(denial.body.code).toBe("already_decided");
});

test("a call that does not fit, or that Slack refuses, has no Approve button", async () => {
  // It is spelling out that makes this one too long.
  const long = await ask(104, `a${"\u200b".repeat(600)}`);
  upcoming["/api/chat.postMessage"].push(() => refusal("msg_blocks_too_long"));
  const refused = await ask(105);
  for (const { message } of [long, refused]) {
    expect(namesOf(message)).toEqual(["deny"]);
    expect(shownIn(message)).toContain("too long to show whole");
  }
  await sekisho(["approvals", "approve", long.id, "--project", shop.project.dir]);
  await saying(long.key, "Approved by: cli:");
  await server.api(`/api/v1/invocations/${refused.key}/cancel`, { body: {} });
  expect(namesOf(await saying(refused.key, "Cancelled"))).toEqual([]);
});

test("an ending before the post, or during it, is shown", async () => {
  upcoming["/api/chat.postMessage"].push(() => refusal("not_in_channel"));
  const early = await detach(server, refund(106), "parked");
  await until(() => server.logs.some(({ error }) => /not_in_channel.*invite the app/.test(error)));
  await decide(early.approvals[0].id, "deny");
  expect(namesOf(await saying(early.invocation_id, "Denied"))).toEqual([]);

  const [arrived, held] = [latch(), latch()];
  upcoming["/api/chat.postMessage"].push(() => {
    arrived.open();
    return held.opened;
  });
  const during = await detach(server, refund(107), "parked");
  await arrived.opened;
  await decide(during.approvals[0].id, "deny");
  const limited = latch();
  let limitedAt;
  upcoming["/api/chat.update"].push(() => {
    limitedAt = performance.now();
    limited.open();
    return { status: 429, headers: { "retry-after": "2" }, ...refusal("ratelimited") };
  });
  held.open();
  await limited.opened;
  // Another message waits too. A slow machine can only lengthen this wait.
  const next = await ask(108);
  expect(performance.now() - limitedAt).toBeGreaterThan(1900);
  expect(await saying(during.invocation_id, "Denied")).toMatchObject({ updates: 1 });

  slack.messages.splice(slack.messages.indexOf(messagesOf(next.key)[0]), 1);
  await decide(next.id, "deny");
  await until(() => server.logs.some(({ msg }) => msg === "a Slack message can no longer be updated"));
  await until(async () => (await waiting()).pending === 0);
});

test("a click is answered while its work is still held up, and an expiry is shown", async () => {
  const { key, message } = await ask(109);
  shop.project.deploy({ settings: { approvals: { wait_seconds: 2 } } });
  await server.api("/api/v1/reload", { body: {} });
  const held = latch();
  upcoming["/api/auth.test"].push(() => held.opened);
  expect((await clickOn(message, "approve", { user: "UADA" }).send()).status).toBe(200);
  expect(refundsOf(109)).toEqual([]);
  held.open();
  await reaching(server, key, "completed");
  expect(refundsOf(109)).toHaveLength(1);

  const expired = await server.call(refund(110));
  expect(namesOf(await saying(expired.key, "Expired"))).toEqual([]);
});

test("another process updates the message of a run that was lost", async () => {
  shop.project.deploy({ settings: { approvals: { wait_seconds: 120 } } });
  await server.api("/api/v1/reload", { body: {} });
  const key = crypto.randomUUID();
  const calling = server.call(refund(111), { key }).catch(() => {});
  const message = structuredClone(await saying(key, "Approval needed"));
  await until(async () => (await waiting()).pending === 0);
  await server.kill();
  await calling;
  server = await up(shop.project, { env: shop.env });
  expect(namesOf(await saying(key, "Cancelled"))).toEqual([]);
  expect(await refusalOf(clickOn(message, "approve", { user: "UADA" }))).toContain("run ended");
  expect(refundsOf(111)).toEqual([]);
});
