import { loadTools } from "../toolclad/load-tools.ts";
import { Findings } from "./findings.ts";
import { checkWhole } from "./load.ts";
import { type LoadedAgents, loadAgents, parseAgentFiles } from "./load-agents.ts";
import { loadHooks } from "./load-hooks.ts";
import { type DeclaredRoutes, loadRoutes } from "./load-routing.ts";
import { loadMcpServers } from "./load-tool-secrets.ts";
import type { Layout } from "./project.ts";
import { SecretCollector } from "./secret-collector.ts";
import { beginLoading, type Loading, refuseErrors, type SiteOptions } from "./site.ts";
import { factsOf, readSources } from "./sources.ts";

/** Loads the agents with their tools and policies, to judge calls and not to make them. It needs no secret. */
export function loadRules(options: SiteOptions): Promise<LoadedAgents> {
  return loadWithoutSecrets(options, (_, loaded) => loaded);
}

export type RehearsedLayout = Layout & Pick<LoadedAgents, "unenforced">;

/** The same, with the routes that lead to each agent. */
export function loadLayout(options: SiteOptions): Promise<RehearsedLayout> {
  return loadWithoutSecrets(options, (loading, loaded, declared) => {
    checkWhole(loading, loaded);
    const { boundHooks, ...routes } = loadRoutes(loading, loaded, declared);
    const { agents, unenforced } = loaded;
    return { ...routes, hooks: boundHooks, agents, unenforced, settings: loading.site.settings };
  });
}

async function loadWithoutSecrets<Loaded>(
  options: SiteOptions,
  finish: (loading: Loading, loaded: LoadedAgents, declared: DeclaredRoutes) => Loaded,
): Promise<Loaded> {
  const noSecrets = new SecretCollector(
    { resolve: async () => ({ ok: false, message: "" }) },
    new Findings(),
  );
  const loading = { ...(await beginLoading({ ...options, withoutStore: true })), secrets: noSecrets };
  const { files, findings } = loading;
  const { agentSources, toolSource, policyFiles } = readSources(files);
  const agentFiles = parseAgentFiles(agentSources, loading);
  const { tools, diagnostics } = loadTools({ ...toolSource, mcpServers: await loadMcpServers(loading) });
  findings.add(diagnostics);
  const hooks = await loadHooks(
    loading,
    agentFiles.flatMap((file) => file.webhooks),
  );
  const facts = factsOf(hooks);
  const loaded = await loadAgents(loading, { agentFiles, tools, toolSource, policyFiles, facts });
  const finished = finish(loading, loaded, {
    hooks,
    schedules: agentFiles.flatMap((file) => file.schedules),
  });
  refuseErrors(findings.all.filter(({ code }) => code !== "unresolved_secret"));
  return finished;
}
