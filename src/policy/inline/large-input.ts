import { type Json, JsonText } from "../../protocol/json.ts";
import { opened } from "../../system/large-json.ts";
import { heavyJob, ifTooCostly, TooCostly } from "../../system/pool/heavy-job.ts";
import type { InlineAction, InlineDecision, InlinePolicy, InlineScope } from "./inline-policy.ts";

type Surroundings = Omit<InlineScope, "input">;

/** Decides on an input of any size. Where a rule reads a large one, the decision is a heavy job. */
export async function decideInline(
  policy: InlinePolicy,
  action: InlineAction,
  payload: Json | JsonText,
  scope: Surroundings,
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
  const decided = await decideOnText(policy, plainCopyOf(action), payload, scope).catch(ifTooCostly);
  if (!(decided instanceof TooCostly)) return decided;
  return {
    allowed: false,
    rules: [],
    reason: `A rule of the agent reads the input, which ${decided.message}.`,
  };
}

/** The gate's own actions hold a compiled tool too, which cannot go to another thread. */
function plainCopyOf(action: InlineAction): InlineAction {
  if (action.kind === "tool") return { kind: "tool", name: action.name };
  return action.kind === "publish" ? { kind: "publish", topic: action.topic } : { kind: "llm" };
}

/** A run asks about each of its calls, so a thread keeps the last input for as long as memory allows. */
let lastOpened: WeakRef<{ text: string; input: Json }> | undefined;

export const decideOnText = heavyJob(
  "policy/inline/large-input#decideOnText",
  (policy: InlinePolicy, action: InlineAction, payload: JsonText, scope: Surroundings): InlineDecision => {
    let last = lastOpened?.deref();
    if (last?.text !== payload.text) {
      last = { text: payload.text, input: opened(payload) };
      lastOpened = new WeakRef(last);
    }
    return policy.decide(action, { input: last.input, ...scope });
  },
  (...[, , payload]) => payload.text.length,
);
