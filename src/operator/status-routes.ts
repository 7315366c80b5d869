import { z } from "zod";
import { readCharts } from "../admin/charts.ts";
import { dailyCostOf } from "../admin/views.ts";
import { exposureSchema } from "../protocol/exposure.ts";
import { chartsSchema } from "../protocol/operator-charts.ts";
import {
  agentSchema,
  dailyCostSchema,
  healthSchema,
  operatorSchema,
  type Series,
  seriesSchema,
} from "../protocol/operator-status.ts";
import { PERIOD_NAMES } from "../protocol/periods.ts";
import { within } from "./health.ts";
import { FILTER_TEXT, gives, type Route, type RouteResult, route } from "./route.ts";
import { STEP_SECONDS } from "./series.ts";

export const STATUS_ROUTES: Route[] = [
  {
    id: "getHealth",
    method: "GET",
    path: "/api/v1/health",
    summary: "Tell whether this process can take work",
    security: "none",
    successes: gives(healthSchema, "The store can be written, and the server is not shutting down."),
    problems: ["unavailable"],
    answer: ({ checkHealth }) => checkHealth(),
  },
  {
    id: "getOpenApi",
    method: "GET",
    path: "/openapi.json",
    summary: "Read this document",
    security: "none",
    successes: gives(z.looseObject({ openapi: z.string() }), "Both listeners, and every error code."),
    problems: [],
    answer: async ({ describeApi }) => ({ ok: true, value: await describeApi() }),
  },
  {
    id: "getMe",
    method: "GET",
    path: "/api/v1/me",
    summary: "Tell who this credential is",
    security: "operator",
    role: "any",
    successes: gives(operatorSchema, "The operator's name and roles."),
    problems: [],
    answer: ({ operator }) => ({ ok: true, value: operator }),
  },
  {
    id: "listAgents",
    method: "GET",
    path: "/api/v1/agents",
    summary: "List the agents, with their routes, tools and load warnings",
    security: "operator",
    successes: gives(z.array(agentSchema), "Every agent, by name."),
    problems: ["unavailable"],
    async answer({ host }): Promise<RouteResult> {
      const { describeAgents } = await import("./agents.ts");
      return { ok: true, value: describeAgents(host.project, await host.storage.store.listPauses()) };
    },
  },
  route({
    id: "getExposure",
    method: "GET",
    path: "/api/v1/exposure",
    summary: "Tell the most that a wholly obedient model could do on each route",
    description: "It may overstate, and never understates.",
    security: "operator",
    query: z.strictObject({ agent: FILTER_TEXT }),
    exampleQuery: { agent: "clerk" },
    successes: gives(exposureSchema, "What sekisho exposure --json prints."),
    problems: ["not_found"],
    async answer({ host: { project }, query }): Promise<RouteResult> {
      const agent = query.agent ? project.findAgent(query.agent) : undefined;
      if (query.agent && !agent)
        return { ok: false, failure: { code: "not_found", detail: "No agent has this name." } };
      const { exposureOf } = await import("../exposure/exposure.ts");
      return { ok: true, value: exposureOf(project, agent) };
    },
  }),
  route({
    id: "listCosts",
    method: "GET",
    path: "/api/v1/costs",
    summary: "List what model calls cost, by agent and day",
    description: "It covers every process, and outlasts pruning.",
    security: "operator",
    query: z.strictObject({
      days: z.coerce
        .number()
        .int()
        .min(1)
        .max(366)
        .default(30)
        .describe("How many UTC days, today included."),
      agent: FILTER_TEXT,
    }),
    exampleQuery: { days: "7", agent: "clerk" },
    successes: gives(z.array(dailyCostSchema), "Newest first, and then by agent."),
    problems: ["unavailable"],
    answer: async ({ host, query }) => ({
      ok: true,
      value: (await host.storage.store.listCosts(query.days, query.agent)).map(dailyCostOf),
    }),
  }),
  route({
    id: "getCharts",
    method: "GET",
    path: "/api/v1/charts",
    summary: "Count the runs that ended in a period, with their tool calls, approvals and cost",
    description: "It covers every process, and outlasts restarts and pruning.",
    security: "operator",
    query: z.strictObject({ period: z.enum(PERIOD_NAMES).default("24h"), agent: FILTER_TEXT }),
    exampleQuery: { period: "7d", agent: "clerk" },
    successes: gives(chartsSchema, "The period as a whole, by step and by agent."),
    problems: ["unavailable"],
    async answer({ host, query }): Promise<RouteResult> {
      await within(host.refusals.flush());
      return { ok: true, value: await readCharts(host.storage.store, query.period, query.agent) };
    },
  }),
  route({
    id: "getSeries",
    method: "GET",
    path: "/api/v1/series",
    summary: "Read this process's last hour of traffic",
    description: "It is kept in memory, so a restart empties it. For history, read /api/v1/charts.",
    security: "operator",
    query: z.strictObject({
      after: z.iso.datetime({ offset: true }).optional().describe("Only later points."),
    }),
    exampleQuery: { after: "2026-01-31T09:00:00Z" },
    successes: gives(seriesSchema, "One point for each step, oldest first."),
    problems: [],
    answer({ host, monitor, query }): RouteResult {
      const points = monitor.series.pointsAfter(query.after);
      const value: Series = {
        step_seconds: STEP_SECONDS,
        concurrency_limit: host.runner.executions.slots.capacity,
        points,
      };
      return { ok: true, value };
    },
  }),
  {
    id: "getMetrics",
    method: "GET",
    path: "/metrics",
    summary: "Read the Prometheus metrics",
    security: "operator",
    successes: [
      { status: 200, description: "The text format.", schema: z.string(), mediaType: "text/plain" },
    ],
    problems: [],
    answer: async ({ monitor }) => ({
      ok: true,
      value: await monitor.scrape(),
      headers: { "content-type": "text/plain; version=0.0.4; charset=utf-8" },
    }),
  },
];
