// Most policies name their tool. Looking that name up keeps loading linear, where trying each pair would not be.
import { type Expression, entityOf, entityText, operatorOf, partOf, pathOf } from "./expression.ts";
import type { Policy } from "./parse.ts";
import { DEFAULT_RESOURCE, toolCallAction } from "./request.ts";
import type { Target } from "./target.ts";

/** At least every target for which an expression can be true, in the order of all targets. */
export type FindTargets = (expression: Expression) => readonly Target[];

/** Every value that a policy can see in each of these, for one target. Undefined where any is possible. */
const VALUES_OF: Record<string, (target: Target) => string[] | undefined> = {
  action: ({ action, tool }) => [action, ...(tool ? [toolCallAction(tool)] : [])].map(entityText),
  resource: ({ resource: { type, id } }) =>
    id === undefined ? undefined : [{ type, id }, DEFAULT_RESOURCE].map(entityText),
  "resource.tool_name": ({ attributes: { tool_name } }) =>
    typeof tool_name === "string" ? [tool_name] : undefined,
};

export function indexTargets(targets: readonly Target[]): FindTargets {
  const places = new Map<string, number[]>();
  for (const [place, target] of targets.entries()) {
    for (const [subject, valuesOf] of Object.entries(VALUES_OF)) {
      const keys = valuesOf(target)?.map((value) => `${subject} ${value}`) ?? [subject];
      for (const key of keys) append(places, key, place);
    }
  }

  function among(left: Expression, literals: Expression[]): number[] | undefined {
    const subject = pathOf(left)?.join(".") ?? "";
    if (!Object.hasOwn(VALUES_OF, subject)) return undefined;
    const values = literals.map((literal) => {
      const entity = entityOf(literal);
      // A literal of the wrong type is for the validator to report, so it narrows nothing.
      if (!subject.includes(".")) return entity && entityText(entity);
      return typeof literal.Value === "string" ? literal.Value : undefined;
    });
    if (values.includes(undefined)) return undefined;
    return [subject, ...values.map((value) => `${subject} ${value}`)].flatMap((key) => places.get(key) ?? []);
  }

  function narrow(expression: Expression): number[] | undefined {
    const operator = operatorOf(expression);
    if (!["&&", "||", "==", "in", "contains"].includes(operator)) return undefined;
    const [left, right] = [partOf(expression, "left"), partOf(expression, "right")];
    if (operator === "==") return among(left, [right]) ?? among(right, [left]);
    if (operator === "contains") return left.Set ? among(right, left.Set as Expression[]) : undefined;
    if (operator === "in") return left.Var ? among(left, (right.Set as Expression[]) ?? [right]) : undefined;
    const [first, second] = [narrow(left), narrow(right)];
    if (operator === "||") return first && second && [...first, ...second];
    return first && second && second.length < first.length ? second : (first ?? second);
  }

  return (expression) => {
    const found = narrow(expression);
    if (!found) return targets;
    return [...new Set(found)].sort((a, b) => a - b).map((place) => targets[place] as Target);
  };
}

/** For each target, at least every policy that can match it, in the order in which they were written. */
export function candidatesByTarget(policies: readonly Policy[], find: FindTargets): Map<Target, Policy[]> {
  const candidates = new Map<Target, Policy[]>();
  for (const policy of policies) {
    for (const target of find(policy.test)) append(candidates, target, policy);
  }
  return candidates;
}

function append<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key) ?? [];
  list.push(item);
  lists.set(key, list);
}
