import type { Failure } from "../problems/render.ts";
import type { HttpSettings } from "../project/settings.ts";
import type { Authenticated } from "./authenticate.ts";

type Limit = HttpSettings["rate_limit"];
/** In the order in which they end, so the ended ones are always at the front. */
type Windows = Map<string, { endsAt: number; count: number }>;

/**
 * Counts each caller's requests in a window that starts with its first. Gives the refusal, if one is due. A named
 * caller's own limit replaces `general`, and covers all its subjects together.
 */
export function createRateLimiter(): (caller: Authenticated, general: Limit) => Failure | undefined {
  const byLength = new Map<number, Windows>();
  return ({ id, name, settings }, general) => {
    const [counted, limit] = settings?.rate_limit ? [name, settings.rate_limit] : [id, general];
    if (!limit) return undefined;
    const windows: Windows = byLength.get(limit.windowSeconds) ?? new Map();
    byLength.set(limit.windowSeconds, windows);
    const now = performance.now();
    for (const [each, { endsAt }] of windows) {
      if (endsAt > now) break;
      windows.delete(each);
    }
    const window = windows.get(counted) ?? { endsAt: now + limit.windowSeconds * 1000, count: 0 };
    windows.set(counted, window);
    if (++window.count <= limit.requests) return undefined;
    const detail = `This caller has used its ${limit.requests} requests for the present window of ${limit.windowSeconds} s.`;
    return { code: "rate_limited", detail, retryAfterSeconds: (window.endsAt - now) / 1000 };
  };
}
