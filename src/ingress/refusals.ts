import type { FastifyReply } from "fastify";
import { refusalOf, routeOf } from "../http/answered.ts";
import type { Host } from "../lifecycle/host.ts";
import { visible } from "../system/visible.ts";

const LONGEST_DELIVERY_ID = 200;
const LONGEST_REASON = 400;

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
