import type { Fact } from "../policy/cedar/shape.ts";
import type { SourceText } from "../protocol/diagnostic.ts";
import type { ToolSource } from "./agent.ts";
import type { ProjectFiles } from "./files.ts";
import type { Findings } from "./findings.ts";
import type { DeclaredHook } from "./load-hooks.ts";

export interface ExtraSources {
  agents?: SourceText[];
  manifests?: SourceText[];
  policies?: SourceText[];
}

/** The files that define what agents may do. */
export function readSources(
  files: ProjectFiles,
  { agents = [], manifests = [], policies = [] }: ExtraSources = {},
): { agentSources: SourceText[]; toolSource: ToolSource; policyFiles: SourceText[] } {
  const onDisk = files.toolSource();
  return {
    agentSources: [...files.readAll("agents", [".symbi", ".dsl"]), ...agents],
    toolSource: { ...onDisk, manifests: [...onDisk.manifests, ...manifests] },
    policyFiles: [
      ...files.readAll("policies", [".cedar"]),
      ...files.readAll("policies/http-input", [".cedar"]),
      ...policies,
    ],
  };
}

/** A `forbid` in a subfolder, or in a file to which an editor added `.txt`, would protect nothing in silence. */
export function warnOfUnreadPolicies(files: ProjectFiles, findings: Findings): void {
  const message =
    "This policy is not read, so it has no effect. Give it the ending .cedar, directly in policies/ or policies/http-input/.";
  for (const file of files.listBelow("policies")) {
    const isRead = /^policies\/(http-input\/)?[^/]+$/.test(file) && /\.cedar$/i.test(file);
    if (!isRead && /\.cedar(\.txt)?$/i.test(file)) findings.warn({ file, line: 1 }, "ignored_file", message);
  }
}

export function factsOf(hooks: readonly DeclaredHook[]): Fact[] {
  return hooks.flatMap(({ settings }) =>
    Object.entries(settings.facts).map(([name, { type, optional }]) => ({ name, type, optional })),
  );
}
