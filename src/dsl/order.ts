import type { OrderOperator } from "./syntax.ts";

/** `comparison` is negative, zero or positive, as the left side is below, at or above the right. */
export function holdsOrder(operator: OrderOperator, comparison: number): boolean {
  if (comparison === 0) return operator.endsWith("=");
  return comparison < 0 === operator.startsWith("<");
}
