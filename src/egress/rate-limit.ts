import { parseRetryAfter } from "../protocol/retry-after.ts";

type Header = (name: string) => string | undefined;

const PREFIXES = ["x-ratelimit-", "ratelimit-", "x-rate-limit-"];
/** Services give a reset as seconds to wait, or as a Unix time in seconds or milliseconds. Its size tells which. */
const LEAST_UNIX_SECONDS = 1e9;
const LEAST_UNIX_MS = 1e12;

/** What an answer's headers say of a rate limit that is used up. Undefined where they name none. */
export function spentRateLimit(header: Header): { waitSeconds?: number } | undefined {
  const asked = parseRetryAfter(header("retry-after"));
  if (asked !== undefined) return { waitSeconds: asked };
  const prefix = PREFIXES.find((each) => header(`${each}remaining`)?.trim() === "0");
  return prefix ? { waitSeconds: secondsUntil(header(`${prefix}reset`) ?? "") } : undefined;
}

function secondsUntil(reset: string): number | undefined {
  if (!/^\d{1,13}(\.\d+)?$/.test(reset.trim())) return undefined;
  const given = Number(reset);
  if (given < LEAST_UNIX_SECONDS) return Math.ceil(given);
  const atMs = given < LEAST_UNIX_MS ? given * 1000 : given;
  return Math.max(0, Math.ceil((atMs - Date.now()) / 1000));
}
