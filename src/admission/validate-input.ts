import type { FieldError } from "../problems/problem.ts";
import type { Failure } from "../problems/render.ts";
import type { Agent } from "../project/agent.ts";
import { type Json, memberOf } from "../protocol/json.ts";

const MAX_SYSTEM_PROMPT_BYTES = 4096;
const EXAMPLES = { prompt: "Summarise this alert.", system_prompt: "Answer in one sentence." };

/** Checks the two members of a direct call's body that the server itself reads. */
export function validateInput(payload: Json): Failure | undefined {
  const errors: FieldError[] = [];
  for (const [field, example] of Object.entries(EXAMPLES)) {
    const value = memberOf(payload, field);
    if (value !== undefined && typeof value !== "string") {
      errors.push({ field, code: "invalid_type", message: `${field} must be a string.`, example });
    } else if (field === "system_prompt" && Buffer.byteLength(value ?? "") > MAX_SYSTEM_PROMPT_BYTES) {
      const message = `${field} must be at most ${MAX_SYSTEM_PROMPT_BYTES} bytes.`;
      errors.push({ field, code: "too_long", message, example });
    }
  }
  if (errors.length === 0) return undefined;
  return {
    code: "validation_failed",
    detail: `The field ${errors.map((each) => each.message).join(" The field ")}`,
    errors,
  };
}

export function checkInputSchema(
  { inputSchema }: Pick<Agent, "inputSchema">,
  payload: Json,
): Failure | undefined {
  const errors = inputSchema?.check(payload) ?? [];
  if (errors.length === 0) return undefined;
  const detail = "The body does not fit the agent's input schema. Nothing ran, and the key is not spent.";
  return { code: "validation_failed", detail, errors };
}
