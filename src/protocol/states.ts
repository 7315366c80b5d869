// Apart from the schemas, so that the command's help can list them without loading a validator.
export const INVOCATION_STATES = [
  "queued",
  "running",
  "parked",
  "completed",
  "failed",
  "unresolved",
  "reconciled",
] as const;
export const APPROVAL_STATES = ["pending", "approved", "denied", "expired", "cancelled"] as const;
export const DELIVERY_STATUSES = ["accepted", "coalesced", "duplicate", "ignored", "refused"] as const;

export type InvocationState = (typeof INVOCATION_STATES)[number];

const UNSETTLED = ["queued", "running", "parked"] as const;

/** Every way in which a run changes state. The store allows no other, and the manual's diagram shows these. */
export const TRANSITIONS = {
  claim: { from: [], to: "running", when: "a waiting call spends its key" },
  enqueue: { from: [], to: "queued", when: "a detached run is accepted" },
  start: { from: [], to: "running", when: "an MCP call is accepted and taken at once" },
  take: { from: ["queued", "parked"], to: "running", when: "a process takes it" },
  park: { from: ["running"], to: "parked", when: "it needs an approval, or is paused" },
  wake: { from: ["parked"], to: "queued", when: "its approval is decided" },
  requeue: { from: ["running"], to: "queued", when: "an outage, a shutdown or a crash" },
  complete: { from: ["running"], to: "completed", when: "it answers" },
  fail: { from: ["running"], to: "failed", when: "it fails, or is cancelled" },
  strand: { from: ["running"], to: "unresolved", when: "an effect is in doubt, or it cannot resume" },
  restore: { from: UNSETTLED, to: "unresolved", when: "a backup is restored" },
  reconcile: { from: ["unresolved"], to: "reconciled", when: "an operator records what happened" },
} as const satisfies Record<string, { from: readonly InvocationState[]; to: InvocationState; when: string }>;

export type Transition = keyof typeof TRANSITIONS;

/** A settled run never executes again. */
export function isSettled(state: InvocationState): boolean {
  return !(UNSETTLED as readonly string[]).includes(state);
}
