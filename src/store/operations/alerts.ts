// What keeps going wrong. Each alert is worked out from records that are stored anyway, so it costs a run nothing,
// is the same on every node, and ends once its cause does.
import type { Alert } from "../../protocol/inbox.ts";
import type { DeliveryRow } from "../records.ts";
import { all, first, type Operation, padded, placeholders } from "../sql.ts";
import { readMeta, setMeta } from "./meta.ts";
import { readOutbox } from "./outbox.ts";
import { splitBy } from "./paging.ts";
import { clock } from "./retention.ts";
import { taggedIds } from "./tagged-runs.ts";
import type { Tag } from "./tags.ts";

const MINUTE_MS = 60_000;
const REMEMBERED_MS = 7 * 24 * 60 * MINUTE_MS;
const COMPARED = 100;
const REFUSALS_IN_A_ROW = 3;
/** So many in so short a time raise an alert even while other deliveries are taken. */
const REFUSALS_AMONG_OTHERS = { count: 10, withinMs: 15 * MINUTE_MS };
const FAILED_SENDS = 3;
const OVERDUE_MS = 5 * MINUTE_MS;

export interface AlertRow extends Pick<Alert, "kind" | "subject" | "count"> {
  last_at: number | null;
  key?: string;
  /** The latest refusal's code, and its reason or the latest error. */
  code?: string | null;
  cause?: string | null;
}

export const alertId = ({ kind, subject }: Pick<AlertRow, "kind" | "subject">): string =>
  `${kind}:${subject}`;

export function* readAlerts(): Operation<AlertRow[]> {
  const nowMs = yield* clock();
  return [
    ...(yield* refusedCredentials("provider_credential", nowMs)),
    ...(yield* refusedCredentials("tool_credential", nowMs)),
    ...(yield* refusingHooks(nowMs)),
    ...(yield* stuckDestinations(nowMs)),
  ];
}

/** Only what happens from now on counts towards this alert. */
export function* dismissAlert(id: string): Operation<void> {
  yield* setMeta(`dismissed ${id}`, String(yield* clock()));
}

function* countedAfter(kind: Alert["kind"], subject: string, nowMs: number): Operation<number> {
  const dismissedAt = yield* readMeta(`dismissed ${alertId({ kind, subject })}`);
  return Math.max(nowMs - REMEMBERED_MS, Number(dismissedAt ?? 0));
}

const CREDENTIAL_TAGS = {
  tool_credential: { refused: "credential_refused", accepted: "succeeded" },
  provider_credential: { refused: "provider_credential_refused", accepted: "provider_answered" },
} as const;

/** The tools or providers that refused a run, where no run that ended later got through. */
function* refusedCredentials(kind: keyof typeof CREDENTIAL_TAGS, nowMs: number): Operation<AlertRow[]> {
  const { refused, accepted } = CREDENTIAL_TAGS[kind];
  const alerts: AlertRow[] = [];
  for (const [, subject] of yield* splitBy("run_tags", "name", [["kind", refused]], [[refused]])) {
    if (!subject) continue;
    const refusals = yield* latestTagged(refused, subject, yield* countedAfter(kind, subject, nowMs));
    if (refusals.length === 0) continue;
    const [success] = yield* latestTagged(accepted, subject, 0);
    // A run with both tags has a call that was refused and one that was not, so its credential works.
    const standing = refusals.filter(({ settled_at }) => settled_at > (success?.settled_at ?? 0));
    const [last] = standing;
    if (last) alerts.push({ kind, subject, count: standing.length, last_at: last.settled_at, key: last.key });
  }
  return alerts;
}

/** Tags are in the order that runs began, and one that waited for approval may end long after those that follow it. */
function* latestTagged(
  kind: Tag[0],
  name: string,
  afterMs: number,
): Operation<{ key: string; settled_at: number }[]> {
  const ids = padded(yield* taggedIds([[kind, name]], { limit: COMPARED }));
  if (ids.length === 0) return [];
  const rows = yield* all<{ key: string; settled_at: number }>(
    `SELECT key, settled_at FROM invocations WHERE id IN (${placeholders(ids)})`,
    ...ids,
  );
  return rows
    .filter(({ settled_at }) => settled_at > afterMs)
    .sort((one, other) => other.settled_at - one.settled_at);
}

const LAST_TAKEN = ["accepted", "coalesced", "duplicate", "ignored"].map(
  (status) => `SELECT * FROM (
    SELECT received_at FROM deliveries WHERE status = '${status}' AND route = ? ORDER BY id + 0 DESC LIMIT 1) AS one`,
);

function* refusingHooks(nowMs: number): Operation<AlertRow[]> {
  const kind = "hook_refusing";
  const alerts: AlertRow[] = [];
  for (const [, route = ""] of yield* splitBy(
    "deliveries",
    "route",
    [["status", "refused"]],
    [["refused"]],
  )) {
    const subject = route.replace(/^hook:/, "");
    const refusals = yield* all<DeliveryRow>(
      `SELECT code, reason, received_at FROM deliveries WHERE status = 'refused' AND route = ? AND received_at > ?
       ORDER BY id + 0 DESC LIMIT ${COMPARED}`,
      route,
      yield* countedAfter(kind, subject, nowMs),
    );
    const [last] = refusals;
    if (!last || refusals.length < REFUSALS_IN_A_ROW) continue;
    const taken = yield* first<{ latest: number | null }>(
      `SELECT max(received_at) AS latest FROM (${LAST_TAKEN.join(" UNION ALL ")}) AS taken`,
      ...LAST_TAKEN.map(() => route),
    );
    const after = (ms: number): number => refusals.filter(({ received_at }) => received_at > ms).length;
    const [inARow, lately] = [after(taken?.latest ?? 0), after(nowMs - REFUSALS_AMONG_OTHERS.withinMs)];
    if (inARow < REFUSALS_IN_A_ROW && lately < REFUSALS_AMONG_OTHERS.count) continue;
    const { code, reason: cause, received_at: last_at } = last;
    alerts.push({ kind, subject, count: Math.max(inARow, lately), last_at, code, cause });
  }
  return alerts;
}

function* stuckDestinations(nowMs: number): Operation<AlertRow[]> {
  return (yield* readOutbox())
    .filter(
      ({ attempts, last_error, not_before }) =>
        (last_error !== null && attempts >= FAILED_SENDS) || not_before < nowMs - OVERDUE_MS,
    )
    .map(({ destination, pending, last_error }) => ({
      kind: "outbox_stuck",
      subject: destination,
      count: pending,
      last_at: null,
      cause: last_error,
    }));
}
