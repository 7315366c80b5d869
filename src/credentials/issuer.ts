import type { Egress } from "../egress/egress.ts";
import { spentRateLimit } from "../egress/rate-limit.ts";
import { isJsonObject, type JsonObject } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { MintError } from "./credential.ts";

const DEADLINE_MS = 10_000;
const MAX_REPLY_BYTES = 1_048_576;

export interface IssuerReply {
  status: number;
  header(name: string): string | undefined;
  /** Empty where the body is no JSON object. */
  body: JsonObject;
}

/**
 * Asks for a token, and throws a `MintError` for the failures that all issuers share. It has a deadline of its
 * own, because many calls may be waiting for the answer.
 */
export async function askIssuer(
  egress: Egress,
  request: { url: string; headers: Record<string, string>; body?: string },
): Promise<IssuerReply> {
  const limits = { maxResponseBytes: MAX_REPLY_BYTES, signal: AbortSignal.timeout(DEADLINE_MS) };
  const result = await egress.send({ method: "POST", ...request, ...limits });
  if (result.kind !== "response")
    throw new MintError(result.kind === "refused" ? "egress_denied" : "tool_unavailable", result.detail);
  const { status } = result;
  const header = (name: string): string | undefined => [result.headers[name]].flat()[0];
  const answered = `${new URL(request.url).host} answered with HTTP ${status}`;
  const limit = spentRateLimit(header);
  const waitSeconds = limit?.waitSeconds;
  // GitHub reports a rate limit as a 403.
  if (status === 429 || (status === 403 && limit))
    throw new MintError("tool_rate_limited", `${answered}: too many requests were made.`, waitSeconds);
  if (status >= 500 || status === 408)
    throw new MintError("tool_unavailable", `${answered}: it cannot issue one just now.`, waitSeconds);
  if (status >= 300 && status < 400)
    throw new MintError("tool_misconfigured", `${answered}, a redirect, which is never followed.`);
  if (result.truncated && status < 300)
    throw new MintError("tool_unavailable", `${answered}, but its answer broke off or passed 1 MiB.`);
  const parsed = parseJson(result.body.toString());
  return { status, header, body: parsed.ok && isJsonObject(parsed.value) ? parsed.value : {} };
}
