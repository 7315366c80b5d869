import { memberOf, stringifyJson } from "../protocol/json.ts";
import { MAX_JSON_DEPTH, parseJson } from "../protocol/parse-json.ts";
import type { StopSignal } from "../system/stopper.ts";
import { endsEarly } from "./calls.ts";
import { embeddedFailure, httpFailure } from "./errors.ts";
import { MAX_REPLY_MIB, post, type RawReply } from "./post.ts";
import type { ModelFailure, ModelOutcome, ModelRequest, Provider } from "./provider.ts";
import { unusable, type WireFormat } from "./wire-format.ts";

export interface Endpoint {
  name: string;
  format: WireFormat;
  baseUrl: URL;
  headers: Record<string, string>;
  /** Kept out of `providerMessage`, where some servers repeat it. */
  key: string | undefined;
  defaultModel: string;
}

const MAX_MESSAGE_LENGTH = 500;
/** Room for arguments of the full depth inside a reply's own structure. */
const MAX_REPLY_DEPTH = MAX_JSON_DEPTH + 8;
const NEVER_CONNECTED =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$|CERT|^ERR_SSL/;

export function httpProvider({ name, format, baseUrl, headers, key, defaultModel }: Endpoint): Provider {
  const target = {
    origin: baseUrl.origin,
    path: baseUrl.pathname.replace(/\/$/, "") + format.path + baseUrl.search,
    headers: {
      "content-type": "application/json",
      accept: "application/json",
      "user-agent": "sekisho",
      ...headers,
    },
  };
  const attempt = async (request: ModelRequest, signal: StopSignal): Promise<ModelOutcome> => {
    const body = stringifyJson(format.write(request));
    if (signal.aborted) return { ok: false, failure: { ...TIMED_OUT, mayHaveSpent: false } };
    const reply = await post(target, body, signal).catch((error: NodeJS.ErrnoException) =>
      signal.aborted ? TIMED_OUT : transportFailure(error),
    );
    return "kind" in reply ? { ok: false, failure: reply } : interpret(reply, format, request);
  };
  return {
    name,
    format: format.name,
    defaultModel,
    async complete(request: ModelRequest, signal: StopSignal): Promise<ModelOutcome> {
      const outcome = await attempt(request, signal);
      if (outcome.ok) return outcome;
      const said = outcome.failure.providerMessage;
      const safe = key ? said?.replaceAll(key, "[redacted]") : said;
      const providerMessage = safe?.slice(0, MAX_MESSAGE_LENGTH).toWellFormed();
      return { ok: false, failure: { ...outcome.failure, providerMessage } };
    },
  };
}

const TIMED_OUT: ModelFailure = {
  kind: "unavailable",
  detail: "The model call was stopped before the provider had answered.",
  mayHaveSpent: true,
};

function transportFailure({ code = "", message }: NodeJS.ErrnoException): ModelFailure {
  if (code === "UND_ERR_RES_EXCEEDED_MAX_SIZE") {
    const detail = `The model provider's reply is larger than ${MAX_REPLY_MIB} MiB.`;
    return { kind: "invalid_reply", detail, mayHaveSpent: true };
  }
  const mayHaveSpent = !NEVER_CONNECTED.test(code);
  const detail = mayHaveSpent
    ? "The connection to the model provider was lost before its reply was complete."
    : "The model provider could not be reached.";
  return { kind: "unavailable", detail, providerMessage: message || code, mayHaveSpent };
}

function interpret(
  { status, headers, text }: RawReply,
  format: WireFormat,
  request: ModelRequest,
): ModelOutcome {
  const parsed = parseJson(text, MAX_REPLY_DEPTH);
  const body = parsed.ok ? parsed.value : undefined;
  const error = memberOf(body, "error");
  if (status >= 300) return { ok: false, failure: httpFailure(status, headers, error ?? text) };
  if (parsed.ok) {
    // A failed Responses reply has usage to report, so its format reads it.
    const isError = error && memberOf(body, "status") !== "failed";
    return isError ? embeddedFailure(error, undefined, headers) : format.read(parsed.value, request);
  }
  if (!endsEarly(parsed.message)) return unusable("wrong_shape", undefined, `${parsed.message}: ${text}`);
  // OpenRouter commits to a 200 early, and then may send nothing.
  const detail = "The model provider's reply was empty or unfinished.";
  return { ok: false, failure: { kind: "unavailable", detail, mayHaveSpent: true } };
}
