import { type Json, memberOf } from "../protocol/json.ts";

/** What a hook leaves in place of a fact that is missing, ambiguous or mistyped. Even `has` must not pass it. */
export function isUnusableFact(value: Json | undefined): boolean {
  return memberOf(value, "unusable_fact") !== undefined;
}
