// The inbox as an operator is shown it.
import type { Attempt } from "../problems/render.ts";
import type { Alert } from "../protocol/inbox.ts";
import type { Inbox, WaitingApproval } from "../protocol/operator.ts";
import { type AlertRow, alertId } from "../store/operations/alerts.ts";
import type { PendingApproval } from "../store/operations/pending-approvals.ts";
import type { Store } from "../store/store.ts";
import { approvalOf, isoTime, summaryOf } from "./views.ts";

export async function readInbox(store: Store, limit: number): Promise<Inbox> {
  const { counts, total, alerts, approvals, unresolved, approved_then_failed, failed } =
    await store.readInbox(limit);
  return {
    counts,
    total,
    alerts: alerts.map(alertOf),
    approvals: approvals.map(waitingApprovalOf),
    unresolved: unresolved.map(summaryOf),
    approved_then_failed: approved_then_failed.map(summaryOf),
    failed: failed.map(summaryOf),
  };
}

export function waitingApprovalOf(row: PendingApproval): WaitingApproval {
  return { ...approvalOf(row), run: summaryOf(row.run) };
}

/** Hides an alert until what it tells of happens again. */
export async function dismissAlert(store: Store, id: string): Promise<Attempt<Alert>> {
  const row = (await store.readAlerts()).find((alert) => alertId(alert) === id);
  if (!row) {
    const detail = "No such alert is raised. Its cause may have ended, or someone may have dismissed it.";
    return { ok: false, failure: { code: "not_found", detail } };
  }
  if (row.kind === "outbox_stuck") {
    const detail = "This alert stays for as long as its messages are stuck.";
    return { ok: false, failure: { code: "wrong_state", detail } };
  }
  await store.dismissAlert(id);
  return { ok: true, value: alertOf(row) };
}

function alertOf(row: AlertRow): Alert {
  const { kind, subject, count, last_at, key = null } = row;
  return {
    id: alertId(row),
    kind,
    subject,
    ...wordsFor(row),
    count,
    last_at: isoTime(last_at),
    invocation_id: key,
  };
}

function wordsFor({
  kind,
  subject,
  count,
  code,
  cause,
}: AlertRow): Pick<Alert, "title" | "detail" | "next_action"> {
  const refusedRuns = `It was refused in ${count === 1 ? "one run" : `at least ${count} runs`}, and has not worked since.`;
  switch (kind) {
    case "tool_credential":
      return {
        title: `The credential of the tool ${subject} is refused`,
        detail: refusedRuns,
        next_action: "Renew the secret or widen what it may do, then reload.",
      };
    case "provider_credential":
      return {
        title: `The API key of the provider ${subject} is refused`,
        detail: refusedRuns,
        next_action: "Replace the key and reload, then retry the runs that failed.",
      };
    case "hook_refusing":
      return {
        title: `The hook ${subject} keeps refusing deliveries`,
        detail: `It has refused at least ${count}, the latest with ${code}. ${cause ?? ""}`.trim(),
        next_action:
          "If they are your sender's, remove the cause and have them sent again. None of them ran.",
      };
    case "outbox_stuck":
      return {
        title: `Outgoing messages for ${subject} are stuck`,
        detail: `${count === 1 ? "One waits" : `${count} wait`}. ${cause ?? "The oldest was due over five minutes ago."}`,
        next_action:
          "Check the receiver, and that the settings give its URL. No message is lost, and each is tried again.",
      };
  }
}
