import type { Expression } from "./syntax.ts";

/** The parts that are evaluated before the expression itself, with the same variables. */
export function operandsOf(expression: Expression): Expression[] {
  switch (expression.kind) {
    case "array":
      return expression.items;
    case "record":
      return expression.fields.map(({ value }) => value);
    case "call":
      return expression.args.map(({ value }) => value);
    case "member":
    case "method":
      return [expression.target];
    case "index":
      return [expression.target, expression.index];
    case "not":
    case "negate":
      return [expression.operand];
    case "binary":
      return [expression.left, expression.right];
    case "match":
      return [expression.subject];
    default:
      return [];
  }
}
