import { type Diagnostic, hasErrors, type SourceText } from "../../protocol/diagnostic.ts";
import type { ToolContract } from "../../toolclad/tool.ts";
import { type Authorize, authorize as authorizeHere } from "./authorize.ts";
import { candidatesByTarget, indexTargets } from "./candidates.ts";
import { checkLabels } from "./check-labels.ts";
import { checkNames, vocabularyOf } from "./check-names.ts";
import { checkUntypedReads } from "./check-untyped.ts";
import { type Policy, parsePolicyFile } from "./parse.ts";
import type { CedarContext, CedarDecision, CedarRequest } from "./request.ts";
import type { Fact } from "./shape.ts";
import { type Slice, sliceOf } from "./slice.ts";
import { APPROVE, mentionsEntity, type Target, type Targets, targetsOf } from "./target.ts";
import { isConsulted, type Use, usesOf } from "./uses.ts";
import { validatePolicies } from "./validate.ts";

interface CedarProject {
  files: readonly SourceText[];
  tools: readonly ToolContract[];
  agents: readonly string[];
  topics: readonly string[];
  /** Of every hook; a name may repeat. */
  facts: readonly Fact[];
  /** The names in `[operators]`. Without them, a policy may name any operator. */
  operators?: readonly string[];
  /** Those that tools, hooks and callers give. Without them, a policy may test any label. */
  labels?: ReadonlySet<string>;
}

export interface CedarPolicies {
  decide(request: CedarRequest, authorize?: Authorize): Promise<CedarDecision>;
  /** Whether the decision on this agent's action can depend on this member of `context`. */
  reads(agent: string, action: CedarRequest["action"], member: keyof CedarContext): boolean;
  /** Whether any policy says who may approve. */
  limitsApprovers: boolean;
  /** Whether some permit can match this agent's calls of this tool. */
  couldAllow(agent: string, tool: ToolContract): boolean;
  /** The policies that `decide` consults for this agent's calls of a tool, or for its publishing to a topic. */
  consulted(agent: string, subject: { tool: ToolContract } | { topic: string }): Use[];
}

/** Parses and validates a project's policies. If `diagnostics` has an error, `policies` denies everything. */
export async function compileCedar(
  project: CedarProject,
): Promise<{ policies: CedarPolicies; diagnostics: Diagnostic[] }> {
  const targets = targetsOf(project.tools, project.facts, project.topics.length > 0);
  const everyTarget = [...targets.tools, targets.publish, targets.respond, ...targets.approvals.values()];
  const findTargets = indexTargets(everyTarget);
  const vocabulary = vocabularyOf(everyTarget, findTargets, project);
  const diagnostics: Diagnostic[] = [];
  const policies = project.files
    .flatMap((file) => parsePolicyFile(file, diagnostics))
    .filter((policy) => {
      const faults = [
        ...checkNames(policy, vocabulary),
        ...checkUntypedReads(policy, findTargets(policy.test)),
      ];
      diagnostics.push(...faults);
      return faults.length === 0;
    });
  const { labels } = project;
  if (labels) diagnostics.push(...policies.flatMap((policy) => checkLabels(policy, labels)));
  const candidates = candidatesByTarget(policies, findTargets);
  const possible = everyTarget.flatMap((target) => usesOf(candidates.get(target) ?? [], target));
  diagnostics.push(...validatePolicies(policies, possible));
  diagnostics.sort((left, right) => left.file.localeCompare(right.file) || left.line - right.line);
  return {
    policies: hasErrors(diagnostics) ? DENY_ALL : slicedPolicies(policies, candidates, targets),
    diagnostics,
  };
}

const DENY_ALL: CedarPolicies = {
  decide: () => denial("The project's policies have errors, which sekisho check lists."),
  reads: () => false,
  limitsApprovers: true,
  couldAllow: () => false,
  consulted: () => [],
};

async function denial(error: string): Promise<CedarDecision> {
  return { allowed: false, policies: [], errors: [error] };
}

function slicedPolicies(
  policies: Policy[],
  candidates: Map<Target, Policy[]>,
  targets: Targets,
): CedarPolicies {
  const tools = new Map(targets.tools.map((target) => [target.tool?.name, target]));
  // Each slice is cut once, when first needed: most pairs of agent and tool never meet.
  const slices = new Map<Target, Map<string | undefined, Slice>>();
  const sliceFor = (agent: string | undefined, target: Target): Slice => {
    const byAgent = slices.get(target) ?? new Map<string | undefined, Slice>();
    const slice = byAgent.get(agent) ?? sliceOf(candidates.get(target) ?? [], target, agent);
    slices.set(target, byAgent.set(agent, slice));
    return slice;
  };
  const sliceAbout = (agent: string, action: CedarRequest["action"]): Slice | undefined => {
    const target =
      action.kind === "approve"
        ? targets.approvals.get(action.tool)
        : action.kind === "tool"
          ? tools.get(action.tool.name)
          : targets[action.kind];
    return target && sliceFor(target.principal === "Agent" ? agent : undefined, target);
  };
  return {
    decide(request: CedarRequest, authorize: Authorize = authorizeHere): Promise<CedarDecision> {
      const slice = sliceAbout(request.agent, request.action);
      return slice?.decide(request, authorize) ?? denial("The policies were compiled without this tool.");
    },
    reads: (agent, action, member) => sliceAbout(agent, action)?.reads(member) ?? false,
    limitsApprovers: policies.some(({ mentions }) => mentionsEntity(mentions, APPROVE)),
    couldAllow(agent: string, tool: ToolContract): boolean {
      const target = tools.get(tool.name);
      return target !== undefined && sliceFor(agent, target).hasPermit;
    },
    consulted(agent, subject): Use[] {
      const target =
        "tool" in subject
          ? tools.get(subject.tool.name)
          : {
              ...targets.publish,
              resource: { ...targets.publish.resource, id: subject.topic.toWellFormed() },
            };
      return target ? usesOf(policies, target, agent).filter(isConsulted) : [];
    },
  };
}
