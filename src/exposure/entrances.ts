import type { Agent } from "../project/agent.ts";
import { isGateway } from "../project/load-mcp.ts";
import { onlyAgentOf } from "../project/load-routing.ts";
import type { Layout } from "../project/project.ts";
import type { FactsSettings } from "../senders/setting-parts.ts";

/** One way in which a run of an agent can start: a route, and a caller that may use it. */
export interface Entrance {
  route: string;
  /** As `context.caller` names it, or `ANY_JWT`. */
  caller: string;
  labels: readonly string[];
  facts: FactsSettings;
  /** Whether a thread or a session hands one run's labels to another. */
  carriesLabels: boolean;
}

export const ANY_JWT = "jwt:*";

interface KnownCaller {
  caller: string;
  labels: readonly string[];
  /** A direct call that no rule routes can mean only this agent. */
  isExclusive?: boolean;
}

export function entrancesOf(layout: Layout, agent: Agent): Entrance[] {
  const { settings, findAgent, routing, hooks, schedules } = layout;
  const callers = callersOf(layout, agent);
  const isRouted = routing.defaultAgent === agent || routing.rules.some((rule) => rule.agent === agent);
  const direct = callers.filter(({ isExclusive }) => isRouted || (isExclusive && !routing.defaultAgent));
  const through = (origin: string, { caller, labels }: KnownCaller): Entrance => ({
    ...plain(`${origin}:${agent.name}`, caller),
    labels,
    carriesLabels: true,
  });
  const overMcp = callers.map((caller) => through("mcp", caller));
  if (isGateway(agent)) return overMcp;
  return [
    ...direct.map((caller) => through("direct", caller)),
    ...(settings.mcp.agents.some((name) => findAgent(name) === agent) ? overMcp : []),
    ...hooks
      .filter((hook) => hook.agent === agent)
      .map(({ settings: { name, labels, facts, thread } }) => ({
        ...plain(`hook:${name}`),
        labels,
        facts,
        carriesLabels: thread?.history ?? false,
      })),
    ...schedules.filter(({ runs }) => runs === agent).map(({ name }) => plain(`schedule:${name}`)),
    plain(`cli:${agent.name}`, "cli"),
  ];
}

function plain(route: string, caller = route): Entrance {
  return { route, caller, labels: [], facts: {}, carriesLabels: false };
}

/** Whoever has a credential that is good for this agent. */
function callersOf(layout: Layout, agent: Agent): KnownCaller[] {
  const { settings, findAgent } = layout;
  const { auth_header, jwt_public_key_path } = settings.http;
  return [
    ...(auth_header === undefined ? [] : [{ caller: "token", labels: [] }]),
    ...(jwt_public_key_path === undefined ? [] : [{ caller: ANY_JWT, labels: [] }]),
    ...Object.entries(settings.callers)
      .filter(([, { agents }]) => agents.some((name) => findAgent(name) === agent))
      .map(([name, named]) => ({
        caller: `caller:${name}`,
        labels: named.labels,
        isExclusive: onlyAgentOf(layout, named) === agent,
      })),
  ];
}
