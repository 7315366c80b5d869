import type { Json } from "../protocol/json.ts";

export const EFFECTS = ["none", "applied", "unknown"] as const;

/** What an invocation or a tool call changed outside. */
export type Effects = (typeof EFFECTS)[number];
export type Fault = "caller" | "operator" | "upstream" | "server";

export interface FieldError {
  /** A dotted path into the input. */
  field: string;
  code: string;
  message: string;
  /** A value that would pass. */
  example: Json;
}

/** The part of a problem that a model needs: it is given this for a tool failure or a refusal. */
export interface CompactProblem {
  code: string;
  detail: string;
  retryable: boolean;
  /** Present exactly when `retryable`. */
  retry_after_seconds?: number;
  /** From fixed templates; never text from a caller, model or tool. */
  next_action: string;
  effects: Effects;
  errors?: FieldError[];
  /** How many more field errors there were than `errors` lists. */
  errors_omitted?: number;
}

export const MAX_LISTED_ERRORS = 20;

export function listErrors(
  errors: readonly FieldError[] | undefined,
): Pick<CompactProblem, "errors" | "errors_omitted"> {
  if (!errors?.length) return {};
  const omitted = errors.length - MAX_LISTED_ERRORS;
  return { errors: errors.slice(0, MAX_LISTED_ERRORS), ...(omitted > 0 && { errors_omitted: omitted }) };
}
