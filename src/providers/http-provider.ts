import type { Proxies } from "../egress/proxies.ts";
import { unguardedAgent } from "../egress/unguarded-agent.ts";
import { memberOf, stringifyJson } from "../protocol/json.ts";
import { MAX_JSON_DEPTH, parseJson } from "../protocol/parse-json.ts";
import { answerOnly } from "./answer-text.ts";
import { MAX_REPLY_VALUES } from "./calls.ts";
import { embeddedFailure, httpFailure } from "./errors.ts";
import { asOverflow } from "./overflow.ts";
import { post, type RawReply } from "./post.ts";
import type { ModelOutcome, ModelRequest, Provider } from "./provider.ts";
import { unusable, type WireFormat } from "./wire-format.ts";

export interface Endpoint {
  name: string;
  format: WireFormat;
  baseUrl: URL;
  headers: Record<string, string>;
  defaultModel: string;
  responsesSetting?: string;
}

/** Room for arguments of the full depth inside a reply's own structure. */
const MAX_REPLY_DEPTH = MAX_JSON_DEPTH + 8;

const WANTS_RESPONSES =
  /\/responses\b|responses (api|endpoint)|reasoning_effort|not a chat model|chatCompletion operation/i;

export function httpProvider(endpoint: Endpoint, proxies: Proxies): Provider {
  const { name, baseUrl, headers, defaultModel, responsesSetting } = endpoint;
  let { format } = endpoint;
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
  async function send(
    spelling: WireFormat,
    request: ModelRequest,
    signal: AbortSignal,
  ): Promise<ModelOutcome> {
    const reply = await post(target, stringifyJson(spelling.write(request)), signal);
    const outcome: ModelOutcome =
      "kind" in reply ? { ok: false, failure: reply } : interpret(reply, spelling, request);
    if (outcome.ok && spelling !== endpoint.format) format = spelling;
    if (outcome.ok || outcome.failure.kind !== "rejected") return outcome;
    // Behind a gateway, neither the host nor the model's name tells what is taken. A refusal costs nothing.
    const complaint = outcome.failure.providerMessage ?? "";
    const amended = spelling.amendedFor?.(complaint);
    if (amended) return send(amended, request, signal);
    if (spelling.name === "chat" && responsesSetting && WANTS_RESPONSES.test(complaint))
      outcome.failure.detail += ` This model needs the Responses API: set ${responsesSetting}.`;
    return outcome;
  }
  return {
    name,
    format: format.name,
    defaultModel,
    async complete(request, signal) {
      const outcome = await send(format, request, signal);
      return outcome.ok
        ? { ok: true, reply: answerOnly(outcome.reply) }
        : { ok: false, failure: asOverflow(outcome.failure) };
    },
  };
}

function interpret(
  { status, headers, text }: RawReply,
  format: WireFormat,
  request: ModelRequest,
): ModelOutcome {
  const parsed = parseJson(text, MAX_REPLY_DEPTH, MAX_REPLY_VALUES);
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
