import type { ToolContract } from "../../toolclad/tool.ts";
import type { Entity, Mentions } from "./expression.ts";
import { DEFAULT_RESOURCE, entitiesOfTool, toolCallAction } from "./request.ts";
import {
  contextShape,
  eventShape,
  type Fact,
  type RecordShape,
  recordOf,
  type Shape,
  shapeAt,
  stringsNamed,
} from "./shape.ts";

/**
 * One thing that an agent can ask to do. Policies are validated and sliced for each target and not for each
 * action, because tools that share an action differ in their arguments.
 */
export interface Target {
  /** For messages: `the tool "refund"`. */
  label: string;
  tool?: ToolContract;
  principal: "Agent" | "Operator";
  action: Entity;
  /** A topic's id is known only from the request. */
  resource: { type: string; id?: string };
  /** The resource's attributes that are the same in every request. */
  attributes: Record<string, string | boolean>;
  /** The attributes of `principal`, `action`, `resource` and `context`. */
  variables: RecordShape;
}

export interface Targets {
  tools: Target[];
  publish: Target;
  respond: Target;
  /** A person's approval of a call, by the name of its tool. */
  approvals: Map<string, Target>;
}

export const APPROVE: Entity = { type: "Action", id: "approve" };

const NOTHING = recordOf({});
const APPROVER = recordOf({
  approver: recordOf({ ...stringsNamed("name", "email", "slack"), roles: { items: "string" } }, [
    "email",
    "slack",
  ]),
});

export function targetsOf(
  tools: readonly ToolContract[],
  facts: readonly Fact[],
  hasTopics: boolean,
): Targets {
  const event = eventShape(facts);
  const builtIn = (
    id: string,
    resource: Target["resource"],
    attributes: Target["attributes"] = {},
  ): Target => ({
    label: `Action::"${id}"`,
    principal: "Agent",
    action: { type: "Action", id },
    resource,
    attributes,
    variables: variablesOf(recordOf(shapesOf(attributes)), contextShape(event)),
  });
  const called = tools.map((tool) => toolTarget(tool, event));
  const publish = builtIn("publish", { type: "Topic" }, { outbound: true });
  const approvals = new Map<string, Target>();
  for (const target of hasTopics ? [...called, publish] : called) {
    const name = target.tool?.name ?? "publish";
    approvals.set(name, approvalTarget(name, target));
  }
  return { tools: called, publish, respond: builtIn("respond", DEFAULT_RESOURCE), approvals };
}

/** It has the call's own context and resource attributes, with `context.approver` added. */
function approvalTarget(name: string, { attributes, variables }: Target): Target {
  const [resource, context] = ["resource", "context"].map(
    (each) => shapeAt(variables, [each]) as RecordShape,
  );
  return {
    label: `approving "${name}"`,
    principal: "Operator",
    action: APPROVE,
    resource: { type: "Tool", id: name },
    attributes,
    variables: variablesOf(resource as RecordShape, new Map([...(context as RecordShape), ...APPROVER])),
  };
}

/** Only a policy that names approving applies to it, so that no rule written for agents binds a person. */
export function appliesTo(mentions: Mentions, target: Target): boolean {
  return target.principal === "Agent" || mentionsEntity(mentions, APPROVE);
}

function toolTarget(tool: ToolContract, event: RecordShape): Target {
  const attributes = {
    tool_name: tool.name,
    base_tool: tool.name,
    version: tool.version,
    risk_tier: tool.riskTier,
    contract_hash: tool.digest,
    outbound: tool.outbound,
  };
  const resource = recordOf({ ...shapesOf(attributes), call_fingerprint: "string" });
  const variables = variablesOf(resource, contextShape(event, tool));
  return {
    label: `the tool "${tool.name}"`,
    principal: "Agent",
    tool,
    ...entitiesOfTool(tool),
    attributes,
    variables,
  };
}

function shapesOf(attributes: Target["attributes"]): Record<string, Shape> {
  return Object.fromEntries(
    Object.entries(attributes).map(([name, value]) => [
      name,
      typeof value === "boolean" ? "boolean" : "string",
    ]),
  );
}

function variablesOf(resource: RecordShape, context: RecordShape): RecordShape {
  return recordOf({ principal: NOTHING, action: NOTHING, resource, context });
}

export function mentionsEntity(mentions: Mentions, { type, id }: Entity): boolean {
  return mentions.entities.some((entity) => entity.type === type && entity.id === id);
}

/**
 * The target as one policy addresses it. A tool with `[tool.cedar]` also answers to `Action::"tool_call::t"`,
 * and with it to `Resource::"default"`, so that adding that table to a manifest switches no forbid off.
 */
export function asNamedBy(mentions: Mentions, target: Target): Target {
  if (!target.tool?.cedar) return target;
  const action = toolCallAction(target.tool);
  if (!mentionsEntity(mentions, action)) return target;
  const isDefault = mentions.types.has(DEFAULT_RESOURCE.type) && !mentions.types.has(target.resource.type);
  return { ...target, action, resource: isDefault ? DEFAULT_RESOURCE : target.resource };
}
