import { isRecordShape } from "../../toolclad/value-shape.ts";
import {
  type Expression,
  entityOf,
  mapOperands,
  operatorOf,
  partOf,
  pathOf,
  testedBy,
} from "./expression.ts";
import { shapeAt } from "./shape.ts";
import type { Target } from "./target.ts";

/** What is known of a request before it is made. */
interface Known {
  target: Target;
  agent?: string;
}

/** A string, or an entity whose id may be unknown. */
type Constant = string | { type: string; id?: string };

/**
 * Replaces the tests that `known` settles with their results, and drops the branches that Cedar would then
 * skip. It works from left to right as Cedar does, so a part that could fail is never hidden by a later one.
 */
export function simplify(expression: Expression, known: Known): Expression {
  const settled = settle(expression, known);
  if (settled !== undefined) return { Value: settled };
  const simpler = mapOperands(expression, (operand) => simplify(operand, known));
  const operator = operatorOf(simpler);
  if (operator === "!") {
    const operand = partOf(simpler, "arg").Value;
    return typeof operand === "boolean" ? { Value: !operand } : simpler;
  }
  if (operator === "if-then-else") {
    const test = partOf(simpler, "if").Value;
    return typeof test === "boolean" ? partOf(simpler, test ? "then" : "else") : simpler;
  }
  if (operator !== "&&" && operator !== "||") return simpler;
  const left = partOf(simpler, "left");
  if (typeof left.Value !== "boolean") return simpler;
  return left.Value === (operator === "||") ? left : partOf(simpler, "right");
}

/** Whether a simplified expression can be true. */
export function canHold(expression: Expression): boolean {
  const operator = operatorOf(expression);
  if (operator !== "&&" && operator !== "||") return expression.Value !== false;
  const sides = [partOf(expression, "left"), partOf(expression, "right")];
  return operator === "&&" ? sides.every(canHold) : sides.some(canHold);
}

function settle(expression: Expression, known: Known): boolean | undefined {
  const operator = operatorOf(expression);
  const side = (name: string): Constant | undefined => constantOf(partOf(expression, name), known);
  switch (operator) {
    case ".": {
      const attribute = attributeAt(pathOf(expression), known.target);
      return typeof attribute === "boolean" ? attribute : undefined;
    }
    case "==":
      return areEqual(side("left"), side("right"));
    case "!=": {
      const equal = areEqual(side("left"), side("right"));
      return equal === undefined ? undefined : !equal;
    }
    case "in": {
      // No entity has parents, so `in` is equality or membership.
      const [left, right] = [side("left"), partOf(expression, "right")];
      return typeof left === "object" ? isAmong(left, right.Set ?? [right], known) : undefined;
    }
    case "contains":
      return isAmong(side("right"), partOf(expression, "left").Set, known);
    case "is": {
      const left = side("left");
      if (typeof left !== "object") return undefined;
      if (left.type !== partOf<string>(expression, "entity_type")) return false;
      return partOf<Expression | undefined>(expression, "in") ? undefined : true;
    }
    case "has": {
      const path = pathOf(partOf(expression, "left"));
      const record = path && shapeAt(known.target.variables, path);
      return isRecordShape(record) && !shapeAt(record, testedBy(expression)) ? false : undefined;
    }
    default:
      return undefined;
  }
}

function constantOf(expression: Expression, { target, agent }: Known): Constant | undefined {
  if (typeof expression.Value === "string") return expression.Value;
  const path = pathOf(expression);
  if (!path) return entityOf(expression);
  const [variable, attribute] = path;
  if (attribute === undefined) {
    if (variable === "principal") return { type: target.principal, id: agent };
    return variable === "action" || variable === "resource" ? target[variable] : undefined;
  }
  const fixed = attributeAt(path, target);
  if (typeof fixed === "string") return fixed;
  const isToolName = path.length === 4 && path.join(".") === "context.invocation.contract.name";
  return isToolName ? (target.attributes.tool_name as string | undefined) : undefined;
}

function attributeAt(path: string[] | undefined, { attributes }: Target): string | boolean | undefined {
  const [variable, name = ""] = path?.length === 2 ? path : [];
  return variable === "resource" && Object.hasOwn(attributes, name) ? attributes[name] : undefined;
}

/** A string beside an entity is left for the validator to report. */
function areEqual(left: Constant | undefined, right: Constant | undefined): boolean | undefined {
  if (typeof left === "string" && typeof right === "string") return left === right;
  if (typeof left !== "object" || typeof right !== "object") return undefined;
  if (left.type !== right.type) return false;
  return left.id === undefined || right.id === undefined ? undefined : left.id === right.id;
}

function isAmong(value: Constant | undefined, members: unknown, known: Known): boolean | undefined {
  if (value === undefined || !Array.isArray(members)) return undefined;
  const matches = members.map((member) => areEqual(value, constantOf(member, known)));
  return matches.includes(undefined) ? undefined : matches.includes(true);
}
