import { compareNumbers } from "../protocol/decimal.ts";
import { isJsonNumber, type Json } from "../protocol/json.ts";

export type Scalar = string | number | boolean;

/** Each list gives alternatives. Where both are given, both must hold. */
interface ValueTest {
  equals?: readonly Scalar[];
  contains?: readonly Scalar[];
}

export function passes(value: Json, { equals, contains }: ValueTest): boolean {
  return (
    (equals?.some((wanted) => isEqual(value, wanted)) ?? true) &&
    (contains?.some((wanted) => includes(value, wanted)) ?? true)
  );
}

/** Text equals the number or boolean that it spells: forms hold only text, and a long id is best quoted. */
function isEqual(value: Json, wanted: Scalar): boolean {
  if (isJsonNumber(value) && typeof wanted === "number") return compareNumbers(value, wanted) === 0;
  return (typeof value !== "object" || isJsonNumber(value)) && String(value) === String(wanted);
}

function includes(value: Json, wanted: Scalar): boolean {
  if (Array.isArray(value)) return value.some((item) => isEqual(item, wanted));
  return typeof value === "string" && value.includes(String(wanted));
}
