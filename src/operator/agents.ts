import { pauseOf } from "../admin/pause.ts";
import { describeCredentials } from "../credentials/credential.ts";
import type { Agent } from "../project/agent.ts";
import { bindingsOf } from "../project/bindings.ts";
import { onlyAgentOf } from "../project/load-routing.ts";
import type { Project, Routing } from "../project/project.ts";
import { candidatesOf } from "../project/providers.ts";
import type { AgentSummary } from "../protocol/operator-status.ts";
import type { PauseRow } from "../store/records.ts";
import { secretsOf } from "../toolclad/tool-secrets.ts";

export function describeAgents(project: Project, pauses: readonly PauseRow[]): AgentSummary[] {
  const agents = [...project.agents.values()].sort((left, right) => (left.name < right.name ? -1 : 1));
  const ownedFiles = new Set(agents.flatMap(filesOf));
  return agents.map((agent) => {
    const files = new Set(filesOf(agent));
    const pause = pauses.find((each) => each.agent === agent.name);
    const candidates = candidatesOf(project, agent.settings);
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
      tools: Array.from(agent.tools.values(), (tool) => ({
        name: tool.name,
        description: tool.description,
        backend: tool.backend,
        effect: tool.effect,
        risk_tier: tool.riskTier,
        requires_approval: tool.requiresApproval,
        credentials: describeCredentials(project.settings.credentials, secretsOf(tool, project.mcpServers)),
        bound: Object.fromEntries(bindingsOf(agent.settings, tool)),
      })),
      paused: pause ? pauseOf(pause) : null,
      refusal: project.refusals.get(agent.name) ?? null,
      warnings: project.diagnostics
        .filter(({ file }) => files.has(file) || !ownedFiles.has(file))
        .map(({ file, line, severity, code, message }) => ({ file, line, severity, code, message })),
    };
  });
}

function filesOf({ source, tools }: Agent): string[] {
  return [source.file, ...Array.from(tools.values(), ({ file }) => file)];
}

function routesTo(agent: Agent, project: Project): AgentSummary["routes"] {
  const { routing, credentials, hooks, schedules, settings } = project;
  const { path } = settings.http;
  const paths = [
    ...routing.rules.filter((rule) => rule.agent === agent).map((rule) => conditionOf(rule, path)),
    ...(routing.defaultAgent === agent ? [path] : []),
    ...(routing.defaultAgent ? [] : credentials.callers)
      .filter(({ settings: caller }) => onlyAgentOf(project, caller) === agent)
      .map(({ name }) => `${path} from the caller ${name}`),
  ];
  return [
    ...(credentials.takesCalls ? paths : []).map((detail) => ({
      route: `direct:${agent.name}`,
      kind: "direct" as const,
      detail: `POST ${detail}`,
    })),
    ...hooks
      .filter((hook) => hook.agent === agent)
      .map(({ settings: hook }) => ({
        route: `hook:${hook.name}`,
        kind: "hook" as const,
        detail: `${hook.path} (${hook.provider})`,
      })),
    ...schedules
      .filter(({ runs }) => runs === agent)
      .map(({ name, cron, at, timezone }) => ({
        route: `schedule:${name}`,
        kind: "schedule" as const,
        detail: at ?? `${cron} (${timezone})`,
      })),
  ];
}

function conditionOf(
  { path_prefix, header_equals, json_field_equals }: Routing["rules"][number],
  path: string,
): string {
  if (path_prefix !== undefined) return path_prefix;
  const [name, value] = header_equals ?? json_field_equals ?? [];
  return `${path} where the ${header_equals ? "header" : "field"} ${name} is ${JSON.stringify(value)}`;
}
