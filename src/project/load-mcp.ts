import { isUnder } from "../protocol/paths.ts";
import { didYouMean } from "../protocol/suggest.ts";
import type { Agent } from "./agent.ts";
import type { LoadedAgents } from "./load-agents.ts";
import type { McpEndpoint, Project } from "./project.ts";
import type { Loading } from "./site.ts";

export const MCP_PATH = "/mcp";

const NOT_FOR_GATEWAYS = [
  "instructions",
  "input_schema",
  "output_schema",
  "model",
  "providers",
  "context_tokens",
  "daily_tokens",
  "daily_usd",
  "max_history_bytes",
] as const;

export const isGateway = ({ settings }: Agent): boolean => settings.mode === "gateway";

/** What is served through MCP, by path. It is empty where a project uses none of that. */
export function loadMcpEndpoints(
  loading: Loading,
  { agents, stems }: LoadedAgents,
  { hooks, credentials }: Pick<Project, "hooks" | "credentials">,
): Map<string, McpEndpoint> {
  const { site, findings, placeOf } = loading;
  const { mcp, http, approvals } = site.settings;
  const endpoints = new Map<string, McpEndpoint>();
  const listed = mcp.agents.flatMap((name) => {
    const agent = agents.get(name) ?? stems.get(name);
    if (agent && !isGateway(agent)) return [agent];
    const message = agent
      ? `${name} is a gateway agent, whose tools are served at ${MCP_PATH}/${name}. Remove it from this list.`
      : `No agent is named "${name}".${didYouMean(name, agents.keys()) || " Declare it, or correct the name."}`;
    findings.error(placeOf(["mcp", "agents"]), agent ? "invalid_value" : "unknown_agent", message);
    return [];
  });
  if (listed.length > 0) endpoints.set(MCP_PATH, { agents: [...new Set(listed)] });
  for (const gateway of [...agents.values()].filter(isGateway)) {
    checkGateway(gateway, loading);
    endpoints.set(`${MCP_PATH}/${gateway.name}`, { agents: [gateway], gateway });
  }

  const callPaths = [http.path, ...http.routing_rules.flatMap((rule) => rule.path_prefix ?? [])];
  const otherPaths = [...hooks.map(({ settings }) => settings.path), approvals.slack?.path];
  const taken =
    callPaths.find((path) => isUnder(path, MCP_PATH)) ??
    otherPaths.find((path) => path && endpoints.has(path));
  const [served] = endpoints.values();
  if (!served) return endpoints;
  const place = placeOf(served.gateway ? ["agents", served.gateway.name] : ["mcp"]);
  if (taken) {
    const message = `MCP is served under ${MCP_PATH}, and another route has the path ${taken}. Give that route another.`;
    findings.error(place, "invalid_value", message);
  }
  if (!credentials.takesCalls) {
    const message =
      "No credential opens the ingress, so no MCP client can call. Add a caller, or set [http] auth_header.";
    findings.warn(place, "missing_key", message);
  }
  return endpoints;
}

function checkGateway({ name, settings }: Agent, { findings, placeOf }: Loading): void {
  for (const key of NOT_FOR_GATEWAYS.filter((each) => settings[each] !== undefined)) {
    const message = `${name} is a gateway agent, which has no model and no input of its own. Remove ${key}.`;
    findings.error(placeOf(["agents", name, key]), "invalid_value", message);
  }
}
