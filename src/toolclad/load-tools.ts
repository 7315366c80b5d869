import { z } from "zod";
import type { Diagnostic, SourceText } from "../protocol/diagnostic.ts";
import { readToml } from "../system/toml.ts";
import { compileTool, type ToolSetting } from "./compile-tool.ts";
import { checkConfirmingTool } from "./confirm-plan.ts";
import { readCustomTypes } from "./custom-types.ts";
import { Findings } from "./findings.ts";
import { manifestSchema } from "./manifest.ts";
import type { McpServer } from "./mcp-config.ts";
import { readScope } from "./scope.ts";
import type { Tool } from "./tool.ts";

interface ToolSources {
  manifests: readonly SourceText[];
  /** `toolclad.toml` */
  types?: SourceText;
  /** `scope/scope.toml` */
  scope?: SourceText;
  /** Where given, a manifest must name one of these. Otherwise an MCP tool is taken to be sandboxed. */
  mcpServers?: ReadonlyMap<string, McpServer>;
  /** Set for the manifests that a run was frozen to. */
  isStored?: boolean;
}

/** Compiles manifests, and reads no file. A manifest with an error gives no tool. */
export function loadTools(sources: ToolSources): { tools: Tool[]; diagnostics: Diagnostic[] } {
  const types = sources.types && readCustomTypes(sources.types);
  const scope = sources.scope && readScope(sources.scope);
  const diagnostics = [...(types?.diagnostics ?? []), ...(scope?.diagnostics ?? [])];
  const setting: ToolSetting = {
    types: types?.types ?? new Map(),
    scope: scope?.scope,
    mcpServers: sources.mcpServers,
    isStored: sources.isStored,
  };
  const tools = new Map<string, Tool>();
  const confirmed: { tool: Tool; findings: Findings }[] = [];
  for (const source of sources.manifests) {
    const file = readToml(source, manifestSchema);
    if (!file.value) {
      diagnostics.push(...(unsupportedKind(source) ?? file.diagnostics));
      continue;
    }
    const findings = new Findings(source.file, file);
    const other = tools.get(file.value.tool.name);
    if (other) findings.error(["tool", "name"], "duplicate_tool", `is taken by ${other.file}. Rename one.`);
    const tool = compileTool(source, file.value, setting, findings);
    if (tool) tools.set(tool.name, tool);
    if (tool?.confirm)
      confirmed.push({ tool, findings: new Findings(source.file, { ...file, diagnostics: [] }) });
    diagnostics.push(...findings.diagnostics.sort((left, right) => left.line - right.line));
  }
  for (const { tool, findings } of confirmed) {
    if (tool.confirm) checkConfirmingTool(tool.confirm, tools, findings);
    if (findings.failed) tools.delete(tool.name);
    diagnostics.push(...findings.diagnostics);
  }
  return { tools: [...tools.values()], diagnostics };
}

const kindSchema = z.looseObject({ tool: z.looseObject({}).optional() });

/** One clear refusal for a kind of tool that we do not run, in place of a list of its unknown keys. */
function unsupportedKind(source: SourceText): Diagnostic[] | undefined {
  const file = readToml(source, kindSchema);
  const mode = file.value?.tool?.mode;
  const kind = ["session", "browser", "source"].find((name) => mode === name || file.value?.[name]);
  if (!kind) return undefined;
  const findings = new Findings(source.file, file);
  const rule = `makes this a ${kind} tool, which Sekisho does not run. Use a command, HTTP, MCP or callback tool.`;
  findings.error(mode === kind ? ["tool", "mode"] : [kind], "unsupported", rule);
  return findings.diagnostics;
}
