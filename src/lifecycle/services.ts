import { hostname } from "node:os";
import type { Verdict } from "../gate/gate.ts";
import type { RunServices } from "../run/context.ts";
import type { WorkerLedger } from "../sandbox/sandbox.ts";
import type { ApprovalStatus } from "../store/operations/approvals.ts";
import type { Store } from "../store/store.ts";
import type { Lease } from "./lease.ts";

/** The services of a run that the store provides. */
export function storeServices(store: Store): Pick<RunServices, "reserveDailyTokens" | "checkApproval"> {
  return {
    async reserveDailyTokens(agent, amounts) {
      const grant = await store.reserveDailyTokens(agent, amounts);
      if (!grant) return undefined;
      return {
        tokens: grant.tokens,
        settle: (spent) => store.addDailyTokens(agent, grant.day, spent - grant.tokens),
      };
    },
    async checkApproval(id) {
      const approval = await store.checkApproval(id);
      if (approval?.state === "pending") return { openForMs: approval.expires_at - approval.read_at };
      return approval ? verdictOf(approval) : { verdict: "expired" };
    },
  };
}

function verdictOf({
  state,
  approver,
  reason,
  created_at,
  expires_at,
  decided_at,
  read_at,
}: ApprovalStatus): Verdict {
  const decision = { approver: approver ?? undefined, reason: reason ?? undefined };
  if (state === "denied") return { verdict: "denied", ...decision };
  // A yes goes stale too: it must be used within the time that the person was given to say it.
  const isFresh = state === "approved" && read_at - (decided_at ?? 0) <= expires_at - created_at;
  return { verdict: isFresh ? "approved" : "expired", ...decision };
}

/** One pool for each state folder on each host, even where several hosts share the store. */
export function workerLedger(store: Store, lease: Lease, stateDir: string): WorkerLedger {
  const pool = `${hostname()}:${stateDir}`;
  return {
    acquire: async (worker, capacity) =>
      store.acquireWorker({ ...worker, pool, owner: (await lease.currentTerm()).owner }, capacity),
    release: (id) => store.releaseWorker(id),
  };
}
