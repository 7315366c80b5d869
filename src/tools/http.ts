import type { OutboundFailure } from "../egress/failure.ts";
import {
  HEADER_VALUE,
  type HttpPlan,
  renderBody,
  renderHeaders,
  renderUrl,
} from "../toolclad/http-request.ts";
import type { Fill } from "../toolclad/template.ts";
import { type Call, effectsOf, type Failure, failed, inDoubt, interrupted, neverBegan } from "./call.ts";
import { httpProblem } from "./http-problem.ts";
import type { ToolOutcome } from "./outcome.ts";
import { readJson } from "./parse-output.ts";
import { quoted, rawOutput, readLimit, shorten } from "./raw-output.ts";
import { succeed } from "./results.ts";

const MAX_SHOWN_URL_LENGTH = 500;

export async function callHttp(call: Call, plan: HttpPlan): Promise<ToolOutcome> {
  const { call: prepared, idempotencyKey } = call.order;
  const args = prepared.arguments;
  const fill: Fill = ({ name }) => call.host.secrets(name) ?? "";
  const headers = renderHeaders(plan, args, fill);
  if (!Object.values(headers).every((value) => HEADER_VALUE.test(value))) {
    return failed(
      "tool_misconfigured",
      "A secret of this tool holds a character that a header cannot carry.",
    );
  }
  headers["idempotency-key"] = idempotencyKey;
  const result = await call.host.egress.send({
    method: plan.method,
    url: renderUrl(plan, args, fill),
    headers,
    body: plan.body && renderBody(plan.body, args, fill),
    maxResponseBytes: readLimit(call),
    signal: call.signal,
  });
  if (result.kind !== "response") return unanswered(call, result);

  const { status } = result;
  const raw = rawOutput(call, result.body, result.truncated);
  const refusal = (): Failure =>
    httpProblem(call, { status, retryAfter: [result.headers["retry-after"]].flat()[0], text: raw.text });
  if (!plan.isSuccess(status)) return refusal();
  if (plan.successWhen) {
    const body = raw.truncated ? undefined : readJson(call, raw.text);
    if (body === undefined) {
      const detail = `The service answered with HTTP ${status}, but with no whole JSON body to show whether it succeeded.`;
      if (raw.truncated)
        return inDoubt(call, "tool_output_invalid", detail, { toolOutput: quoted(raw.text) });
      return failed("tool_output_invalid", detail, {
        effects: effectsOf(call, "unknown"),
        toolOutput: quoted(raw.text),
      });
    }
    if (!plan.successWhen(body)) return refusal();
  }
  const url = "http_url" in prepared.resolved ? call.host.redact(prepared.resolved.http_url) : "";
  return succeed(call, {
    raw,
    announcedJson: /[/+]json\b/i.test(String(result.headers["content-type"])),
    facts: { http_method: plan.method, http_url: shorten(url, MAX_SHOWN_URL_LENGTH), http_status: status },
  });
}

/** The outcome of a request that got no answer. */
export function unanswered(call: Call, { kind, detail }: OutboundFailure): Failure {
  if (kind === "refused") return failed("egress_denied", detail);
  if (kind === "not_sent") return call.signal.aborted ? neverBegan(call) : failed("tool_unavailable", detail);
  return call.signal.aborted ? interrupted(call) : inDoubt(call, "tool_unavailable", detail);
}
