import type { Storage } from "../lifecycle/storage.ts";
import type { Attempt } from "../problems/render.ts";
import { parseKey } from "../protocol/ids.ts";
import { type Approval, decisionSchema } from "../protocol/operator-records.ts";
import { validate } from "../system/validate.ts";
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
  /** The reason and the approver's name, as they were written. */
  written: unknown;
  /** What let the approver in. Unlike their name, it is verified. */
  credential: string;
}

export async function decideApproval({ store }: Storage, decision: Decision): Promise<Attempt<Approval>> {
  const { verdict, credential } = decision;
  const validated = validate(decision.written, decisionSchema, EXAMPLE_DECISION);
  if (!validated.ok) return validated;
  const name = validated.value.approver?.trim();
  const approver = name ? `${credential} (${name})` : credential;
  const reason = validated.value.reason?.trim() || null;
  const id = parseKey(decision.id);
  const found = id && (await store.decideApproval(id, { state: verdict, approver, reason }));
  if (!found) return { ok: false, failure: { code: "not_found", detail: "No approval has this id." } };
  if (found.decided) return { ok: true, value: approvalOf(found.approval) };
  return { ok: false, failure: { code: "already_decided", detail: CLOSED[found.approval.state] } };
}
