import type { Failure } from "../problems/render.ts";
import type { HttpSettings } from "../project/settings.ts";

/** Counts each caller's requests in a window that starts with its first. Gives the refusal, if one is due. */
export function createRateLimiter(
  limit: HttpSettings["rate_limit"],
): (callerId: string) => Failure | undefined {
  if (!limit) return () => undefined;
  // In the order in which they end, so the ended ones are always at the front.
  const windows = new Map<string, { endsAt: number; count: number }>();
  return (callerId) => {
    const now = performance.now();
    for (const [id, { endsAt }] of windows) {
      if (endsAt > now) break;
      windows.delete(id);
    }
    const window = windows.get(callerId) ?? { endsAt: now + limit.windowSeconds * 1000, count: 0 };
    windows.set(callerId, window);
    if (++window.count <= limit.requests) return undefined;
    const detail = `This caller has used its ${limit.requests} requests for the present window of ${limit.windowSeconds} s.`;
    return { code: "rate_limited", detail, retryAfterSeconds: (window.endsAt - now) / 1000 };
  };
}
