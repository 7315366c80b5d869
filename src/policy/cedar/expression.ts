import type { PolicyJson } from "@cedar-policy/cedar-wasm/nodejs";

/** A node of Cedar's JSON syntax tree: one member, named for its operator. */
export type Expression = Record<string, unknown>;

export interface Entity {
  type: string;
  id: string;
}

/** A chain of attributes from a variable, such as `context.event.amount`. */
export interface Access {
  path: string[];
  /** Set where `has` tests the last attribute and its value is not read. */
  presenceOnly: boolean;
}

/** Everything that an expression names. `types` includes the types of `entities`. */
export interface Mentions {
  entities: Entity[];
  types: Set<string>;
  accesses: Access[];
}

const OPERAND_NAMES = new Set(["left", "right", "arg", "if", "then", "else", "in"]);

/** Whether an access is to `path` itself, to a record that holds it, or to something inside it. */
export function touches(access: Access, path: readonly string[]): boolean {
  return access.path.every((name, at) => at >= path.length || name === path[at]);
}

export function entityText({ type, id }: Entity): string {
  return `${type}::${JSON.stringify(id)}`;
}

export function operatorOf(expression: Expression): string {
  return Object.keys(expression)[0] ?? "";
}

/** One named part of an operator's body, such as `left` or `attr`. */
export function partOf<Part = Expression>(expression: Expression, name: string): Part {
  return (expression[operatorOf(expression)] as Record<string, Part>)[name] as Part;
}

export function mapOperands(expression: Expression, change: (operand: Expression) => Expression): Expression {
  const operator = operatorOf(expression);
  if (operator === "Value" || operator === "Var") return expression;
  const body = expression[operator] as Expression[] | Record<string, Expression>;
  if (Array.isArray(body)) return { [operator]: body.map(change) };
  const parts = Object.entries(body).map(([name, part]) => [
    name,
    operator === "Record" || OPERAND_NAMES.has(name) ? change(part) : part,
  ]);
  return { [operator]: Object.fromEntries(parts) };
}

export function operandsOf(expression: Expression): Expression[] {
  const operands: Expression[] = [];
  mapOperands(expression, (operand) => {
    operands.push(operand);
    return operand;
  });
  return operands;
}

export function depthOf(expression: Expression): number {
  return 1 + operandsOf(expression).reduce((deepest, operand) => Math.max(deepest, depthOf(operand)), 0);
}

export function literalOf(__entity: Entity): Expression {
  return { Value: { __entity } };
}

export function entityOf(expression: Expression): Entity | undefined {
  return (expression.Value as { __entity?: Entity } | undefined)?.__entity;
}

/** The variable and attributes of a plain chain such as `context.run.calls`. */
export function pathOf(expression: Expression): string[] | undefined {
  if (typeof expression.Var === "string") return [expression.Var];
  if (operatorOf(expression) !== ".") return undefined;
  const base = pathOf(partOf(expression, "left"));
  return base && [...base, partOf<string>(expression, "attr")];
}

/** The attributes that a `has` tests: one, or a chain as in `context has event.amount`. */
export function testedBy(has: Expression): string[] {
  return [partOf<string | string[]>(has, "attr")].flat();
}

export function mentionsOf(root: Expression): Mentions {
  const mentions: Mentions = { entities: [], types: new Set(), accesses: [] };
  const visit = (expression: Expression): void => {
    const operator = operatorOf(expression);
    const entity = entityOf(expression);
    const read = pathOf(expression);
    const tested = operator === "has" ? pathOf(partOf(expression, "left")) : undefined;
    if (operator === "is") mentions.types.add(partOf(expression, "entity_type"));
    if (entity) {
      mentions.entities.push(entity);
      mentions.types.add(entity.type);
    } else if (read) mentions.accesses.push({ path: read, presenceOnly: false });
    else if (tested)
      mentions.accesses.push({ path: [...tested, ...testedBy(expression)], presenceOnly: true });
    else operandsOf(expression).forEach(visit);
  };
  visit(root);
  return mentions;
}

export function allOf(expressions: Expression[]): Expression {
  return expressions.reduce((left, right) => ({ "&&": { left, right } }), { Value: true });
}

/** A policy's `when` and `unless` clauses as one expression. */
export function conditionOf(policy: PolicyJson): Expression {
  return allOf(policy.conditions.map(({ kind, body }) => (kind === "when" ? body : { "!": { arg: body } })));
}

interface Constraint {
  op: string;
  entity?: Entity;
  entities?: Entity[];
  entity_type?: string;
  in?: { entity: Entity };
}

/** A policy's principal, action and resource constraints as one expression. */
export function scopeOf(policy: PolicyJson): Expression {
  const variables = ["principal", "action", "resource"] as const;
  return allOf(variables.flatMap((variable) => testsOf({ Var: variable }, policy[variable] as Constraint)));
}

function testsOf(left: Expression, constraint: Constraint): Expression[] {
  const { op, entity, entities, entity_type } = constraint;
  if (entity) return [{ [op]: { left, right: literalOf(entity) } }];
  if (entities) return [{ in: { left, right: { Set: entities.map(literalOf) } } }];
  if (op !== "is") return [];
  const within = constraint.in ? [{ in: { left, right: literalOf(constraint.in.entity) } }] : [];
  return [{ is: { left, entity_type } }, ...within];
}
