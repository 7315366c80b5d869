import type { ToolContract } from "../../toolclad/tool.ts";
import type { Entity, Mentions } from "./expression.ts";
import { DEFAULT_RESOURCE, entitiesOfTool, toolCallAction } from "./request.ts";
import { contextShape, eventShape, type Fact, type RecordShape, recordOf, stringsNamed } from "./shape.ts";

/**
 * One thing that an agent can ask to do. Policies are validated and sliced for each target and not for each
 * action, because tools that share an action differ in their arguments.
 */
export interface Target {
  /** For messages: `the tool "refund"`. */
  label: string;
  tool?: ToolContract;
  action: Entity;
  /** A topic's id is known only from the request. */
  resource: { type: string; id?: string };
  /** The resource's attributes that are the same in every request. */
  attributes: Record<string, string>;
  /** The attributes of `principal`, `action`, `resource` and `context`. */
  variables: RecordShape;
}

export interface Targets {
  tools: Target[];
  publish: Target;
  respond: Target;
}

const NOTHING = recordOf({});

export function targetsOf(tools: readonly ToolContract[], facts: readonly Fact[]): Targets {
  const event = eventShape(facts);
  const builtIn = (id: string, resource: Target["resource"]): Target => ({
    label: `Action::"${id}"`,
    action: { type: "Action", id },
    resource,
    attributes: {},
    variables: variablesOf(NOTHING, contextShape(event)),
  });
  return {
    tools: tools.map((tool) => toolTarget(tool, event)),
    publish: builtIn("publish", { type: "Topic" }),
    respond: builtIn("respond", DEFAULT_RESOURCE),
  };
}

function toolTarget(tool: ToolContract, event: RecordShape): Target {
  const attributes = {
    tool_name: tool.name,
    base_tool: tool.name,
    version: tool.version,
    risk_tier: tool.riskTier,
    contract_hash: tool.digest,
  };
  const resource = recordOf(stringsNamed(...Object.keys(attributes), "call_fingerprint"));
  const variables = variablesOf(resource, contextShape(event, tool));
  return { label: `the tool "${tool.name}"`, tool, ...entitiesOfTool(tool), attributes, variables };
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
