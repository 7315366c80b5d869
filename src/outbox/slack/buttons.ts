// What a message's controls carry, and so what a click brings back.
import type { Storage } from "../../lifecycle/storage.ts";

export type ButtonName = "approve" | "deny";

/** Both the block and the element in which a reason is typed. */
export const REASON_FIELD = "reason";

/**
 * The approval's id, with a proof that this button was offered for it. Slack signs a click on any message of the
 * app, and one that something else posted need not show the call.
 */
export function buttonValue({ digest }: Storage, name: ButtonName, approvalId: string): string {
  return `${approvalId}.${digest("button", name, approvalId)}`;
}

/** The approval that a clicked button was offered for, if it was. */
export function approvalOfButton(storage: Storage, name: ButtonName, value: string): string | undefined {
  const [id = ""] = value.split(".", 1);
  return value === buttonValue(storage, name, id) ? id : undefined;
}
