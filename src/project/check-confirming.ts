import type { Agent } from "./agent.ts";
import { bindingsOf } from "./bindings.ts";
import type { Findings } from "./findings.ts";

/** A `[confirm]` that the gate would refuse fails only in a doubt, which is too late to learn of it. */
export function checkConfirming(agent: Agent, findings: Findings): void {
  for (const { name, file, confirm } of agent.tools.values()) {
    if (!confirm) continue;
    const reader = agent.tools.get(confirm.tool);
    if (!reader) {
      const message = `The agent ${agent.name} may call ${name} but not ${confirm.tool}, so its doubts cannot be confirmed. Give it that tool, and permit it in policy.`;
      findings.warn({ file, line: 1 }, "invalid_confirm", message);
      continue;
    }
    // The manifests alone cannot show this, since a binding may supply the argument.
    const bound = bindingsOf(agent.settings, reader);
    for (const { name: argument, required } of reader.specs.values()) {
      if (!required || bound.has(argument) || confirm.argumentNames.includes(argument)) continue;
      const message = `confirm.arguments lacks ${argument}, which ${reader.name} requires and the agent ${agent.name} does not bind. Add it there, or to [agents.${agent.name}.bind].`;
      findings.error({ file, line: 1 }, "invalid_confirm", message);
    }
  }
}
