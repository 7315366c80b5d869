import type { JsonObject } from "../../protocol/json.ts";
import type { PreparedCall, ResolvedTarget, ToolContract } from "../../toolclad/tool.ts";
import type { Entity } from "./expression.ts";

type CedarAction =
  | { kind: "tool"; tool: ToolContract }
  | { kind: "publish"; topic: string }
  | { kind: "respond" }
  | { kind: "approve"; tool: string; operator: string };

/** Cedar's `context`. Publishing and responding have only the first four members. */
export type CedarContext = {
  has_human_approval: boolean;
  /** One of `caller:<name>`, `token`, `jwt:<subject>`, `hook:<name>`, `schedule:<name>` or `cli`. */
  caller: string;
  /** The facts that are present. One of the wrong type may be left in: a policy that reads it denies. */
  event: JsonObject;
  /** What the run has read, with its thread's history or its session. */
  labels: string[];
  /** Only once the call is approved. */
  approved_fingerprint?: string;
  /** This tool's calls in this run or its session, the proposed one included, and a sum for every integer argument. */
  run?: { calls: number; totals: JsonObject };
  /** The same, over all of this agent's runs in the UTC day. */
  day?: { calls: number; totals: JsonObject };
  invocation?: Invocation;
};

type Invocation = {
  fingerprint: string;
  /** `tool_call::<tool name>` */
  action: string;
  arguments: JsonObject;
  /** The hash of the agent's source. */
  source_policy: string;
  contract: {
    name: string;
    version: string;
    digest: string;
    action_type: string;
    action_id: string;
    resource_type: string;
    resource_id: string;
    requires_approval: boolean;
  };
  resolved: ResolvedTarget;
};

export interface CedarRequest {
  agent: string;
  action: CedarAction;
  /** Shaped as `CedarContext`. */
  context: JsonObject;
}

export interface CedarDecision {
  allowed: boolean;
  /** The permits that allowed, or the forbids and failing policies that denied, by `@id` or `file:line`. */
  policies: string[];
  /** Why policies could not be evaluated, a sentence each. Any error denies. */
  errors: string[];
}

export const DEFAULT_RESOURCE: Entity = { type: "Resource", id: "default" };

/** The action that names one tool, whatever its manifest says. */
export function toolCallAction(tool: ToolContract): Entity {
  return { type: "Action", id: `tool_call::${tool.name}` };
}

export function entitiesOfTool(tool: ToolContract): { action: Entity; resource: Entity } {
  if (!tool.cedar) return { action: toolCallAction(tool), resource: DEFAULT_RESOURCE };
  return {
    action: { type: `${tool.cedar.resource}::Action`, id: tool.cedar.action },
    resource: { type: tool.cedar.resource, id: tool.name },
  };
}

/** `context.invocation` for a tool call. */
export function invocationOf(
  tool: ToolContract,
  call: PreparedCall,
  fingerprint: string,
  sourceHash: string,
): Invocation {
  const { action, resource } = entitiesOfTool(tool);
  return {
    fingerprint,
    action: toolCallAction(tool).id,
    arguments: call.arguments,
    source_policy: sourceHash,
    contract: {
      name: tool.name,
      version: tool.version,
      digest: tool.digest,
      action_type: action.type,
      action_id: action.id,
      resource_type: resource.type,
      resource_id: resource.id,
      requires_approval: tool.requiresApproval,
    },
    resolved: call.resolved,
  };
}
