import type { IncomingHttpHeaders } from "node:http";
import { z } from "zod";
import { NO_SUCH_RUN } from "../admission/reply.ts";
import type { Host } from "../lifecycle/host.ts";
import type { RouteSpec, Success } from "../openapi/route-spec.ts";
import type { Attempt } from "../problems/render.ts";
import { SAMPLE_KEY } from "../problems/samples.ts";
import { parseKey } from "../protocol/ids.ts";
import type { Json, JsonObject } from "../protocol/json.ts";
import { NEXT_CURSOR_HEADER } from "../protocol/operator-records.ts";
import type { Operator } from "../protocol/roles.ts";
import type { HealthCheck } from "./health.ts";
import type { Monitor } from "./monitor.ts";

/** What every route may use. */
export interface Desk {
  host: Host;
  monitor: Monitor;
  checkHealth: HealthCheck;
  describeApi(): Promise<object>;
}

export interface Asked<Query> extends Desk {
  /** Who asks. On a route that is open, nobody, with no name and no role. */
  operator: Operator;
  /** The path's one `:name`, where it has one. */
  parameter: string;
  headers: IncomingHttpHeaders;
  query: Query;
  /** Parsed, and not yet validated. */
  body: Json;
}

/** The value is sent as JSON, unless the route's success has another media type. */
export type RouteResult = Attempt<unknown> & { headers?: Record<string, string> };

/** One row of the table that both serves the operator API and describes it. */
export interface Route<Query = unknown> extends RouteSpec {
  successes: readonly [Success];
  /** The name under which using this route is recorded, unless `answer` makes a record of its own. */
  recordedAs?: string;
  /** A value that passes for each member of `query`, to show a caller who sent a bad one. */
  exampleQuery?: JsonObject;
  answer(asked: Asked<Query>): Promise<RouteResult> | RouteResult;
}

/** Types `answer` by the route's own query. */
export function route<Query extends z.ZodObject>(
  row: Route<z.output<Query>> & { query: Query; exampleQuery: JsonObject },
): Route {
  return row as Route;
}

export const RUN_PARAMETER = { id: "The run's key: its invocation_id." };

export function onRun(act: (key: string, asked: Asked<unknown>) => Promise<RouteResult>): Route["answer"] {
  return (asked) => {
    const key = parseKey(asked.parameter);
    return key === undefined ? NO_SUCH_RUN : act(key, asked);
  };
}

export function gives(schema: z.ZodType, description: string, status = 200): [Success] {
  return [{ status, description, schema }];
}

const DEFAULT_LIMIT = 50;
const limit = z.coerce.number("must be a whole number").int().min(1).max(200).default(DEFAULT_LIMIT);
const CURSOR_RULE = `must be the ${NEXT_CURSOR_HEADER} header of the page before`;
const CURSOR_MEANING = `The ${NEXT_CURSOR_HEADER} header of the page before. The last page has none.`;

export function cursorLike(form: RegExp): z.ZodOptional<z.ZodString> {
  return z.string().regex(form, CURSOR_RULE).optional().describe(CURSOR_MEANING);
}

export const BY_NUMBER = { limit, cursor: cursorLike(/^\d{1,15}$/) };
export const BY_NAME = { limit, cursor: cursorLike(/^[\w-]{1,64}$/) };
export const EXAMPLE_PAGE = { limit: DEFAULT_LIMIT, cursor: "1042" };

/** Asks for one row more than the page holds, which tells whether another page follows. */
export async function pageOf<Row extends { id: string | number }>(
  size: number,
  read: (limit: number) => Promise<Row[]>,
  view: (row: Row) => object,
  cursorOf = (last: Row): string => String(last.id),
): Promise<RouteResult & { ok: true; value: object[] }> {
  const rows = await read(size + 1);
  const headers = rows.length > size ? { [NEXT_CURSOR_HEADER]: cursorOf(rows[size - 1] as Row) } : undefined;
  return { ok: true, value: rows.slice(0, size).map(view), headers };
}

export function numericCursor(cursor: string | undefined): number | undefined {
  return cursor === undefined ? undefined : Number(cursor);
}

export const FILTER_TEXT = z.string().trim().max(512).optional();
export const SEARCH = FILTER_TEXT.describe("A whole key, run id, request_id or sender's delivery id.");
export const EXAMPLE_SEARCH = { route: "hook:disputes", q: SAMPLE_KEY, ...EXAMPLE_PAGE };
