// Slack's Web API, which reports most failures as a 200 whose body says `"ok": false`.
import type { Host } from "../../lifecycle/host.ts";
import type { SlackDestination } from "../../project/project.ts";
import { type Json, memberOf } from "../../protocol/json.ts";
import { parseJson } from "../../protocol/parse-json.ts";
import { textAt } from "../../senders/request.ts";
import { postJson, retryAfterMsOf, type Sent } from "../sending.ts";

/** An answer repeats the message that was posted. */
const MAX_ANSWER_BYTES = 1024 * 1024;
const REST_WITHOUT_RETRY_AFTER_MS = 30_000;
const RATE_LIMITED = ["ratelimited", "rate_limited"];
const ADVICE: [codes: string[], advice: string][] = [
  [
    ["channel_not_found", "not_in_channel", "is_archived"],
    "Check [approvals.slack] channel, and invite the app to it.",
  ],
  [
    ["invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"],
    "Check [approvals.slack] bot_token.",
  ],
  [["missing_scope"], "Give the app the scope chat:write, and install it again."],
];

/** `code` is Slack's own name for the failure. */
export type SlackAnswer = { ok: true; body: Json } | (Sent & { ok: false; error: string; code?: string });

export async function callSlack(
  host: Host,
  { apiUrl, botToken }: SlackDestination,
  method: string,
  parameters: object,
  signal?: AbortSignal,
): Promise<SlackAnswer> {
  const result = await postJson(host, {
    url: `${apiUrl}/${method}`,
    headers: { authorization: `Bearer ${botToken}`, "content-type": "application/json; charset=utf-8" },
    body: JSON.stringify(parameters),
    maxResponseBytes: MAX_ANSWER_BYTES,
    signal,
  });
  if (result.kind !== "response") return { ok: false, error: result.detail };
  const parsed = parseJson(result.body.toString());
  const body = parsed.ok ? parsed.value : null;
  if (result.status === 200 && memberOf(body, "ok") === true) return { ok: true, body };

  const code = textAt(body, "error")?.match(/^\w{1,80}$/)?.[0];
  const retryAfterMs = retryAfterMsOf(result);
  if (result.status === 429 || RATE_LIMITED.includes(code ?? "")) {
    // The limit is the app's, so no other message would get through either.
    const restMs = retryAfterMs || REST_WITHOUT_RETRY_AFTER_MS;
    return { ok: false, error: `Slack is limiting the rate of ${method}.`, retryAfterMs: restMs, restMs };
  }
  const advice = ADVICE.find(([codes]) => codes.includes(code ?? ""))?.[1] ?? "";
  const error = `Slack answered ${method} with ${code ?? `${result.status} and no result`}. ${advice}`.trim();
  return { ok: false, error, code, retryAfterMs };
}
