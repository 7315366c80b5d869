import { acquireWorker, addDailyTokens, releaseWorker, reserveDailyTokens } from "./operations/allowances.ts";
import { checkApproval, decideApproval } from "./operations/approvals.ts";
import {
  countInbox,
  dismissRun,
  probeWrite,
  queueDepth,
  readInbox,
  readOutbox,
} from "./operations/attention.ts";
import { acceptDelivery, recordDelivery } from "./operations/deliveries.ts";
import {
  listApprovals,
  listDeliveries,
  listRuns,
  listTopic,
  readRunRecords,
  readWholeRun,
  walkRuns,
} from "./operations/listings.ts";
import { advanceCursor, join, lockMeta, ping } from "./operations/meta.ts";
import { markDelivered, postponeMessage, takeMessages } from "./operations/outbox.ts";
import { abandonRun, heldRuns, reap, registerOwner, renewOwner, retireOwner } from "./operations/owners.ts";
import { enqueue, enqueueRetry, quarantineRun, returnRun, takeRuns } from "./operations/queue.ts";
import { hasLiveOwner, holdUnfinished } from "./operations/restore.ts";
import { clock, pruneDeliveries, prunedAmong, pruneMarks, pruneRuns } from "./operations/retention.ts";
import { append, claim, readBlob, readRun, reconcile } from "./operations/runs.ts";
import type { Operation } from "./sql.ts";

/** These change nothing, so they take no lock and still work on a full disk. */
const READS = {
  clock,
  countInbox,
  hasLiveOwner,
  heldRuns,
  listApprovals,
  listDeliveries,
  listRuns,
  listTopic,
  ping,
  prunedAmong,
  queueDepth,
  readBlob,
  readInbox,
  readOutbox,
  readRun,
  readRunRecords,
  readWholeRun,
  walkRuns,
};

/** Each of these is one transaction, durable before it resolves. */
const WRITES = {
  abandonRun,
  acceptDelivery,
  acquireWorker,
  addDailyTokens,
  advanceCursor,
  append,
  checkApproval,
  claim,
  decideApproval,
  dismissRun,
  enqueue,
  enqueueRetry,
  holdUnfinished,
  join,
  lockMeta,
  markDelivered,
  postponeMessage,
  probeWrite,
  pruneDeliveries,
  pruneMarks,
  pruneRuns,
  quarantineRun,
  reap,
  reconcile,
  recordDelivery,
  registerOwner,
  releaseWorker,
  renewOwner,
  reserveDailyTokens,
  retireOwner,
  returnRun,
  takeMessages,
  takeRuns,
};

export const OPERATIONS = { ...READS, ...WRITES };
export type OperationName = keyof typeof OPERATIONS;

export function isRead(name: OperationName): boolean {
  return name in READS;
}

export function startOperation(name: OperationName, args: unknown[]): Operation<unknown> {
  return (OPERATIONS[name] as (...args: unknown[]) => Operation<unknown>)(...args);
}
