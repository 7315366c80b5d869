import { z } from "zod";
import { actionOf } from "../admin/actions.ts";
import { type Decision, decideApproval, EXAMPLE_DECISION } from "../admin/decide.ts";
import { explainRequest } from "../admin/explain-request.ts";
import { approvalOf, deliveryOf, isoTime, messageOf } from "../admin/views.ts";
import type { Host } from "../lifecycle/host.ts";
import { requestIdIn } from "../protocol/ids.ts";
import {
  actionSchema,
  approvalSchema,
  approvalStateSchema,
  decisionSchema,
  deliverySchema,
  deliveryStatusSchema,
  messageSchema,
  type OutboxState,
  outboxSchema,
  requestFateSchema,
} from "../protocol/operator-records.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { KEPT_REFUSALS } from "../store/operations/refusals.ts";
import { within } from "./health.ts";
import {
  BY_NAME,
  BY_NUMBER,
  EXAMPLE_PAGE,
  EXAMPLE_SEARCH,
  FILTER_TEXT,
  gives,
  numericCursor,
  pageOf,
  type Route,
  type RouteResult,
  route,
  SEARCH,
} from "./route.ts";

function deciding(verb: string, verdict: Decision["verdict"], summary: string): Route {
  return {
    id: `${verb}Call`,
    method: "POST",
    path: `/api/v1/approvals/:id/${verb}`,
    summary,
    security: "operator",
    role: "approver",
    parameters: { id: "The approval's id." },
    body: { schema: decisionSchema, example: EXAMPLE_DECISION, optional: true },
    successes: gives(approvalSchema, "The decided approval."),
    problems: ["not_found", "already_decided", "audit_mismatch", "unavailable"],
    answer: ({ host, operator, parameter: id, body }) =>
      decideApproval(host.storage, host.project.toolbox, {
        id,
        verdict,
        written: host.deployments.redactor.json(body),
        operator,
      }),
  };
}

async function outboxOf({ storage, project }: Host): Promise<OutboxState[]> {
  const waiting = new Map((await storage.store.readOutbox()).map((row) => [row.destination, row]));
  return [...new Set([...project.destinations.keys(), ...waiting.keys()])].sort().map((destination) => {
    const { pending = 0, not_before = null, last_error = null } = waiting.get(destination) ?? {};
    const configured = project.destinations.has(destination);
    return { destination, configured, pending, next_attempt_at: isoTime(not_before), last_error };
  });
}

export const RECORD_ROUTES: Route[] = [
  route({
    id: "listApprovals",
    method: "GET",
    path: "/api/v1/approvals",
    summary: "List approvals, each with its exact call",
    security: "operator",
    query: z.strictObject({ state: approvalStateSchema.default("pending"), ...BY_NAME }),
    exampleQuery: { state: "pending", ...EXAMPLE_PAGE },
    successes: gives(z.array(approvalSchema), "A page of approvals, oldest first."),
    problems: ["unavailable"],
    answer: ({ host, query: { state, cursor, limit: size } }) =>
      pageOf(size, (limit) => host.storage.store.listApprovals(state, { cursor, limit }), approvalOf),
  }),
  deciding("approve", "approved", "Let one exact call run, once"),
  deciding("deny", "denied", "Refuse a call"),
  route({
    id: "listDeliveries",
    method: "GET",
    path: "/api/v1/deliveries",
    summary: "List or search what hooks received, with the reason for each delivery that started no run",
    description: `Of refused deliveries, each hook keeps the newest ${KEPT_REFUSALS.deliveries} for each code.`,
    security: "operator",
    query: z.strictObject({
      status: deliveryStatusSchema.optional(),
      route: FILTER_TEXT,
      q: SEARCH,
      ...BY_NUMBER,
    }),
    exampleQuery: { status: "ignored", ...EXAMPLE_SEARCH },
    successes: gives(z.array(deliverySchema), "A page of deliveries, newest first."),
    problems: ["unavailable"],
    answer: ({ host, query }) =>
      pageOf(
        query.limit,
        async (limit) => {
          await within(host.refusals.flush());
          return host.storage.store.listDeliveries({ ...query, limit, cursor: numericCursor(query.cursor) });
        },
        deliveryOf,
      ),
  }),
  {
    id: "explainRequest",
    method: "GET",
    path: "/api/v1/requests/:id",
    summary: "Tell whether a request was refused, or started the run under its key",
    security: "operator",
    parameters: { id: "The request_id." },
    successes: gives(requestFateSchema, "What became of it."),
    problems: ["not_found", "unavailable"],
    async answer({ host, parameter }): Promise<RouteResult> {
      await within(host.refusals.flush());
      const id = requestIdIn(parameter);
      const value = id && (await explainRequest(host.storage.store, id));
      const detail =
        "No refusal of this request is kept, and it names no run's key. For a webhook, search the deliveries.";
      return value ? { ok: true, value } : { ok: false, failure: { code: "not_found", detail } };
    },
  },
  route({
    id: "listTopicMessages",
    method: "GET",
    path: "/api/v1/topics/:name",
    summary: "List what agents published to a topic",
    security: "operator",
    parameters: { name: "The topic, without topic://." },
    query: z.strictObject(BY_NAME),
    exampleQuery: EXAMPLE_PAGE,
    successes: gives(z.array(messageSchema), "A page of messages, newest first."),
    problems: ["not_found", "unavailable"],
    async answer({ host, parameter: topic, query: { cursor, limit: size } }): Promise<RouteResult> {
      const page = await pageOf(
        size,
        (limit) => host.storage.store.listTopic(topic, { cursor, limit }),
        messageOf,
      );
      const topics = [...host.project.agents.values()].flatMap(({ inline }) => inline.topics);
      if (page.value.length > 0 || cursor !== undefined || topics.includes(topic)) return page;
      const detail = `No agent may publish to this topic, and it has no messages.${didYouMean(topic, topics)}`;
      return { ok: false, failure: { code: "not_found", detail } };
    },
  }),
  route({
    id: "listActions",
    method: "GET",
    path: "/api/v1/actions",
    summary: "List what operators have done, each under a verified name",
    security: "operator",
    query: z.strictObject(BY_NUMBER),
    exampleQuery: EXAMPLE_PAGE,
    successes: gives(z.array(actionSchema), "A page of actions, newest first."),
    problems: ["unavailable"],
    answer: ({ host: { storage }, query }) =>
      pageOf(
        query.limit,
        (limit) => storage.store.listActions({ limit, cursor: numericCursor(query.cursor) }),
        (row) => actionOf(storage, row),
      ),
  }),
  {
    id: "getOutbox",
    method: "GET",
    path: "/api/v1/outbox",
    summary: "Show what waits to be sent to each destination",
    security: "operator",
    successes: gives(z.array(outboxSchema), "Each destination that is configured or has messages waiting."),
    problems: ["unavailable"],
    answer: async ({ host }) => ({ ok: true, value: await outboxOf(host) }),
  },
];
