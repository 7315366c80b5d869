import type { Agent } from "./agent.ts";
import type { Findings } from "./findings.ts";

/** A `[confirm]` that the gate would refuse fails only in a doubt, which is too late to learn of it. */
export function checkConfirming(agent: Agent, findings: Findings): void {
  for (const { name, file, confirm } of agent.tools.values()) {
    if (!confirm || agent.tools.has(confirm.tool)) continue;
    const message = `The agent ${agent.name} may call ${name} but not ${confirm.tool}, so its doubts cannot be confirmed. Give it that tool, and permit it in policy.`;
    findings.warn({ file, line: 1 }, "invalid_confirm", message);
  }
}
