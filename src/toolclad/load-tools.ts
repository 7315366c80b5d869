import type { Diagnostic, SourceText } from "../protocol/diagnostic.ts";
import type { McpServer } from "./mcp-config.ts";
import type { Tool } from "./tool.ts";

export interface ToolSources {
  manifests: readonly SourceText[];
  /** `toolclad.toml` */
  types?: SourceText;
  /** `scope/scope.toml` */
  scope?: SourceText;
  /** Where given, a manifest must name one of these. Otherwise an MCP tool is taken to be sandboxed. */
  mcpServers?: ReadonlyMap<string, McpServer>;
}

export function loadTools(_sources: ToolSources): { tools: Tool[]; diagnostics: Diagnostic[] } {
  throw new Error("loadTools is not built yet.");
}
