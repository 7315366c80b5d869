import { type Json, JsonText } from "../../protocol/json.ts";
import { MAX_OPEN_VALUES, openInSteps } from "../../system/large-json.ts";
import type { InlineAction, InlineDecision, InlinePolicy, InlineScope } from "./inline-policy.ts";

const openings = new WeakMap<JsonText, Promise<Json | undefined>>();

/** Decides on an input of any size. A large one is opened only where a rule reads it, and then once. */
export async function decideInline(
  policy: InlinePolicy,
  action: InlineAction,
  payload: Json | JsonText,
  scope: Omit<InlineScope, "input">,
): Promise<InlineDecision> {
  if (!(payload instanceof JsonText)) return policy.decide(action, { input: payload, ...scope });
  let isRead = false;
  const decision = policy.decide(action, {
    ...scope,
    get input() {
      isRead = true;
      return null;
    },
  });
  if (!isRead) return decision;
  if (!openings.has(payload)) openings.set(payload, openInSteps(payload));
  const input = await openings.get(payload);
  if (input !== undefined) return policy.decide(action, { input, ...scope });
  const reason = `A rule of the agent reads the input, which has more than the ${MAX_OPEN_VALUES} values that a rule can take.`;
  return { allowed: false, rules: [], reason };
}
