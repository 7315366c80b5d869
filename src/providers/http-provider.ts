import type { Proxies } from "../egress/proxies.ts";
import { unguardedAgent } from "../egress/unguarded-agent.ts";
import { memberOf, stringifyJson } from "../protocol/json.ts";
import { MAX_JSON_DEPTH, parseJson } from "../protocol/parse-json.ts";
import { embeddedFailure, httpFailure } from "./errors.ts";
import { post, type RawReply } from "./post.ts";
import type { ModelOutcome, ModelRequest, Provider } from "./provider.ts";
import { unusable, type WireFormat } from "./wire-format.ts";

export interface Endpoint {
  name: string;
  format: WireFormat;
  baseUrl: URL;
  headers: Record<string, string>;
  defaultModel: string;
}

/** Room for arguments of the full depth inside a reply's own structure. */
const MAX_REPLY_DEPTH = MAX_JSON_DEPTH + 8;

export function httpProvider(
  { name, format, baseUrl, headers, defaultModel }: Endpoint,
  proxies: Proxies,
): Provider {
  const target = {
    agent: unguardedAgent(proxies),
    url: baseUrl.origin + baseUrl.pathname.replace(/\/$/, "") + format.path + baseUrl.search,
    headers: {
      "content-type": "application/json",
      accept: "application/json",
      "user-agent": "sekisho",
      ...headers,
    },
  };
  return {
    name,
    format: format.name,
    defaultModel,
    async complete(request: ModelRequest, signal: AbortSignal): Promise<ModelOutcome> {
      const reply = await post(target, stringifyJson(format.write(request)), signal);
      return "kind" in reply ? { ok: false, failure: reply } : interpret(reply, format, request);
    },
  };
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
  if (!parsed.endsEarly) return unusable("wrong_shape", undefined, `${parsed.message}: ${text}`);
  // OpenRouter commits to a 200 early, and then may send nothing.
  const detail = "The model provider's reply was empty or unfinished.";
  return { ok: false, failure: { kind: "unavailable", detail, mayHaveSpent: true } };
}
