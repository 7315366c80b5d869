import { type Diagnostic, hasErrors } from "../protocol/diagnostic.ts";
import type { Provider } from "../providers/provider.ts";
import { loadTools } from "../toolclad/load-tools.ts";
import type { Tool } from "../toolclad/tool.ts";
import { type LoadedAgents, loadAgents, parseAgentFiles } from "./load-agents.ts";
import { loadCredentials } from "./load-credentials.ts";
import { loadDestinations, loadHooks } from "./load-hooks.ts";
import { loadMcpEndpoints } from "./load-mcp.ts";
import { checkPrices, checkProviders, loadProviders } from "./load-providers.ts";
import { loadRefusals } from "./load-refusals.ts";
import { loadRoutes } from "./load-routing.ts";
import { checkInstallationFacts, loadToolCredentials } from "./load-tool-credentials.ts";
import { loadMcpServers, loadToolSecrets } from "./load-tool-secrets.ts";
import { loadTracing } from "./load-tracing.ts";
import type { Project } from "./project.ts";
import { beginLoading, type Loading, refuseErrors, type SiteOptions } from "./site.ts";
import { type ExtraSources, factsOf, readSources, warnOfUnreadPolicies } from "./sources.ts";
import { TierProbes } from "./tiers.ts";
import { checkSchedules } from "./timetable.ts";

export interface ProjectOptions extends SiteOptions {
  provider?: Provider;
  /** Sources beside those on disk. */
  extra?: ExtraSources;
  /** The names of the in-process tools that the host program supplies. */
  callbacks?: readonly string[];
}

export interface Examination {
  /** Absent where `diagnostics` has an error. */
  project?: Project;
  agents: string[];
  tools: string[];
  diagnostics: Diagnostic[];
}

export async function loadProject(options: ProjectOptions): Promise<Project> {
  const { project, diagnostics } = await examineProject(options);
  refuseErrors(diagnostics);
  return project as Project;
}

/** Loads everything, and goes on past errors so that it can list them all. */
export async function examineProject(options: ProjectOptions): Promise<Examination> {
  const loading = await beginLoading(options);
  const { site, findings, secrets } = loading;
  for (const problem of site.proxies.problems)
    findings.error({ file: ".env", line: 1 }, "invalid_value", problem);
  const { agentSources, toolSource, policyFiles } = readSources(loading.files, options.extra);
  warnOfUnreadPolicies(loading.files, findings);
  const agentFiles = parseAgentFiles(agentSources, loading);
  const mcpServers = await loadMcpServers(loading);
  const { tools, diagnostics: toolDiagnostics } = loadTools({ ...toolSource, mcpServers });
  findings.add(toolDiagnostics);
  checkCallbacks(tools, options.callbacks ?? [], loading);

  const credentials = await loadCredentials(loading);
  const blocks = agentFiles.flatMap((file) => file.webhooks);
  const hooks = await loadHooks(loading, blocks);
  const destinations = await loadDestinations(loading, hooks);
  const toolSecret = await loadToolSecrets(loading, tools, mcpServers);
  const toolCredentials = await loadToolCredentials(loading);
  checkInstallationFacts(loading, factsOf(hooks));
  const providers = await loadProviders(loading, options.provider);

  // Policies are validated against the facts, which broken settings would hide.
  const checkable = loading.hasSettings ? policyFiles : [];
  const loaded = await loadAgents(loading, {
    agentFiles,
    tools,
    toolSource,
    policyFiles: checkable,
    facts: factsOf(hooks),
  });
  const schedules = agentFiles.flatMap((file) => file.schedules);
  await checkSchedules(schedules, findings);
  const { reachable, boundHooks, ...routes } = loadRoutes(loading, loaded, { hooks, schedules });
  const mcpEndpoints = loadMcpEndpoints(loading, loaded, { hooks: routes.hooks, credentials });
  for (const agent of [...mcpEndpoints.values()].flatMap(({ agents }) => agents)) reachable.add(agent);
  const tiers = new TierProbes(site.settings.sandbox);
  const refusals = await loadRefusals(loading, loaded, reachable, tiers);
  checkWhole(loading, loaded);
  checkProviders(loading, [...loaded.agents.values()], providers);
  await checkPrices(loading, [...loaded.agents.values()], providers);
  const tracing = loadTracing(loading);

  const diagnostics = findings.listed();
  const { agents, toolbox } = loaded;
  const parts = {
    agents,
    toolbox,
    refusals,
    tiers,
    credentials,
    destinations,
    ...providers,
    mcpEndpoints,
    mcpServers,
    toolSecret,
    toolCredentials,
    tracing,
  };
  const project = { ...site, ...routes, ...parts, knownSecrets: secrets.known, diagnostics };
  return {
    project: hasErrors(diagnostics) ? undefined : project,
    agents: [...agents.keys()],
    tools: [...toolbox.tools.keys()],
    diagnostics,
  };
}

function checkCallbacks(tools: readonly Tool[], supplied: readonly string[], { findings }: Loading): void {
  const declared = tools.filter(({ backend }) => backend === "callback");
  for (const { name, file } of declared.filter((tool) => !supplied.includes(tool.name))) {
    const message = `${name} is a callback tool, so its calls fail unless a program passes it to startHttpInput.`;
    findings.warn({ file, line: 1 }, "no_callback", message);
  }
  for (const name of supplied.filter((each) => !declared.some((tool) => tool.name === each))) {
    const message = `No manifest with dispatch = "callback" is named ${name}. Give this function one.`;
    findings.error({ file: "options.tools", line: 1 }, "unknown_tool", message);
  }
}

export function checkWhole({ findings }: Loading, { agents }: LoadedAgents): void {
  if (agents.size === 0 && !hasErrors(findings.all)) {
    const message =
      "The project has no agent. Give one instructions under [agents.NAME], add a .symbi file to agents/, or start a project with sekisho init.";
    findings.error({ file: "agents", line: 1 }, "no_agents", message);
  }
}
