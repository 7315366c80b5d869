import { expect, test } from "vitest";
import { BOT_TOKEN, buttonsOf, CHANNEL, refusal, SlackStandIn, shownIn } from "../slack/stand-in.js";
import { deliver, outcomesOf, settledRun } from "../support/hooks.js";
import { send } from "../support/http.js";
import { CLIENT, startOAuthServer } from "../support/issuers.js";
import { startService } from "../support/peers.js";
import { SENDER_SECRET, signedDelivery } from "../support/senders.js";
import { until } from "../support/until.js";
import { call, keyIn, openExample, sampleOf } from "./support.js";

const MENTION = sampleOf("slack-support", "mention.json");
const SUPPORT_TOKEN = "xoxb-support-token-for-tests";
const APPROVALS_SECRET = "the-second-app-has-its-own-secret";
const REFUNDED = "I refunded $49 on A-1042.";

/** Both Slack apps: the one for approvals, and the bot, which may post only in the team's channel. */
async function startSlack() {
  const approvals = new SlackStandIn();
  const replies = [];
  const { url } = await startService((request) => {
    const { method, url, headers, body } = request;
    if (headers.authorization !== `Bearer ${SUPPORT_TOKEN}`) return approvals.answer(request);
    if (method !== "POST" || url !== "/api/chat.postMessage") return refusal("unknown_method");
    if (!headers["content-type"].startsWith("application/json")) return refusal("invalid_post_type");
    const message = JSON.parse(body);
    if (message.channel !== "C0SUPPORT") return refusal("channel_not_found");
    if (!message.text) return refusal("no_text");
    if (typeof message.thread_ts !== "string") return refusal("invalid_arguments");
    return { body: { ok: true, channel: message.channel, ts: `1700000009.00000${replies.push(message)}` } };
  });
  return { url, approvals, replies };
}

/** It takes only the newest token, honours Idempotency-Key, and loses its first answer to a refund. */
async function startShop(issuer) {
  const refunds = new Map();
  const { url } = await startService(({ method, url, headers, body }) => {
    if (headers.authorization !== `Bearer ${issuer.issued.at(-1)}`)
      return { status: 401, headers: { "www-authenticate": 'Bearer error="invalid_token"' } };
    if (`${method} ${url}` === "GET /orders/A-1042") return { body: { id: "A-1042", total: 4900 } };
    if (`${method} ${url}` !== "POST /orders/A-1042/refunds") return { status: 404 };
    const key = headers["idempotency-key"];
    if (refunds.has(key)) return { body: refunds.get(key) };
    refunds.set(key, JSON.parse(body));
    return "drop";
  });
  return { url, refunds };
}

const REFUNDING = [
  call("get_order", { order: "A-1042" }),
  call("reply", { text: "I am asking a lead." }),
  call("refund", { order: "A-1042", amount: 4900, reason: "damaged" }),
  call("reply", { text: REFUNDED }),
  { text: REFUNDED },
];

/** Asked what it did, the model can tell only what it was shown of the thread. */
function script({ user, turn }) {
  if (!user.includes("What did you do?")) return REFUNDING[turn];
  const text = user.includes(REFUNDED) ? "A refund." : "Nothing.";
  return turn === 0 ? call("reply", { text }) : { text };
}

test("the bot asks another team lead in Slack before it refunds, and remembers its thread", async () => {
  const [slack, issuer] = await Promise.all([startSlack(), startOAuthServer()]);
  const shop = await startShop(issuer);
  const { server, terminal, block, tryAgain } = await openExample("slack-support", {
    script,
    secrets: {
      SLACK_SIGNING_SECRET: SENDER_SECRET,
      TOOLCLAD_SECRET_SLACK_BOT_TOKEN: SUPPORT_TOKEN,
      APPROVALS_SIGNING_SECRET: APPROVALS_SECRET,
      APPROVALS_BOT_TOKEN: BOT_TOKEN,
      SHOP_CLIENT_SECRET: CLIENT.secret,
    },
    origins: { "https://slack.com": slack.url, "https://shop.example.com": shop.url },
    connect({ credentials, approvals, operators }) {
      Object.assign(credentials.shop, { token_url: `${issuer.url}/token`, client_id: CLIENT.client_id });
      Object.assign(approvals.slack, { api_url: `${slack.url}/api`, channel: CHANNEL });
      operators.asker = { ...operators.lead, slack: MENTION.event.user };
    },
  });
  const post = (payload) => deliver(server, "slack", "slack", payload);
  const ask = async (event_id, ts, thread_ts) => {
    const event = { ...MENTION.event, ts, thread_ts, text: "<@U0BOT> What did you do?" };
    return (await post({ ...MENTION, event_id, event })).body.invocation_id;
  };
  expect((await post({ type: "url_verification", challenge: "c4a11" })).text).toContain("c4a11");

  const key = keyIn(await terminal.run(block("hook send")));
  const message = await until(() => slack.approvals.messages[0]);
  expect(JSON.stringify(message.blocks)).toMatch(/A-1042.*4900|4900.*A-1042/s);
  const approveAs = async (user) => {
    const button = buttonsOf(message).find(({ action_id }) => action_id === "approve");
    const { payload, told } = slack.approvals.press(slack.url, message, button, { user });
    const signing = { form: true, secret: APPROVALS_SECRET };
    const click = signedDelivery("slack", { payload: JSON.stringify(payload) }, signing);
    expect((await send(`${server.url}/slack/approvals`, click)).status).toBe(200);
    return told;
  };
  const told = await approveAs(MENTION.event.user);
  expect((await until(() => told[0])).text).toContain("another-team-lead-approves");

  // The thread waits with its refund. Another thread does not, and knows nothing of it.
  const followUp = await ask("Ev0SECOND", "1700000002.000100", MENTION.event.ts);
  await settledRun(server, await ask("Ev0THIRD", "1700000003.000100"));
  expect(shop.refunds.size).toBe(0);

  issuer.issued.push("The token was revoked while the refund waited.");
  await approveAs("U0LEAD");
  expect(outcomesOf(await settledRun(server, key))).toEqual(Array(4).fill("success"));
  await settledRun(server, followUp);
  expect((await post(MENTION)).body).toMatchObject({ status: "duplicate", invocation_id: key });
  for (const each of [key, followUp]) await tryAgain(each);
  expect(slack.approvals.messages).toHaveLength(1);
  expect([...shop.refunds.values()]).toEqual([{ amount: 4900, reason: "damaged" }]);
  expect(slack.replies.map(({ thread_ts, text }) => [thread_ts, text])).toEqual([
    [MENTION.event.ts, "I am asking a lead."],
    ["1700000003.000100", "Nothing."],
    [MENTION.event.ts, REFUNDED],
    [MENTION.event.ts, "A refund."],
  ]);
  await until(() => buttonsOf(message).length === 0);
  expect(shownIn(message)).toMatch(/Approved.*lead/s);
});
