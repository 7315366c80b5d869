import type { ZodObject, ZodType } from "zod";
import type { ProblemCode } from "../problems/catalogue.ts";
import type { Json } from "../protocol/json.ts";
import type { Role } from "../protocol/roles.ts";

/** One route, described once: the OpenAPI document is generated from these. */
export interface RouteSpec {
  /** The `operationId`, such as `listInvocations`. Generated clients and tools take their names from it. */
  id: string;
  method: "GET" | "HEAD" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** As Fastify takes it, such as `/api/v1/invocations/:id`. */
  path: string;
  summary: string;
  description?: string;
  /** `operator` is an operator's credential, and `caller` is a credential of the ingress. */
  security: "none" | "operator" | "caller";
  /** The least role that an operator needs. By default that is `viewer` to read, and `admin` for the rest. */
  role?: Role | "any";
  /** What each `:name` in the path stands for. */
  parameters?: Record<string, string>;
  /** Request headers, by name. */
  headers?: ZodObject;
  query?: ZodObject;
  body?: { schema: ZodType; example?: Json; optional?: true; mediaTypes?: readonly string[] };
  successes: readonly Success[];
  /**
   * The codes that are particular to this route. Those that follow from the rest are added: the transport's,
   * `internal`, `unauthorized` for `security`, `validation_failed` for `query`, and those of reading a `body`.
   */
  problems: readonly ProblemCode[];
  /** Replaces the usual error replies, for a route whose protocol has its own form for them. */
  refusals?: readonly Success[];
  /** The same operation is served at every path below this one. */
  servesBelow?: true;
}

/** Several may share a status, each with its own media type. */
export interface Success {
  status: number;
  description: string;
  /** Without one, the reply has no body. */
  schema?: ZodType;
  /** Default `application/json`. */
  mediaType?: string;
  /** Headers that the reply always has, by name. */
  headers?: ZodObject;
}

/** Undefined where the route needs no role. */
export function roleFor({ security, method, role }: RouteSpec): Role | undefined {
  if (security !== "operator" || role === "any") return undefined;
  return role ?? (method === "GET" ? "viewer" : "admin");
}
