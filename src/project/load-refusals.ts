import { mountProblems } from "../sandbox/probe.ts";
import type { Agent } from "./agent.ts";
import type { LoadedAgents } from "./load-agents.ts";
import type { Loading } from "./site.ts";
import type { TierProbes } from "./tiers.ts";

/** By name, why an agent may not run: a rule of its own that nobody would enforce, or a sandbox that is absent. */
export async function loadRefusals(
  { site, findings, placeOf }: Loading,
  { agents, unenforced }: LoadedAgents,
  reachable: ReadonlySet<Agent>,
  tiers: TierProbes,
): Promise<Map<string, string>> {
  const refusals = new Map<string, string>();
  const hostLimits = new Set<string>();
  for (const [name, agent] of agents) {
    const accepted = agent.settings.accept_unenforced;
    // An agent that no route leads to is refused when it is asked for, and need not stop the others.
    const severity = accepted || !reachable.has(agent) ? "warning" : "error";
    const advice = accepted
      ? "The settings accept this."
      : `The agent is refused until this is removed, or [agents.${name}] says accept_unenforced = true.`;
    for (const { line, message } of unenforced.get(name) ?? []) {
      const { file } = agent.source;
      findings.addFor(name, [{ file, line, severity, code: "unenforced", message: `${message} ${advice}` }]);
      if (!accepted) refusals.set(name, `The agent ${name} has rules that cannot be enforced.`);
    }

    const probe = await tiers.probeFor(agent);
    for (const limit of probe?.unenforced ?? []) hostLimits.add(limit);
    if (probe && !probe.available) {
      const cause = `The agent ${name} can call commands, and this host cannot give its sandbox (${agent.tier}).`;
      const { file, line } = agent.declaration;
      const message = `${cause} Its runs are refused. ${probe.problem}`;
      findings.addFor(name, [{ file, line, severity: "warning", code: "sandbox_unavailable", message }]);
      refusals.set(name, cause);
    }
  }
  for (const limit of hostLimits) findings.warn(placeOf(["sandbox"]), "limit_unenforced", limit);
  for (const problem of mountProblems(site.settings.sandbox, site.dir, site.stateDir)) {
    findings.error(placeOf(["sandbox", "mounts"]), "invalid_value", problem);
  }
  return refusals;
}
