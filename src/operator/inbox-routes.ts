// The routes for the work that waits for a person.
import { z } from "zod";
import { dismissAlert, readInbox, waitingApprovalOf } from "../admin/inbox.ts";
import { dismissRuns, retryRuns } from "../admin/remedy.ts";
import { summaryOf } from "../admin/views.ts";
import type { Host } from "../lifecycle/host.ts";
import { SAMPLE_KEY } from "../problems/samples.ts";
import {
  alertSchema,
  inboxListSchema,
  type Remedy,
  type RemedyOutcome,
  remedyOutcomeSchema,
  selectionSchema,
} from "../protocol/inbox.ts";
import { inboxSchema, runSummarySchema, waitingApprovalSchema } from "../protocol/operator.ts";
import { validate } from "../system/validate.ts";
import {
  BY_NUMBER,
  cursorLike,
  EXAMPLE_PAGE,
  FILTER_TEXT,
  gives,
  numericCursor,
  pageOf,
  type Route,
  type RouteResult,
  route,
} from "./route.ts";

const EXAMPLE_SELECTION = { invocation_ids: [SAMPLE_KEY] };

function together(
  remedy: Remedy,
  summary: string,
  act: (host: Host, by: string, keys: string[]) => Promise<RemedyOutcome[]>,
): Route {
  return {
    id: `${remedy}Invocations`,
    method: "POST",
    path: `/api/v1/inbox/${remedy}`,
    summary,
    description: "Each run is an action of its own, so read each outcome. The request is safe to repeat.",
    security: "operator",
    body: { schema: selectionSchema, example: EXAMPLE_SELECTION },
    successes: gives(z.array(remedyOutcomeSchema), "What became of each run, in the order asked."),
    problems: [],
    async answer({ host, operator, body }): Promise<RouteResult> {
      const selection = validate(body, selectionSchema, EXAMPLE_SELECTION);
      if (!selection.ok) return selection;
      return { ok: true, value: await act(host, operator.name, selection.value.invocation_ids) };
    },
  };
}

export const INBOX_ROUTES: Route[] = [
  route({
    id: "getInbox",
    method: "GET",
    path: "/api/v1/inbox",
    summary: "List the work that waits for a person",
    security: "operator",
    // Not strict, since programs were written when this ignored its query.
    query: z.object({ limit: BY_NUMBER.limit }),
    exampleQuery: { limit: 5 },
    successes: gives(inboxSchema, "Every alert, the first of each list, and how many there are."),
    problems: ["unavailable"],
    answer: async ({ host, query }) => ({
      ok: true,
      value: await readInbox(host.storage.store, query.limit),
    }),
  }),
  route({
    id: "listWaitingApprovals",
    method: "GET",
    path: "/api/v1/inbox/approvals",
    summary: "List or search the approvals that wait, each with its run",
    security: "operator",
    query: z.strictObject({
      q: FILTER_TEXT.describe(
        "Words in the call or in its run's summary, a fact's value, a request_id, or the first eight or more characters of a key or an approval's id.",
      ),
      agent: FILTER_TEXT,
      limit: BY_NUMBER.limit,
      cursor: cursorLike(/^\d{1,15}_[\w-]{1,64}$/),
    }),
    exampleQuery: { q: "refund 4711", agent: "clerk", limit: 50, cursor: `1767225600000_${SAMPLE_KEY}` },
    successes: gives(z.array(waitingApprovalSchema), "A page of approvals, the soonest to expire first."),
    problems: ["unavailable"],
    answer({ host, query }) {
      const [expiry, id] = query.cursor?.split("_") ?? [];
      const cursor = id === undefined ? undefined : { expires_at: Number(expiry), id };
      return pageOf(
        query.limit,
        (limit) => host.storage.store.listPendingApprovals({ ...query, limit, cursor }),
        waitingApprovalOf,
        (last) => `${last.expires_at}_${last.id}`,
      );
    },
  }),
  route({
    id: "listInboxRuns",
    method: "GET",
    path: "/api/v1/inbox/runs",
    summary: "Page through one of the inbox's lists of runs",
    security: "operator",
    query: z.strictObject({
      list: inboxListSchema.default("failed"),
      agent: FILTER_TEXT,
      reason: FILTER_TEXT,
      ...BY_NUMBER,
    }),
    exampleQuery: { list: "failed", agent: "clerk", reason: "provider_error", ...EXAMPLE_PAGE },
    successes: gives(z.array(runSummarySchema), "A page of runs, oldest first."),
    problems: ["unavailable"],
    answer: ({ host, query }) =>
      pageOf(
        query.limit,
        (limit) => host.storage.store.listInboxRuns({ ...query, limit, cursor: numericCursor(query.cursor) }),
        summaryOf,
      ),
  }),
  together("retry", "Retry several runs", retryRuns),
  together("dismiss", "Take several runs out of the inbox", (host, by, keys) =>
    dismissRuns(host.storage, by, keys),
  ),
  {
    id: "dismissAlert",
    recordedAs: "dismiss_alert",
    method: "POST",
    path: "/api/v1/inbox/alerts/:id/dismiss",
    summary: "Hide an alert until what it tells of happens again",
    security: "operator",
    parameters: { id: "The alert's id." },
    successes: gives(alertSchema, "The alert as it stood."),
    problems: ["not_found", "wrong_state", "unavailable"],
    answer: ({ host, parameter }) => dismissAlert(host.storage.store, parameter),
  },
];
