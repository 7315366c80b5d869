import { actionsOn, finishAction, listActions, recordAction } from "./operations/actions.ts";
import { dismissAlert, readAlerts } from "./operations/alerts.ts";
import { acquireWorker, releaseWorker, reserveDailyTokens } from "./operations/allowances.ts";
import { checkApproval, decideApproval } from "./operations/approvals.ts";
import {
  countInbox,
  dismissRun,
  listInboxRuns,
  probeWrite,
  queueDepth,
  readInbox,
} from "./operations/attention.ts";
import { readCharts } from "./operations/charts.ts";
import { listCosts } from "./operations/costs.ts";
import { acceptDelivery, recordDelivery } from "./operations/deliveries.ts";
import { describeRuns, hasUntaggedRuns, readUndescribedRuns, tagRuns } from "./operations/indexing.ts";
import {
  listApprovals,
  listDeliveries,
  listTopic,
  readRunRecords,
  readWholeRun,
  walkRuns,
} from "./operations/listings.ts";
import { admitMcpCall, keepRead, markSent, releaseRead, settledAmong } from "./operations/mcp-calls.ts";
import { advanceCursor, join, lockMeta, ping, setMeta } from "./operations/meta.ts";
import { markDelivered, markShown, postponeMessage, readOutbox, takeMessages } from "./operations/outbox.ts";
import { abandonRun, heldRuns, reap, registerOwner, renewOwner, retireOwner } from "./operations/owners.ts";
import { listPendingApprovals } from "./operations/pending-approvals.ts";
import { readNews } from "./operations/progress.ts";
import {
  enqueue,
  enqueueRetry,
  quarantineRun,
  returnRun,
  takeCancelledRun,
  takeRuns,
} from "./operations/queue.ts";
import { readRefusal, recordRefusals } from "./operations/refusals.ts";
import { hasLiveOwner, holdUnfinished } from "./operations/restore.ts";
import {
  aliveBetween,
  clock,
  eraseRuns,
  pruneDeliveries,
  prunedAmong,
  pruneMarks,
  pruneRuns,
  runsWith,
} from "./operations/retention.ts";
import { append, appendIf, claim, readBlob, readRun, reconcile } from "./operations/runs.ts";
import { listRuns } from "./operations/search.ts";
import { endSession, listSessions, openSession, readSession } from "./operations/sessions.ts";
import { readShared } from "./operations/shared.ts";
import {
  cancelRun,
  listPauses,
  pauseAgent,
  readReloadReports,
  readSignals,
  reportReload,
  requestReload,
  resumeAgent,
  wasReloadAskedWithin,
} from "./operations/signals.ts";
import { listThread, readExchanges, readUnresolvedIn } from "./operations/threads.ts";
import { takeTurn } from "./operations/turns.ts";
import type { StateChange } from "./records.ts";
import type { Operation } from "./sql.ts";

/** These change nothing, so they take no lock and still work on a full disk. */
const READS = {
  actionsOn,
  aliveBetween,
  clock,
  countInbox,
  hasLiveOwner,
  hasUntaggedRuns,
  heldRuns,
  listActions,
  listApprovals,
  listCosts,
  listDeliveries,
  listInboxRuns,
  listPauses,
  listPendingApprovals,
  listRuns,
  listSessions,
  listThread,
  listTopic,
  ping,
  prunedAmong,
  queueDepth,
  readAlerts,
  readBlob,
  readCharts,
  readExchanges,
  readInbox,
  readNews,
  readOutbox,
  readRefusal,
  readReloadReports,
  readRun,
  readRunRecords,
  readSession,
  readShared,
  readSignals,
  readUndescribedRuns,
  readUnresolvedIn,
  readWholeRun,
  runsWith,
  settledAmong,
  walkRuns,
  wasReloadAskedWithin,
};

/** Each of these is one transaction, durable before it resolves. */
const WRITES = {
  abandonRun,
  acceptDelivery,
  acquireWorker,
  admitMcpCall,
  advanceCursor,
  append,
  appendIf,
  cancelRun,
  checkApproval,
  claim,
  decideApproval,
  describeRuns,
  dismissAlert,
  dismissRun,
  endSession,
  enqueue,
  enqueueRetry,
  eraseRuns,
  finishAction,
  holdUnfinished,
  join,
  keepRead,
  lockMeta,
  markDelivered,
  markSent,
  markShown,
  openSession,
  pauseAgent,
  postponeMessage,
  probeWrite,
  pruneDeliveries,
  pruneMarks,
  pruneRuns,
  quarantineRun,
  reap,
  reconcile,
  recordAction,
  recordDelivery,
  recordRefusals,
  registerOwner,
  releaseRead,
  releaseWorker,
  renewOwner,
  reportReload,
  requestReload,
  reserveDailyTokens,
  resumeAgent,
  retireOwner,
  returnRun,
  tagRuns,
  setMeta,
  takeCancelledRun,
  takeMessages,
  takeRuns,
  takeTurn,
};

export const OPERATIONS = { ...READS, ...WRITES };
export type OperationName = keyof typeof OPERATIONS;

export function isRead(name: OperationName): boolean {
  return name in READS;
}

/** An operation's result, with the changes of state that it made. */
export interface Performed {
  value: unknown;
  changes: StateChange[];
}

export function* startOperation(name: OperationName, args: unknown[]): Operation<Performed> {
  const operation = (OPERATIONS[name] as (...args: unknown[]) => Operation<unknown>)(...args);
  const changes: StateChange[] = [];
  let step = operation.next([]);
  while (!step.done) {
    const { transition } = step.value;
    const rows = yield step.value;
    if (transition) changes.push(...rows.map((row) => changeOf(transition, row)));
    step = operation.next(rows);
  }
  return { value: step.value, changes };
}

export function changeOf(transition: StateChange["transition"], row: unknown): StateChange {
  const { key, request_id, agent, route, reason, effects } = row as StateChange;
  return { transition, key, request_id, agent, route, reason, effects };
}
