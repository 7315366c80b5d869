import type { CompactProblem, FieldError } from "../problems/problem.ts";
import { toolProblem } from "../problems/tool-problems.ts";
import { isJsonObject, type Json, type JsonObject, memberOf } from "../protocol/json.ts";
import type { Problem } from "./outcome.ts";

/** What a model is told of a call that gave no answer. */
export interface ModelProblem extends CompactProblem {
  reason?: string;
  request_id?: string;
}

const REPEAT =
  "You may repeat this call with exactly the same arguments; it is sent after retry_after_seconds and never runs twice.";
const needsPerson = (task: string): string =>
  `Stop, and do not repeat or reword this call. Say in your answer that a person must ${task}, and quote request_id if there is one.`;
const WRONG_URL = needsPerson("check this tool's URL and any proxy before the server");

/** The server's advice is for whoever holds the URL, the credential and the key. A model holds none of them. */
const FOR_A_MODEL: Partial<Record<Problem["code"], string>> = {
  unauthorized: needsPerson("give this tool a valid credential"),
  invalid_signature: needsPerson("let this tool's requests through, which the server wants signed"),
  conflict: needsPerson("look up whether this task has already run"),
  not_found: WRONG_URL,
  method_not_allowed: WRONG_URL,
  intercepted: WRONG_URL,
};

export function forModel(problem: Problem): ModelProblem {
  const { code, detail, retryable, retry_after_seconds, effects, errors, errors_omitted } = problem;
  const own = Object.hasOwn(FOR_A_MODEL, code) ? FOR_A_MODEL[code] : undefined;
  return {
    code,
    reason: problem.reason,
    detail,
    retryable,
    retry_after_seconds,
    next_action: retryable ? REPEAT : (own ?? withKeysExplained(problem.next_action)),
    effects,
    request_id: problem.request_id,
    errors,
    errors_omitted,
  };
}

function withKeysExplained(advice: string): string {
  const speaksOfKeys = /\b(new|another) key\b/.test(advice);
  return speaksOfKeys ? `${advice} A call with any other arguments has a new key.` : advice;
}

/** Keeps the first answer's advice, which says what a person must do. */
export function repeated(first: ModelProblem): ModelProblem {
  return {
    ...first,
    code: "repeated_call",
    detail: `This same call already failed with ${first.code}, so it was not sent.`,
    next_action: `Stop repeating this call. ${first.next_action}`,
  };
}

export function blockedBy({ code, retryable, request_id }: ModelProblem): ModelProblem {
  return {
    code: "earlier_call_in_doubt",
    detail: `An earlier call ended with ${code} and may have taken effect. This one could repeat it, so it was not sent.`,
    retryable: false,
    next_action: retryable
      ? "First repeat the earlier call with exactly the same arguments, to learn its outcome."
      : needsPerson("find out what the earlier call did"),
    effects: "none",
    request_id,
  };
}

export function invalidArguments(errors: FieldError[]): ModelProblem {
  return toolProblem("invalid_arguments", "The call was not sent: see errors for its arguments' faults.", {
    errors,
  });
}

/** Checks which members there are, so that a model adds none, such as `system_prompt`, that it was not offered. */
export function memberErrors(input: JsonObject, schema: JsonObject): FieldError[] {
  const offered = isJsonObject(schema.properties) ? schema.properties : {};
  const isAllowed = (field: string): boolean =>
    Object.hasOwn(offered, field) || (schema.additionalProperties !== false && field !== "system_prompt");
  const required = Array.isArray(schema.required) ? schema.required.map(String) : [];
  const exampleOf = (field: string): Json => {
    const examples = memberOf(memberOf(offered, field), "examples");
    return (Array.isArray(examples) ? examples[0] : undefined) ?? null;
  };
  return [
    ...required
      .filter((field) => !Object.hasOwn(input, field))
      .map((field) => ({
        field,
        code: "required",
        message: "Add this argument.",
        example: exampleOf(field),
      })),
    ...Object.keys(input)
      .filter((field) => !isAllowed(field))
      .map((field) => ({ field, code: "unknown", message: "Remove this argument.", example: null })),
  ];
}
