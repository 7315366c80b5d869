import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "./processes.js";

export const TOKEN = "ingress-token-for-the-benchmark";
export const API_TOKEN = "operator-token-for-the-benchmark";
export const HOOK_SECRET = "hook-secret-for-the-benchmark";

/** Every one applies to the tool that the job calls and reads its arguments, so none can be skipped. */
export function policies(count) {
  const scope = '(principal == Agent::"clerk", action == Action::"tool_call::refund", resource)';
  const conditions = [
    (n) => `context.invocation.arguments.amount > ${1000 + n}`,
    (n) => `context.invocation.arguments.order like "frozen-${n}-*"`,
    (n) => `context.run.totals.amount > ${5000 + n} && context.caller != "jwt:finance"`,
  ];
  const forbids = Array.from(
    { length: count - 1 },
    (_, n) => `forbid ${scope} when { ${conditions[n % 3](n)} };`,
  );
  return [`permit ${scope} when { context.invocation.arguments.amount > 0 };`, ...forbids].join("\n");
}

export function writeProject(servicesUrl, { concurrency = 64, policyCount = 10, storeUrl, isGateway } = {}) {
  const dir = scratchFolder();
  const files = {
    "sekisho.toml": `[http]
agent = "clerk"
auth_header = "${TOKEN}"
concurrency = ${concurrency}
[api]
token = "${API_TOKEN}"
[egress]
allow_private = ["${new URL(servicesUrl).host}"]
[[hooks]]
path = "/hooks/github"
provider = "github"
secret = "${HOOK_SECRET}"
${storeUrl ? `[store]\nurl = "${storeUrl}"` : ""}`,
    "agents/clerk.symbi":
      "// Refunds the order that the request names.\nagent clerk(body: JSON) -> String {}\n",
    "tools/refund.clad.toml": `[tool]
name = "refund"
version = "1.0.0"
description = "Refunds an order."
[args]
order = { type = "string", required = true }
amount = { type = "integer", required = true }
[http]
method = "POST"
url = "${servicesUrl}/refund"
headers = { Content-Type = "application/json" }
body_template = '{"order": "{order}", "amount": {amount}}'`,
    "policies/refunds.cedar": policies(policyCount),
  };
  if (isGateway) {
    delete files["agents/clerk.symbi"];
    const withoutRoutes = files["sekisho.toml"]
      .replace('agent = "clerk"\n', "")
      .replace(/\[\[hooks\]\][^[]*/, "");
    files["sekisho.toml"] = `${withoutRoutes}\n[agents.clerk]\nmode = "gateway"`;
  }
  for (const folder of ["agents", "tools", "policies"]) mkdirSync(join(dir, folder));
  for (const [file, text] of Object.entries(files)) writeFileSync(join(dir, file), text);
  return dir;
}
