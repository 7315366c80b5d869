// What the kinds of destination share.
import type { OutboundResponse, OutboundResult } from "../egress/egress.ts";
import type { Host } from "../lifecycle/host.ts";
import { parseRetryAfter } from "../protocol/retry-after.ts";
import { withDeadline } from "../system/clock.ts";

export const SEND_TIMEOUT_MS = 15_000;

/** How one attempt went. Without an `error`, the message has been marked as delivered. */
export interface Sent {
  error?: string;
  /** The least wait before this message is tried again. */
  retryAfterMs?: number;
  /** How long the destination must be sent nothing at all. */
  restMs?: number;
}

interface Post {
  url: string;
  headers?: Record<string, string>;
  body: string;
  maxResponseBytes?: number;
  signal?: AbortSignal;
}

export function postJson(host: Host, post: Post): Promise<OutboundResult> {
  const { url, body, maxResponseBytes = 1024, signal } = post;
  if (!signal)
    return withDeadline(host.clock, SEND_TIMEOUT_MS, (signal) => postJson(host, { ...post, signal }));
  const headers = { "content-type": "application/json", "user-agent": "sekisho", ...post.headers };
  return host.deployments.use(({ egress }) =>
    egress.send({ method: "POST", url, headers, body, maxResponseBytes, signal }),
  );
}

export function retryAfterMsOf({ headers }: OutboundResponse): number {
  return (parseRetryAfter(String(headers["retry-after"] ?? "")) ?? 0) * 1000;
}
