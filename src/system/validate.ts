import type { ZodType } from "zod";
import type { FieldError } from "../problems/problem.ts";
import type { Failure } from "../problems/render.ts";
import { type Json, type JsonObject, memberOf } from "../protocol/json.ts";
import { checkShape } from "./shape.ts";

const LONGEST_TEXT = 200;

/** Validates a request's body or query, giving every fault at once. `example` is a value that passes. */
export function validate<Value>(
  input: unknown,
  schema: ZodType<Value>,
  example: JsonObject,
): { ok: true; value: Value } | { ok: false; failure: Failure } {
  const { value, faults } = checkShape(input, schema);
  if (faults.length === 0) return { ok: true, value: value as Value };
  const errors = faults.map(
    ({ path, code, message }): FieldError => ({
      field: path.join(".").slice(0, LONGEST_TEXT),
      code,
      message: message.slice(0, LONGEST_TEXT).replace("a table", "an object"),
      example:
        path.reduce<Json | undefined>(
          (at, step) => (Array.isArray(at) ? at[0] : memberOf(at, String(step))),
          example,
        ) ?? null,
    }),
  );
  const others = errors.length > 1 ? ` There are ${errors.length} faults in all.` : "";
  return {
    ok: false,
    failure: {
      code: "validation_failed",
      detail: `The request is invalid: ${errors[0]?.message}${others}`,
      errors,
    },
  };
}
