import type { Diagnostic } from "../protocol/diagnostic.ts";
import { loadTools } from "../toolclad/load-tools.ts";
import { readMcpConfig } from "../toolclad/mcp-config.ts";
import type { Tool } from "../toolclad/tool.ts";
import { existingProjectFolder, ProjectFiles } from "./files.ts";
import { Findings } from "./findings.ts";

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
