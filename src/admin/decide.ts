import type { Storage } from "../lifecycle/storage.ts";
import type { Attempt } from "../problems/render.ts";
import type { Toolbox } from "../project/agent.ts";
import { parseKey } from "../protocol/ids.ts";
import { type Approval, decisionSchema } from "../protocol/operator-records.ts";
import type { Operator } from "../protocol/roles.ts";
import { validate } from "../system/validate.ts";
import { asOperator } from "./actions.ts";
import { approveRefusal } from "./approve-policy.ts";
import { approvalOf } from "./views.ts";

export const EXAMPLE_DECISION = { reason: "The customer confirmed the amount.", approver: "on-call" };

const CLOSED: Record<Approval["state"], string> = {
  approved: "This call has already been approved.",
  denied: "This call has already been denied.",
  expired: "This approval has expired, so its call is refused.",
  // Only one whose time ran out can be pending and yet closed.
  pending: "This approval has expired, so its call is refused.",
  cancelled: "The run ended before anyone decided, so its call will not be made.",
};

export interface Decision {
  id: string;
  verdict: "approved" | "denied";
  /** The reason and any name that was typed, which is recorded beside the verified one. */
  written: unknown;
  operator: Operator;
}

/** `toolbox` gives today's policies, and is absent where none of them says who may approve. */
export async function decideApproval(
  storage: Storage,
  toolbox: Toolbox | undefined,
  { id: asked, verdict, written, operator }: Decision,
): Promise<Attempt<Approval>> {
  const { store } = storage;
  const validated = validate(written, decisionSchema, EXAMPLE_DECISION);
  if (!validated.ok) return validated;
  const id = parseKey(asked);
  const row = id && (await store.checkApproval(id));
  if (!id || !row) return { ok: false, failure: { code: "not_found", detail: "No approval has this id." } };
  const typed = validated.value.approver?.trim();
  const approver = typed ? `${operator.name} (${typed})` : operator.name;
  const reason = validated.value.reason?.trim() || null;
  const intention = {
    by: operator.name,
    action: verdict === "approved" ? "approve" : "deny",
    key: row.key,
    subject: id,
  };
  return asOperator(storage, intention, async (): Promise<Attempt<Approval>> => {
    // Refusing a call is always safe, so any approver may.
    const isJudged = toolbox && verdict === "approved" && row.state === "pending";
    const failure = isJudged && (await approveRefusal(storage, toolbox, approvalOf(row), operator));
    if (failure) return { ok: false, failure };
    const found = await store.decideApproval(id, { state: verdict, approver, reason });
    if (found?.decided) return { ok: true, value: approvalOf(found.approval) };
    return {
      ok: false,
      failure: { code: "already_decided", detail: CLOSED[(found?.approval ?? row).state] },
    };
  });
}
