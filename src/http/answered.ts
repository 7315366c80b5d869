// What the metrics and the record of refusals ask of a reply of the ingress.
import type { FastifyReply } from "fastify";
import type { Host } from "../lifecycle/host.ts";
import type { Failure } from "../problems/render.ts";
import type { MountedHook } from "../project/project.ts";

declare module "fastify" {
  interface FastifyReply {
    /** The hook whose path was asked for, with the body once it has been read. */
    delivery: { mounted: MountedHook; body?: Buffer; id?: string } | undefined;
    /** The path is one of MCP's, whether or not an endpoint is there. */
    isMcp: boolean;
  }
}

/** What a request was for, in words that no caller chooses. */
export function routeOf({ project }: Host, reply: FastifyReply): string {
  const { request, delivery, isMcp, problemCode } = reply;
  const { url, method } = request;
  if (delivery) return `hook:${delivery.mounted.settings.name}`;
  if (isMcp) return "mcp";
  const [path = ""] = url.split("?", 1);
  if (path === project.settings.approvals.slack?.path) return "slack";
  if (method === "GET" && url.startsWith("/invocations/")) return "poll";
  if (method === "DELETE" && url.startsWith("/invocations/")) return "cancel";
  return method === "POST" && problemCode !== "not_found" && problemCode !== "method_not_allowed"
    ? "direct"
    : "other";
}

/** The failure that turned this request away. One that tells how a run stands, such as `in_progress`, did not. */
export function refusalOf({ failure }: FastifyReply): Failure | undefined {
  return failure?.members?.invocation_id === undefined ? failure : undefined;
}
