import type { ScheduleDeclaration } from "../dsl/declarations.ts";
import { didYouMean } from "../protocol/suggest.ts";
import type { Agent } from "./agent.ts";
import type { Place } from "./findings.ts";
import type { CallerSettings } from "./identity-settings.ts";
import type { LoadedAgents } from "./load-agents.ts";
import type { DeclaredHook } from "./load-hooks.ts";
import { isGateway, MCP_PATH } from "./load-mcp.ts";
import type { Layout, Project } from "./project.ts";
import type { Loading } from "./site.ts";

const CREDENTIAL_HEADER =
  /authorization|auth$|cookie|(api|auth|access|private)[-_]?key|token|jwt|secret|signature|hmac|password|credential/;

export type Routes = Pick<Project, "findAgent" | "routing" | "hooks" | "schedules" | "disabledSchedules"> & {
  /** Every hook that has an agent, even where its secret is at fault. */
  boundHooks: Layout["hooks"];
  /** The agents that some route leads to. */
  reachable: Set<Agent>;
};

export interface DeclaredRoutes {
  hooks: readonly DeclaredHook[];
  schedules: readonly ScheduleDeclaration[];
}

/** Binds every route to its agent, so that a missing or ambiguous one is refused at load. */
export function loadRoutes(
  loading: Loading,
  { agents, stems }: LoadedAgents,
  declared: DeclaredRoutes,
): Routes {
  const { site, findings, placeOf } = loading;
  const { http } = site.settings;
  const reachable = new Set<Agent>();
  const findAgent = (name: string): Agent | undefined => agents.get(name) ?? stems.get(name);
  const unknown = (name: string, place: Place): void => {
    const advice =
      didYouMean(name, agents.keys()) || " Declare it in agents/, give it instructions, or correct the name.";
    findings.error(place, "unknown_agent", `No agent is named "${name}".${advice}`);
  };
  const reach = (name: string, place: Place): Agent[] => {
    const agent = findAgent(name);
    if (agent) reachable.add(agent);
    else unknown(name, place);
    return agent ? [agent] : [];
  };
  const bind = (name: string, place: Place): Agent[] => {
    const found = reach(name, place);
    if (!found.some(isGateway)) return found;
    const message = `${name} is a gateway agent, which takes only MCP calls at ${MCP_PATH}/${name}. Name another agent.`;
    findings.error(place, "invalid_value", message);
    return [];
  };
  for (const name of Object.keys(site.settings.agents))
    if (!agents.has(name)) unknown(name, placeOf(["agents", name]));

  for (const [caller, settings] of Object.entries(site.settings.callers))
    for (const name of settings.agents) reach(name, placeOf(["callers", caller, "agents"]));

  const callable = [...agents.values()].filter((agent) => !isGateway(agent));
  const defaultName = http.agent ?? (callable.length === 1 ? callable[0]?.name : undefined);
  const [defaultAgent] = defaultName === undefined ? [] : bind(defaultName, placeOf(["http", "agent"]));
  if (defaultName === undefined && callable.length > 1 && (http.auth_header ?? http.jwt_public_key_path)) {
    const message =
      "There are several agents, so a direct call that matches no rule is refused. Set [http] agent.";
    findings.warn(placeOf(["http"]), "no_default_agent", message);
  }
  const rules = http.routing_rules.flatMap((rule, index) =>
    bind(rule.agent, placeOf(["http", "routing_rules", index, "agent"])).map((agent) => ({ ...rule, agent })),
  );
  const boundHooks = declared.hooks.flatMap(({ settings, hook, place }) => {
    const name = settings.agent ?? defaultName;
    if (name === undefined)
      findings.error(place, "missing_key", "This hook could mean any agent. Give it an agent.");
    return (name === undefined ? [] : bind(name, place)).map((agent) => ({ settings, hook, agent }));
  });
  const hooks = boundHooks.flatMap(({ hook, ...bound }) => (hook ? { hook, ...bound } : []));
  const disabledSchedules = declared.schedules.filter(({ enabled }) => !enabled);
  const schedules = enabledSchedules(declared.schedules, loading).flatMap((schedule) =>
    bind(schedule.agent, schedule).map((runs) => ({ ...schedule, runs })),
  );
  const routing = { rules, defaultAgent, forwardHeaders: forwardHeaders(loading) };
  return { findAgent, routing, hooks, boundHooks, schedules, disabledSchedules, reachable };
}

/** Where no rule matches and there is no default, a caller that may call only one agent means that one. */
export function onlyAgentOf({ findAgent }: Layout, caller: CallerSettings | undefined): Agent | undefined {
  const callable = caller?.agents.map(findAgent).filter((agent) => agent && !isGateway(agent));
  return callable?.length === 1 ? callable[0] : undefined;
}

function enabledSchedules(
  schedules: readonly ScheduleDeclaration[],
  { findings }: Loading,
): ScheduleDeclaration[] {
  const names = new Set<string>();
  for (const schedule of schedules) {
    if (names.has(schedule.name)) {
      findings.error(
        schedule,
        "duplicate_schedule",
        `Another schedule is named ${schedule.name}. Rename one.`,
      );
    }
    names.add(schedule.name);
  }
  return schedules.filter(({ enabled }) => enabled);
}

function forwardHeaders({ site, findings, placeOf }: Loading): string[] {
  const names = site.settings.http.forward_headers.map((name) => name.toLowerCase());
  for (const name of names.filter((each) => CREDENTIAL_HEADER.test(each))) {
    const message = `The header ${name} is named like a credential, so it is never forwarded. Remove it.`;
    findings.warn(placeOf(["http", "forward_headers"]), "credential_header", message);
  }
  return names.filter((name) => !CREDENTIAL_HEADER.test(name));
}

/** Each hook, each schedule, each agent's direct calls and each agent's MCP calls are a route. */
export function routeCountOf(project: Project): number {
  const { hooks, schedules, routing, credentials, mcpEndpoints, findAgent } = project;
  const named = [
    routing.defaultAgent,
    ...routing.rules.map(({ agent }) => agent),
    ...credentials.callers.flatMap(({ settings }) => settings.agents.map(findAgent)),
  ];
  const called = new Set(named.filter((agent) => agent && !isGateway(agent)));
  const served = [...mcpEndpoints.values()].flatMap(({ agents, gateway }) => gateway ?? agents);
  return hooks.length + schedules.length + (credentials.takesCalls ? called.size + served.length : 0);
}
