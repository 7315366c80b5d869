import type { FastifyReply } from "fastify";
import type { Host } from "../lifecycle/host.ts";
import type { Failure } from "../problems/render.ts";
import type { MountedHook } from "../project/project.ts";
import { visible } from "../system/visible.ts";

declare module "fastify" {
  interface FastifyReply {
    /** The hook whose path was asked for, with the body once it has been read. */
    delivery: { mounted: MountedHook; body?: Buffer; id?: string } | undefined;
  }
}

const LONGEST_DELIVERY_ID = 200;
const LONGEST_REASON = 400;

/** What a request was for, in words that no caller chooses. */
export function routeOf({ project }: Host, { request, delivery, problemCode }: FastifyReply): string {
  const { url, method } = request;
  if (delivery) return `hook:${delivery.mounted.settings.name}`;
  if (url.split("?", 1)[0] === project.settings.approvals.slack?.path) return "slack";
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

export function noteIfRefused(host: Host, reply: FastifyReply): void {
  const failure = refusalOf(reply);
  if (!failure) return;
  const { request, delivery } = reply;
  const { method, url, headers, id: request_id } = request;
  const describe =
    delivery &&
    ((): { delivery_id: string | null; reason: string } => {
      const { mounted, body = Buffer.alloc(0), id } = delivery;
      const claimed = id ?? mounted.hook.claimedId({ method, url, headers, body, nowMs: 0 });
      return {
        delivery_id: claimed ? storable(host, claimed) : null,
        reason: storable(host, failure.detail, LONGEST_REASON),
      };
    });
  host.refusals.note({ route: routeOf(host, reply), code: failure.code, request_id, describe });
}

/** A sender's text, made safe to keep and show. PostgreSQL cannot store a NUL. */
export function storable({ deployments }: Host, text: string, length = LONGEST_DELIVERY_ID): string {
  return visible(deployments.redactor.text(text).slice(0, length));
}
