import { describeCredentials } from "../credentials/credential.ts";
import type { Diagnostic } from "../protocol/diagnostic.ts";
import type { CredentialSummary } from "../protocol/operator-status.ts";
import { loadTools } from "../toolclad/load-tools.ts";
import { readMcpConfig } from "../toolclad/mcp-config.ts";
import type { Tool } from "../toolclad/tool.ts";
import { secretsOf } from "../toolclad/tool-secrets.ts";
import { existingProjectFolder, ProjectFiles } from "./files.ts";
import { Findings } from "./findings.ts";
import { readSettings } from "./read-settings.ts";

/** Compiles the manifests alone: no settings, agent or policy is read, and no secret is resolved. */
export function examineTools(dir: string): { tools: Tool[]; errors: Diagnostic[] } {
  const findings = new Findings();
  const files = new ProjectFiles(existingProjectFolder(dir), findings);
  const mcpSource = files.read("mcp-config.toml");
  const mcp = mcpSource && readMcpConfig(mcpSource);
  findings.add(mcp?.diagnostics ?? []);
  const { tools, diagnostics } = loadTools({ ...files.toolSource(), mcpServers: mcp?.servers ?? new Map() });
  findings.add(diagnostics);
  return { tools, errors: findings.all.filter(({ severity }) => severity === "error") };
}

/** The credentials whose tokens a tool's calls carry. Broken settings give none: `sekisho check` reports those. */
export function examineCredentials(dir: string, tool: Tool): CredentialSummary[] {
  const findings = new Findings();
  const files = new ProjectFiles(existingProjectFolder(dir), findings);
  const mcpSource = files.read("mcp-config.toml");
  const servers = mcpSource ? readMcpConfig(mcpSource).servers : new Map();
  const { settings } = readSettings(files, {}, findings);
  return describeCredentials(settings?.credentials ?? {}, secretsOf(tool, servers));
}
