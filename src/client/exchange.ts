import { clientProblem } from "./outcome.ts";
import { type Reply, readReply } from "./read-reply.ts";
import type { Settings } from "./settings.ts";

/** With a body it starts the key's run, and without one it reads or cancels it. */
export interface Ask {
  key: string;
  body?: string;
  thread?: string;
  detached?: boolean;
  cancels?: boolean;
  signal?: AbortSignal;
}

/** For requests that the server answers at once. A waiting call has none, since hanging up cancels its run. */
const PROMPT_REPLY_MS = 30_000;

export const ABORTED = {
  kind: "problem",
  problem: clientProblem("aborted", "The signal was aborted before the task's outcome was known."),
} satisfies Reply;

export async function headersFor(
  { headers: given, token }: Settings,
  alsoAccepted: string,
): Promise<Headers> {
  const headers = new Headers(given);
  headers.set("authorization", `Bearer ${typeof token === "string" ? token : await token()}`);
  headers.set("accept", `application/problem+json, application/json, ${alsoAccepted}`);
  return headers;
}

/** One request and its reply. */
export async function exchange(settings: Settings, ask: Ask): Promise<Reply> {
  const { key, body, thread, detached, cancels, signal } = ask;
  const { url, resultsUrl } = settings;
  const headers = await headersFor(settings, "text/plain");
  const isCall = body !== undefined;
  const method = isCall ? "POST" : cancels ? "DELETE" : "GET";
  if (isCall) {
    headers.set("content-type", "application/json");
    headers.set("idempotency-key", key);
    if (detached) headers.set("prefer", "respond-async");
    // A header takes bytes, one to a character.
    if (thread !== undefined)
      headers.set("thread-key", String.fromCharCode(...new TextEncoder().encode(thread)));
  }
  const overdue = new AbortController();
  const timer = isCall && !detached ? undefined : setTimeout(() => overdue.abort(), PROMPT_REPLY_MS);
  try {
    const response = await settings.fetch(isCall ? url : `${resultsUrl}/${key}`, {
      method,
      headers,
      body,
      redirect: "manual",
      signal: signal ? AbortSignal.any([signal, overdue.signal]) : overdue.signal,
    });
    return readReply(response, await response.text(), key, method);
  } catch (error) {
    if (signal?.aborted) return ABORTED;
    const detail = overdue.signal.aborted
      ? `No whole reply arrived within ${PROMPT_REPLY_MS / 1000} s.`
      : `The connection failed${causeOf(error)} before a whole reply arrived.`;
    return { kind: "problem", problem: clientProblem("connection_failed", detail) };
  } finally {
    clearTimeout(timer);
  }
}

/** Node names the cause, as in ECONNREFUSED. Browsers do not. */
export function causeOf(error: unknown): string {
  const code = (error as { cause?: { code?: unknown } } | undefined)?.cause?.code;
  return typeof code === "string" ? ` (${code})` : "";
}
