import type { Fact } from "../policy/cedar/shape.ts";
import type { SourceText } from "../protocol/diagnostic.ts";
import type { ToolSource } from "./agent.ts";
import type { ProjectFiles } from "./files.ts";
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

export function factsOf(hooks: readonly DeclaredHook[]): Fact[] {
  return hooks.flatMap(({ settings }) =>
    Object.entries(settings.facts).map(([name, { type, optional }]) => ({ name, type, optional })),
  );
}
