// One project with every kind of agent, for tests of tests.
import { commandTool, httpTool, PERMIT_ALL } from "../support/project.js";

export const POLICY = `${PERMIT_ALL}
@id("cap") forbid (principal, action == Action::"tool_call::refund", resource)
when { context.run.totals.amount > 1000 || context.day.totals.amount > 5000 };
@id("ask") forbid (principal, action == Action::"tool_call::refund", resource)
when { context.invocation.arguments.amount > 100 } unless { context.has_human_approval };
@id("sealed") forbid (principal, action == Action::"tool_call::lookup", resource)
when { context.invocation.arguments.order == "sealed" } unless { context.has_human_approval };
@id("contain") forbid (principal, action == Action::"tool_call::mail", resource)
when { context.labels.containsAll(["untrusted", "private"]) };
@id("finance") forbid (principal, action == Action::"approve", resource)
unless { context.approver.roles.contains("finance") };
`;

const SCRIPT = `agent till(order: JSON) -> JSON {
  with timeout = "10s" {
    let found = lookup(order: order.id)
    refund(amount: found.results.total)
    return { at: now(), note: reason("Thank them"), found: found }
  }
}`;

export function shop(url, secret = (name) => `${name}-secret-for-tests`) {
  const pay = httpTool("pay", `${url}/pay`, { charge: "string" });
  pay["tools/pay.clad.toml"].http.body_template = '{ "charge": "{charge}", "ref": "{_idempotency_key}" }';
  pay["tools/pay.clad.toml"].confirm = {
    tool: "payments",
    found_when: { json_path: "$[*].ref", equals: "{_idempotency_key}" },
  };
  return {
    settings: {
      http: { agent: "clerk", routing_rules: [{ path_prefix: "/till", agent: "till" }] },
      agents: {
        clerk: {
          instructions: "prompts/clerk.md",
          tools: ["lookup", "refund", "mail", "pay", "payments"],
          bind: { "mail.to": { fact: "author" } },
        },
        triage: {
          instructions: "prompts/clerk.md",
          tools: ["list"],
          input_schema: "in.json",
          output_schema: "out.json",
        },
        till: { mode: "script", tools: ["lookup", "refund"] },
        desk: { mode: "gateway", tools: ["lookup", "refund", "mail", "pay"] },
      },
      callers: {
        laptop: { token: secret("laptop"), agents: ["desk"], labels: ["untrusted"] },
        counter: { token: secret("counter"), agents: ["till"] },
      },
      operators: {
        ada: { token: secret("ada"), roles: ["approver", "finance"] },
        bob: { token: secret("bob"), roles: ["approver"] },
      },
      hooks: [
        {
          name: "github",
          path: "/hooks/github",
          provider: "github",
          secret: secret("github"),
          filter: [{ json_path: "$.action", equals: "opened" }],
          facts: { author: { json_path: "$.sender.login", type: "string" } },
          payload_fields: ["$.issue"],
          thread: { key: ["$.issue.number"], history: true },
        },
      ],
    },
    files: {
      "prompts/clerk.md": "Help the customer.",
      "in.json": '{ "type": "object", "required": ["subject"] }',
      "out.json":
        '{ "type": "object", "required": ["level"], "properties": { "level": { "type": "integer" } } }',
      "agents/till.symbi": SCRIPT,
      "policies/shop.cedar": POLICY,
      ...httpTool("lookup", `${url}/lookup`, { order: "string" }, { effect: "read", returns: ["private"] }),
      ...httpTool("refund", `${url}/refund`, { amount: "integer" }),
      ...httpTool("mail", `${url}/mail`, { to: "string" }),
      ...httpTool("payments", `${url}/payments`, {}, { effect: "read" }),
      ...commandTool("list", ["ls"], {}, { effect: "read" }),
      ...pay,
    },
  };
}
