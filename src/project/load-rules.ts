import { loadTools } from "../toolclad/load-tools.ts";
import { Findings } from "./findings.ts";
import { type LoadedAgents, loadAgents, parseAgentFiles } from "./load-agents.ts";
import { loadHooks } from "./load-hooks.ts";
import { loadMcpServers } from "./load-tool-secrets.ts";
import { SecretCollector } from "./secret-collector.ts";
import { beginLoading, refuseErrors, type SiteOptions } from "./site.ts";
import { factsOf, readSources } from "./sources.ts";

/** Loads the agents with their tools and policies, to judge calls and not to make them. It needs no secret. */
export async function loadRules(options: SiteOptions): Promise<LoadedAgents> {
  const noSecrets = new SecretCollector(
    { resolve: async () => ({ ok: false, message: "" }) },
    new Findings(),
  );
  const loading = { ...(await beginLoading(options)), secrets: noSecrets };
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
  refuseErrors(findings.all.filter(({ code }) => code !== "unresolved_secret"));
  return loaded;
}
