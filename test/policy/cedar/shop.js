import { compileCedar } from "../../../src/policy/cedar/compile.ts";
import { invocationOf } from "../../../src/policy/cedar/request.ts";

/** `args` maps a name to its kind, with `?` after one that may be absent. */
export function tool(name, args, rest = {}) {
  return {
    name,
    version: "1.0.0",
    description: name,
    file: `tools/${name}.clad.toml`,
    digest: "d".repeat(64),
    backend: "http",
    effect: "write",
    riskTier: "low",
    returns: [],
    outbound: false,
    requiresApproval: false,
    arguments: Object.entries(args).map(([name, kind]) => ({
      name,
      kind: kind.replace("?", ""),
      always: !kind.endsWith("?"),
    })),
    parameters: { type: "object" },
    ...rest,
  };
}

const cedar = { resource: "Net::Host", action: "execute_tool" };
export const refund = tool("refund", {
  charge: "string",
  amount: "integer",
  note: "string?",
  ref: "integer?",
});
export const scan = tool("scan", { target: "string", port: "integer" }, { cedar, backend: "command" });
export const dig = tool("dig", { domain: "string", port: "string" }, { cedar, riskTier: "medium" });

export function compile(text, rest = {}) {
  return compileCedar({
    files: [{ file: "policies/p.cedar", text }],
    tools: [refund, scan, dig],
    agents: ["billing", "support"],
    topics: ["alerts", "audit"],
    facts: [
      { name: "charge", type: "string", optional: false },
      { name: "amount", type: "integer", optional: false },
      { name: "vip", type: "boolean", optional: true },
    ],
    ...rest,
  });
}

const common = { has_human_approval: false, caller: "cli", event: {} };

export function call(tool, args, context = {}, agent = "billing") {
  const resolved =
    tool.backend === "command"
      ? { argv: ["nmap", "-v"] }
      : { http_method: "POST", http_url: "https://shop.test/" };
  const invocation = invocationOf(tool, { arguments: args, resolved }, "f1", "s1");
  return {
    agent,
    action: { kind: "tool", tool },
    context: { ...common, run: { calls: 1, totals: {} }, invocation, ...context },
  };
}

export function builtIn(action, context = {}, agent = "billing") {
  return { agent, action, context: { ...common, ...context } };
}
