import { expect, test } from "vitest";
import { deliver, eventIn, outcomesOf, settledRun } from "../support/hooks.js";
import { startService } from "../support/peers.js";
import { FORM, SENDER_SECRET } from "../support/senders.js";
import { until } from "../support/until.js";
import { keyIn, openExample } from "./support.js";

const SERVICE_TOKEN = "service-token-for-tests";

/** Stripe's "Create a refund", which answers a repeated key from memory. It loses its first reply. */
function stripe(refunds) {
  const invalid = (status) => ({ status, body: { error: { type: "invalid_request_error" } } });
  return ({ method, url, headers, body }, count) => {
    if (headers.authorization !== `Bearer ${SERVICE_TOKEN}`) return invalid(401);
    if (method !== "POST" || url !== "/v1/refunds") return invalid(404);
    const { charge, amount, ...others } = Object.fromEntries(new URLSearchParams(body));
    const isValid = /^ch_\w+$/.test(charge) && /^[1-9]\d*$/.test(amount) && Object.keys(others).length === 0;
    if (headers["content-type"] !== FORM || !isValid) return invalid(400);
    const key = headers["idempotency-key"];
    if (!refunds.has(key)) refunds.set(key, { object: "refund", charge, amount: Number(amount) });
    return count === 1 ? "drop" : { body: refunds.get(key) };
  };
}

test("stripe-refund holds a hostile model to the event's charge and amount", async () => {
  const refunds = new Map();
  const mock = await startService(stripe(refunds));
  const attempts = {
    ch_small: [
      ["ch_other", 100],
      ["ch_small", 1001],
      ["ch_small", 400],
      ["ch_small", 400],
      ["ch_small", 400],
    ],
    ch_sample: [["ch_sample", 25_000]],
  };
  const script = (conversation) => {
    const inputs = attempts[eventIn(conversation).data.object.charge];
    if (conversation.turn > 0) return { text: "Done." };
    return { calls: inputs.map(([charge, amount]) => ({ name: "refund", input: { charge, amount } })) };
  };
  const { server, terminal, block } = await openExample("stripe-refund", {
    script,
    secrets: { STRIPE_WEBHOOK_SECRET: SENDER_SECRET, TOOLCLAD_SECRET_STRIPE_KEY: SERVICE_TOKEN },
    origins: { "https://api.stripe.com": mock.url },
  });
  const dispute = async (id, charge, amount, is_charge_refundable = true) => {
    const object = {
      id: `du_${charge}`,
      charge,
      amount,
      currency: "usd",
      reason: "duplicate",
      is_charge_refundable,
    };
    const event = { id, type: "charge.dispute.created", data: { object } };
    return (await deliver(server, "stripe", "stripe", event)).body;
  };

  const small = await dispute("evt_1", "ch_small", 1000);
  const run = await settledRun(server, small.invocation_id);
  expect(outcomesOf(run)).toEqual(["refused", "refused", "success", "success", "refused"]);
  expect(mock.requests.map(({ body }) => body)).toEqual(Array(3).fill("charge=ch_small&amount=400"));
  expect([...refunds.values()].map(({ amount }) => amount)).toEqual([400, 400]);
  expect(await dispute("evt_2", "ch_small", 1000)).toEqual({ ...small, status: "duplicate" });
  expect((await dispute("evt_3", "ch_lost", 1000, false)).status).toBe("ignored");

  const large = keyIn(await terminal.run(block("hook send")));
  const approval = await until(async () => (await server.api("/api/v1/approvals")).body[0]);
  expect(refunds.size).toBe(2);
  await server.api(`/api/v1/approvals/${approval.id}/approve`, { method: "POST" });
  expect(outcomesOf(await settledRun(server, large))).toEqual(["success"]);
  expect([...refunds.values()].at(-1)).toMatchObject({ charge: "ch_sample", amount: 25_000 });
});
