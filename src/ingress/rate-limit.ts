import type { Failure } from "../problems/render.ts";
import type { HttpSettings } from "../project/settings.ts";

/** Counts each caller's requests in a window that starts with its first. Gives the refusal, if one is due. */
export function createRateLimiter(): (
  callerId: string,
  limit: HttpSettings["rate_limit"],
) => Failure | undefined {
  // In the order in which they began, so the ended ones are at the front.
  const windows = new Map<string, { beganAt: number; count: number }>();
  return (callerId, limit) => {
    if (!limit) return undefined;
    const now = performance.now();
    const windowMs = limit.windowSeconds * 1000;
    for (const [id, { beganAt }] of windows) {
      if (beganAt + windowMs > now) break;
      windows.delete(id);
    }
    const window = windows.get(callerId) ?? { beganAt: now, count: 0 };
    windows.set(callerId, window);
    if (++window.count <= limit.requests) return undefined;
    const detail = `This caller has used its ${limit.requests} requests for the present window of ${limit.windowSeconds} s.`;
    return { code: "rate_limited", detail, retryAfterSeconds: (window.beganAt + windowMs - now) / 1000 };
  };
}
