import type { ScheduleDeclaration } from "../dsl/declarations.ts";
import { entrancesOf } from "../exposure/entrances.ts";
import type { Agent } from "../project/agent.ts";
import { onlyAgentOf } from "../project/load-routing.ts";
import type { Project, Routing } from "../project/project.ts";
import { listed } from "../protocol/exposure-text.ts";
import type { AgentSummary } from "../protocol/operator-status.ts";
import type { EventTest } from "../senders/setting-parts.ts";

type Route = AgentSummary["routes"][number];

export function routesTo(agent: Agent, project: Project): Route[] {
  const { hooks, schedules, disabledSchedules, mcpEndpoints, findAgent } = project;
  return [
    ...directPathsTo(agent, project).map((path) => routeOf("direct", agent.name, `POST ${path}`)),
    ...[...mcpEndpoints]
      .filter(([, { agents }]) => agents.includes(agent) && isOpen(project, agent, "mcp"))
      .map(([path]) => routeOf("mcp", agent.name, `MCP at ${path}`)),
    ...hooks
      .filter((hook) => hook.agent === agent)
      .map(({ settings: { name, path, provider, filter = [], ignore = [] } }) => ({
        ...routeOf("hook", name, `${path} (${provider})`),
        filter: filter.map(describeTest),
        ignore: ignore.map(describeTest),
      })),
    ...[...schedules, ...disabledSchedules]
      .filter((schedule) => findAgent(schedule.agent) === agent)
      .map(scheduleRoute),
  ];
}

function routeOf(kind: Route["kind"], name: string, detail: string): Route {
  return { route: `${kind}:${name}`, kind, detail, enabled: true, filter: [], ignore: [] };
}

function scheduleRoute({ name, cron, at, timezone, enabled }: ScheduleDeclaration): Route {
  return { ...routeOf("schedule", name, at ?? `${cron} (${timezone})`), enabled };
}

/** Whether some caller's credential is good for this route. */
function isOpen(project: Project, agent: Agent, kind: "direct" | "mcp"): boolean {
  return entrancesOf(project, agent).some(({ route }) => route === `${kind}:${agent.name}`);
}

function directPathsTo(agent: Agent, project: Project): string[] {
  if (!isOpen(project, agent, "direct")) return [];
  const { routing, settings } = project;
  const { path } = settings.http;
  const exclusive = Object.entries(settings.callers).flatMap(([name, caller]) =>
    onlyAgentOf(project, caller) === agent ? name : [],
  );
  return [
    ...routing.rules.filter((rule) => rule.agent === agent).map((rule) => conditionOf(rule, path)),
    ...(routing.defaultAgent === agent ? [path] : []),
    ...(routing.defaultAgent ? [] : exclusive).map((name) => `${path} from the caller ${name}`),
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

function describeTest({ json_path, header_equals, equals, contains, exists }: EventTest): string {
  const anyOf = (values: unknown[]): string =>
    listed(
      values.map((value) => JSON.stringify(value)),
      "or",
    );
  if (header_equals) return `the header ${header_equals[0]} is ${anyOf(header_equals[1])}`;
  const parts = [
    exists !== undefined && (exists ? "exists" : "is absent"),
    equals && `is ${anyOf(equals)}`,
    contains && `contains ${anyOf(contains)}`,
  ];
  return `${json_path} ${parts.filter(Boolean).join(" and ")}`;
}
