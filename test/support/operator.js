// A small shop, whose runs end in each state that an operator meets.
import { randomUUID } from "node:crypto";
import { send } from "./http.js";
import { startModel, startService } from "./peers.js";
import { createProject, httpTool, PERMIT_ALL } from "./project.js";
import { up } from "./sekisho.js";
import { SENDER_SECRET, signedDelivery } from "./senders.js";
import { until } from "./until.js";

export const CLERK = `agent clerk(body: JSON) -> String {
  policy rules { allow: publish("topic://alerts") }
}\n`;
export const ASK_ABOVE_100 = `${PERMIT_ALL}@id("ask_above_100") forbid (principal, action == Action::"tool_call::refund", resource)
  when { context.invocation.arguments.amount > 100 } unless { context.has_human_approval };\n`;

/** The payment service drops the connection on this amount, which leaves the refund in doubt. */
export const LOST_AMOUNT = 13;

export const refund = (amount, note = "none") => ({
  prompt: JSON.stringify({ calls: [{ name: "refund", input: { amount, note } }] }),
});
export const publish = (message) => ({
  prompt: JSON.stringify({ calls: [{ name: "publish", input: { topic: "alerts", message } }] }),
});
export const FAILING = { prompt: JSON.stringify({ text: "No.", stop: "refused" }) };

export const reviewOf = ({ snapshot_hash }) => ({
  snapshot_hash,
  outcome: "no_effects",
  rationale: "The service has no such refund.",
  evidence: [],
  effects_stopped: true,
});

/** The model's first reply is whatever step the prompt spells, or a delivery has as its `step`. */
function obey({ turn, user }) {
  if (turn === 0 && user.includes('\n  "step": {'))
    return JSON.parse(user.slice(user.indexOf("{"), user.indexOf("\n}") + 2)).step;
  return turn === 0 && /^\{"(calls|text)"/.test(user) ? JSON.parse(user.split("\n")[0]) : { text: "Done." };
}

export async function openShop({ settings, files, env: moreEnv } = {}) {
  const payments = await startService(({ body }) => (JSON.parse(body).amount === LOST_AMOUNT ? "drop" : {}));
  const model = await startModel(obey);
  const hook = {
    name: "events",
    path: "/hooks/events",
    provider: "standard",
    secret: SENDER_SECRET,
    agent: "clerk",
    ignore: { json_path: "$.type", equals: "noise" },
    facts: { kind: { json_path: "$.type", type: "string", optional: true } },
  };
  const project = await createProject({
    settings: { hooks: [hook], ...settings },
    files: {
      "agents/clerk.symbi": CLERK,
      "policies/main.cedar": ASK_ABOVE_100,
      ...httpTool(
        "refund",
        payments.url,
        { amount: "integer", note: "literal_text" },
        { evidence: { capture: true } },
      ),
      ...files,
    },
  });
  const env = { ...model.env, ...moreEnv };
  return { project, payments, model, env, server: await up(project, { env }) };
}

export function deliver(server, payload, id = randomUUID()) {
  return send(`${server.url}/hooks/events`, signedDelivery("standard", payload, { id }));
}

/** The run's detail, once it is in `state`. */
export function reaching(server, key, state) {
  return until(async () => {
    const { body } = await server.api(`/api/v1/invocations/${key}`);
    return body.state === state && body;
  });
}

/** Starts a detached run, and gives its detail once it is in `state`. */
export async function detach(server, body, state) {
  return reaching(server, (await server.call(body, { detached: true })).key, state);
}
