import type { Problem } from "../../../src/problems/render.ts";
import { memberOf, stringifyJson } from "../../../src/protocol/json.ts";
import type { NEXT_CURSOR_HEADER } from "../../../src/protocol/operator-records.ts";
import { MAX_JSON_DEPTH, parseJson } from "../../../src/protocol/parse-json.ts";
import type { PROOF_HEADER } from "../../../src/protocol/sign-in.ts";
import { adviceFor } from "./advice.ts";
import { type Credential, dropCredential, session } from "./session.ts";

/** A problem from the server, or one in the same terms where no problem came back. */
export type Trouble = Pick<Problem, "title" | "detail" | "next_action" | "errors" | "errors_omitted"> & {
  code: Problem["code"] | "unreachable";
  request_id?: string;
};

export type Reply<Value> =
  { ok: true; value: Value; text: string; nextCursor: string | null } | { ok: false; trouble: Trouble };

interface RequestOptions<Value> {
  /** Makes it a POST. */
  body?: object;
  /** In place of the one that is signed in. */
  credential?: Credential | null;
  signal?: AbortSignal;
  timeoutMs?: number;
  /** Its value is reused where the text is the same, which spares a large run both parsing and rendering. */
  previous?: Reply<Value>;
}

const TOKEN_WITHDRAWN = {
  title: "Your token is no longer accepted",
  detail: "It has been changed or removed in the server's settings.",
  next_action: "Sign in with the new one.",
};

// Importing the values would bring zod into the page.
const CURSOR_HEADER: typeof NEXT_CURSOR_HEADER = "x-next-cursor";
const SESSION_HEADER: typeof PROOF_HEADER = "sekisho-session-proof";
const TIMEOUT_MS = 10_000;
// A reply wraps values that are themselves nested to the limit.
const REPLY_DEPTH = MAX_JSON_DEPTH * 4;

/** Calls the operator API. A refused credential signs the operator out. */
export async function request<Value>(
  path: string,
  options: RequestOptions<Value> = {},
): Promise<Reply<Value>> {
  const { body, credential = session.get().credential, signal, previous, timeoutMs = TIMEOUT_MS } = options;
  let response: Response;
  let text: string;
  try {
    response = await fetch(`api/v1/${path}`, {
      method: body ? "POST" : "GET",
      headers: { ...headersOf(credential), ...(body && { "content-type": "application/json" }) },
      body: body && stringifyJson(body),
      signal: AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(signal ? [signal] : [])]),
    });
    text = await response.text();
  } catch {
    return unreachable("The server did not answer.", body !== undefined);
  }
  const nextCursor = response.headers.get(CURSOR_HEADER);
  if (response.ok && previous?.ok && previous.text === text) return { ...previous, nextCursor };
  const parsed = parseJson(text, REPLY_DEPTH);
  if (parsed.ok && response.ok) return { ok: true, value: parsed.value as Value, text, nextCursor };
  if (!parsed.ok || typeof memberOf(parsed.value, "next_action") !== "string") {
    const detail = `Something other than Sekisho answered, with HTTP ${response.status}.`;
    return unreachable(detail, body !== undefined);
  }
  const problem = parsed.value as unknown as Trouble;
  const trouble = { ...problem, next_action: adviceFor(problem, body !== undefined) };
  if (response.status === 401 && credential && credential === session.get().credential)
    dropCredential("token" in credential ? { ...trouble, ...TOKEN_WITHDRAWN } : trouble);
  return { ok: false, trouble };
}

function headersOf(credential: Credential | null): Record<string, string> {
  if (credential === null) return {};
  return "token" in credential
    ? { authorization: `Bearer ${credential.token}` }
    : { [SESSION_HEADER]: credential.proof };
}

function unreachable(detail: string, isAction: boolean): Reply<never> {
  const next_action = isAction
    ? "The action may or may not have been taken. Look again once the server is back."
    : "Check that sekisho up is running, and that your network reaches it.";
  return {
    ok: false,
    trouble: { code: "unreachable", title: "Cannot reach the server", detail, next_action },
  };
}
