import type { Rules } from "../gate/judge.ts";
import type { Agent } from "../project/agent.ts";
import type { Project } from "../project/project.ts";
import type { Deployments } from "./deployments.ts";
import { definitionName } from "./recover.ts";
import type { StoredLog } from "./stored-log.ts";

/**
 * Gives the rules that a run's next step must pass: those that it is frozen to and, where they differ, today's.
 * The journal names today's sources before any step is judged by them.
 */
export function followRules(
  agent: Agent,
  log: StoredLog,
  deployments: Deployments,
  isResuming: boolean,
): () => readonly Rules[] {
  const own = definitionName(agent.definition);
  let project: Project | undefined;
  let recorded = isResuming ? undefined : own;
  let rules: Rules[] = [];
  const follow = (): readonly Rules[] => {
    if (project === deployments.project) return rules;
    const type = project ? "reloaded" : "resumed";
    ({ project } = deployments);
    const { toolbox } = project;
    const today = project.agents.get(agent.name);
    const sources = {
      agent: today?.definition.agent,
      tools: toolbox.toolBlob.hash,
      policies: toolbox.policyBlob.hash,
    };
    const name = definitionName(sources);
    const frozen = { toolbox: agent.toolbox, agent };
    rules = name === own ? [frozen] : [frozen, { toolbox, agent: today }];
    if (name === recorded) return rules;
    recorded = name;
    for (const blob of today?.blobs ?? [toolbox.toolBlob, toolbox.policyBlob]) log.keep(blob, "shared");
    log.record({ type, current: name === own ? undefined : sources });
    return rules;
  };
  follow();
  return follow;
}
