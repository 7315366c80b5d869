import { pauseOf } from "../admin/pause.ts";
import { describeCredentials } from "../credentials/credential.ts";
import { exposureOfAgent } from "../exposure/exposure.ts";
import { TOPIC_PREFIX } from "../gate/prepare.ts";
import type { Agent } from "../project/agent.ts";
import { bindingsOf } from "../project/bindings.ts";
import { isGateway } from "../project/load-mcp.ts";
import type { Project } from "../project/project.ts";
import { candidatesOf } from "../project/providers.ts";
import type { ApprovalNeed } from "../protocol/exposure.ts";
import type { AgentSummary } from "../protocol/operator-status.ts";
import type { PauseRow } from "../store/records.ts";
import { secretsOf } from "../toolclad/tool-secrets.ts";
import { routesTo } from "./agent-routes.ts";

export function describeAgents(project: Project, pauses: readonly PauseRow[]): AgentSummary[] {
  const agents = [...project.agents.values()].sort((left, right) => (left.name < right.name ? -1 : 1));
  const ownedFiles = new Set(agents.flatMap(filesOf));
  return agents.map((agent) => {
    const files = new Set(filesOf(agent));
    const pause = pauses.find((each) => each.agent === agent.name);
    const candidates = isGateway(agent) ? [] : candidatesOf(project, agent.settings);
    const needs = approvalNeedsOf(agent, project);
    const offered = [...agent.tools.values()];
    return {
      id: agent.id,
      name: agent.name,
      file: agent.source.file,
      mode: agent.settings.mode,
      model: candidates[0]?.model ?? null,
      providers: candidates.map(({ provider }) => provider.name),
      daily_usd: agent.settings.daily_usd,
      sandbox: agent.tier,
      routes: routesTo(agent, project),
      tools: offered
        .filter(({ name }) => needs.has(name))
        .map((tool) => ({
          name: tool.name,
          description: tool.description,
          backend: tool.backend,
          effect: tool.effect,
          risk_tier: tool.riskTier,
          requires_approval: needs.get(tool.name) === "always",
          approval: needs.get(tool.name) as ApprovalNeed,
          credentials: describeCredentials(project.settings.credentials, secretsOf(tool, project.mcpServers)),
          bound: Object.fromEntries(bindingsOf(agent.settings, tool)),
        })),
      refused_tools: offered.map(({ name }) => name).filter((name) => !needs.has(name)),
      topics: agent.inline.topics.flatMap((name) => {
        const approval = needs.get(TOPIC_PREFIX + name);
        return approval ? { name, approval } : [];
      }),
      paused: pause ? pauseOf(pause) : null,
      refusal: project.refusals.get(agent.name) ?? null,
      warnings: project.diagnostics
        .filter(({ file, agent: about }) =>
          about ? about === agent.name : files.has(file) || !ownedFiles.has(file),
        )
        .map(({ file, line, severity, code, message }) => ({ file, line, severity, code, message })),
    };
  });
}

/** Over all routes, by the name of each tool and topic that the gate can allow. */
function approvalNeedsOf(agent: Agent, project: Project): Map<string, ApprovalNeed> {
  const needs = new Map<string, ApprovalNeed>();
  for (const { name, approval } of exposureOfAgent(project, agent).routes.flatMap(({ calls }) => calls))
    needs.set(name, (needs.get(name) ?? approval) === approval ? approval : "sometimes");
  return needs;
}

function filesOf({ source, tools }: Agent): string[] {
  return [source.file, ...Array.from(tools.values(), ({ file }) => file)];
}
