import { expect, test } from "vitest";
import { never, startModel, startService } from "../../support/peers.js";
import { createProject, httpTool, PERMIT_ALL } from "../../support/project.js";
import { sekisho, up } from "../../support/sekisho.js";
import { until } from "../../support/until.js";
import { eventsOf, routesTo, SEVERAL_STARTS } from "./support.js";

const AGENT = `agent clerk(order: JSON) -> JSON {
  policy guard {
    allow: publish("topic://refunds")
    allow: use("llm") if order.trusted
  }
  with timeout = 60s {
    let at = now()
    let paid = refund(order.amount).results
    publish("topic://refunds", { id: paid.id, at: at })
    let refusal = None
    try { refund(amount: 900) } catch (PolicyError e) { refusal = e.code }
    let note = reason("Thank them for " + paid.id)
    return { id: paid.id, at: at, refusal: refusal, note: note, stock: lookup(7).results }
  }
}`;
const POLICY = `${PERMIT_ALL}forbid (principal, action == Action::"tool_call::refund", resource)
when { context.invocation.arguments.amount > 100 || context.caller != "token" };`;

test(
  "a script's calls pass the gate, and a detached one resumes after SIGKILL without repeating any",
  SEVERAL_STARTS,
  async () => {
    const payments = await startService((_, count) => ({ body: { id: `re_${count}` } }));
    const stock = await startService((_, count) => (count === 1 ? never() : { body: { left: 3 } }));
    const subscriber = await startService();
    const model = await startModel([{ text: "Thank you." }]);
    const project = await createProject({
      settings: {
        agents: { clerk: { mode: "script" } },
        topics: { refunds: { deliver_to: { url: subscriber.url, secret: "subscriber-secret" } } },
        store: { lease_seconds: 2 },
      },
      files: {
        "agents/clerk.symbi": AGENT,
        "policies/main.cedar": POLICY,
        ...httpTool("refund", payments.url, { amount: "integer" }),
        ...httpTool("lookup", stock.url, { id: "integer" }, { effect: "read" }),
      },
    });
    const first = await up(project, { env: model.env });
    const { key } = await first.call({ amount: 40, trusted: true }, { detached: true });
    await until(() => stock.requests.length === 1 && subscriber.requests.length === 1);
    await first.kill();

    const server = await up(project, { env: model.env });
    const reply = await server.settled(key);
    const { message } = JSON.parse(subscriber.requests[0].body).data;
    expect(reply.body.response).toEqual({
      id: "re_1",
      at: message.at,
      refusal: "policy_denied",
      note: "Thank you.",
      stock: { left: 3 },
    });
    expect([payments.requests.length, stock.requests.length]).toEqual([1, 2]);
    expect(model.requests.map(({ user }) => user)).toEqual(["Thank them for re_1"]);
    expect(["published", "resumed"].map((type) => eventsOf(reply, type).length)).toEqual([1, 1]);

    const untrusted = await server.call({ amount: 5, trusted: false });
    expect(untrusted.body).toMatchObject({ code: "failed", reason: "policy_denied", effects: "applied" });
    expect(model.requests).toHaveLength(1);
  },
);

test(
  "daily_tokens counts across runs, processes and restarts, for its own agent alone",
  SEVERAL_STARTS,
  async () => {
    const model = await startModel([
      { text: "Done.", usage: { prompt_tokens: 1000, completion_tokens: 450 } },
    ]);
    const project = await createProject({
      settings: { http: routesTo("thrifty", "lavish"), agents: { thrifty: { daily_tokens: 3000 } } },
      files: { "agents/all.symbi": "agent thrifty() {}\nagent lavish() {}\n" },
    });
    const { env } = model;
    const run = () => sekisho(["run", "thrifty", "--input", "{}", "--project", project.dir], { env });
    expect((await run()).code).toBe(0);
    const server = await up(project, { env });
    expect((await server.call()).status).toBe(200);
    // The second call was offered only what the first had left.
    const { max_tokens, max_completion_tokens } = JSON.parse(model.requests[1].body);
    expect(max_tokens ?? max_completion_tokens).toBeLessThan(1550);
    expect((await server.call()).body).toMatchObject({
      code: "failed",
      reason: "budget_exhausted",
      effects: "none",
    });
    expect((await server.call({}, { path: "/webhook/lavish" })).status).toBe(200);
    await server.kill();
    expect(await run()).toMatchObject({ code: 1, json: { reason: "budget_exhausted" } });
    expect(model.requests).toHaveLength(3);
  },
);
