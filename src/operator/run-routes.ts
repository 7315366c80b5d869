import { z } from "zod";
import { readRunDetail } from "../admin/detail.ts";
import { dismissRun } from "../admin/dismiss.ts";
import { prepareSearch } from "../admin/prepare-search.ts";
import { EXAMPLE_REVIEW, reconcileRun } from "../admin/reconcile.ts";
import { retryRun } from "../admin/retry.ts";
import { sessionEntryOf, summaryOf, threadEntryOf } from "../admin/views.ts";
import { RUN_OUTCOMES } from "../protocol/activity.ts";
import {
  invocationStateSchema,
  retrySchema,
  runDetailSchema,
  runSummarySchema,
  sessionEntrySchema,
  threadEntrySchema,
} from "../protocol/operator.ts";
import { resolutionSchema, reviewSchema } from "../protocol/results.ts";
import { writeInSteps } from "../system/large-json.ts";
import { MOMENT_FORMS, parseMoment } from "../system/moment.ts";
import {
  BY_NUMBER,
  EXAMPLE_PAGE,
  EXAMPLE_SEARCH,
  FILTER_TEXT,
  gives,
  numericCursor,
  onRun,
  pageOf,
  type Route,
  type RouteResult,
  RUN_PARAMETER,
  route,
  SEARCH,
} from "./route.ts";

const INDEXING_PATIENCE_MS = 2000;
const MOMENT = z
  .string()
  .max(64)
  .refine((text) => parseMoment(text) !== undefined, `must be ${MOMENT_FORMS}, with + written as %2B`)
  .optional();
const parameters = RUN_PARAMETER;

export const RUN_ROUTES: Route[] = [
  route({
    id: "listInvocations",
    method: "GET",
    path: "/api/v1/invocations",
    summary: "List or search runs",
    security: "operator",
    query: z.strictObject({
      state: invocationStateSchema.optional(),
      agent: FILTER_TEXT,
      route: FILTER_TEXT,
      outcome: z.enum(RUN_OUTCOMES).optional().describe("With tool, it must be that tool's."),
      tool: FILTER_TEXT.describe("A tool that was called, whatever came of it."),
      policy: FILTER_TEXT.describe("One of the run's policies."),
      caller: FILTER_TEXT,
      thread: FILTER_TEXT.describe("A thread's id."),
      since: MOMENT.describe(`Created from this on: ${MOMENT_FORMS}.`),
      until: MOMENT.describe("Created before this, in the same forms."),
      q: SEARCH.describe(
        "A key or at least its first eight characters; the id of a run, request, approval or sender's delivery; a fact's whole value; or a thread's key.",
      ),
      ...BY_NUMBER,
    }),
    exampleQuery: {
      state: "failed",
      agent: "clerk",
      outcome: "denied",
      tool: "refund",
      policy: "refund_limit",
      caller: "caller:billing",
      thread: "0".repeat(64),
      since: "7d",
      until: "2026-01-31T09:00Z",
      ...EXAMPLE_SEARCH,
    },
    successes: gives(z.array(runSummarySchema), "A page of runs, newest first."),
    problems: ["unavailable"],
    async answer({ host: { storage }, query }): Promise<RouteResult> {
      const [since, until] = [query.since, query.until].map((text) => parseMoment(text ?? ""));
      const filters = { ...query, since, until, cursor: numericCursor(query.cursor) };
      const prepared = await prepareSearch(storage.store, filters, INDEXING_PATIENCE_MS);
      if (!prepared.ok) return prepared;
      return pageOf(query.limit, (limit) => storage.store.listRuns({ ...filters, limit }), summaryOf);
    },
  }),
  route({
    id: "readThread",
    method: "GET",
    path: "/api/v1/threads/:id",
    summary: "Read a thread's inputs and answers",
    security: "operator",
    parameters: { id: "The thread member of one of its runs." },
    query: z.strictObject(BY_NUMBER),
    exampleQuery: EXAMPLE_PAGE,
    successes: gives(z.array(threadEntrySchema), "A page of its runs that are not pruned, newest first."),
    problems: ["unavailable"],
    answer: ({ host, query, parameter }) =>
      pageOf(
        query.limit,
        (limit) => host.storage.store.listThread(parameter, { limit, cursor: numericCursor(query.cursor) }),
        threadEntryOf,
      ),
  }),
  route({
    id: "readSession",
    method: "GET",
    path: "/api/v1/sessions/:id",
    summary: "Read the calls of a gateway agent's session",
    security: "operator",
    parameters: { id: "The session member of one of its runs." },
    query: z.strictObject(BY_NUMBER),
    exampleQuery: EXAMPLE_PAGE,
    successes: gives(z.array(sessionEntrySchema), "A page of its runs that are not pruned, newest first."),
    problems: ["unavailable"],
    answer: ({ host, query, parameter }) =>
      pageOf(
        query.limit,
        (limit) =>
          host.storage.store.listThread(parameter, { limit, cursor: numericCursor(query.cursor) }, "session"),
        sessionEntryOf,
      ),
  }),
  {
    id: "inspectInvocation",
    method: "GET",
    path: "/api/v1/invocations/:id",
    summary: "Read one run, and verify its journal",
    security: "operator",
    parameters,
    successes: gives(runDetailSchema, "All that is stored of the run."),
    problems: ["not_found", "unavailable"],
    answer: onRun(async (key, { host }) => {
      const read = await readRunDetail(host.storage, key);
      return read.ok
        ? { ok: true, value: { ...read.value, journal: await writeInSteps(read.value.journal) } }
        : read;
    }),
  },
  {
    id: "reconcileInvocation",
    recordedAs: "reconcile",
    method: "POST",
    path: "/api/v1/invocations/:id/reconcile",
    summary: "Record what became of an unresolved run",
    description: "It runs nothing, and leaves the journal as it is. The same review may be sent again.",
    security: "operator",
    parameters,
    body: { schema: reviewSchema, example: EXAMPLE_REVIEW },
    successes: gives(resolutionSchema, "The signed receipt."),
    problems: ["not_found", "wrong_state", "stale_snapshot", "already_decided", "unavailable"],
    answer: onRun((key, { host, operator, body }) =>
      reconcileRun(host.storage, key, host.deployments.redactor.json(body), operator.name),
    ),
  },
  {
    id: "retryInvocation",
    recordedAs: "retry",
    method: "POST",
    path: "/api/v1/invocations/:id/retry",
    summary:
      "Queue a new run on the input of a detached one that failed with no effects, or was reconciled as having none",
    description: "A run is retried once: asking again gives the same new run.",
    security: "operator",
    parameters,
    successes: gives(retrySchema, "The new run's key."),
    problems: [
      "not_found",
      "wrong_state",
      "audit_mismatch",
      "agent_unavailable",
      "queue_full",
      "unavailable",
    ],
    answer: onRun((key, { host }) => retryRun(host, key)),
  },
  {
    id: "dismissInvocation",
    recordedAs: "dismiss",
    method: "POST",
    path: "/api/v1/invocations/:id/dismiss",
    summary: "Take a failed detached run, or one whose approved call failed, out of the inbox",
    security: "operator",
    parameters,
    successes: gives(
      runSummarySchema,
      "The run. One that was retried first has retried_as, and is not dismissed.",
    ),
    problems: ["not_found", "wrong_state", "unavailable"],
    answer: onRun((key, { host }) => dismissRun(host.storage, key)),
  },
];
