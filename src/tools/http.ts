import type { OutboundFailure } from "../egress/failure.ts";
import { ifTooCostly, TooCostly } from "../system/pool/heavy-job.ts";
import {
  HEADER_VALUE,
  type HttpPlan,
  renderBody,
  renderHeaders,
  renderUrl,
} from "../toolclad/http-request.ts";
import type { Fill } from "../toolclad/template.ts";
import { type Call, interrupted, neverBegan } from "./call.ts";
import { claimInUnreadBody, judgeBody, rawAnswer } from "./http-answer.ts";
import { shownHeaders } from "./http-headers.ts";
import { readHttpProblem } from "./http-problem.ts";
import { quoted, readLimit, shorten, unread } from "./raw-output.ts";
import { type Failure, failed, type Report } from "./report.ts";
import { succeed } from "./results.ts";

const MAX_SHOWN_URL_LENGTH = 500;

export async function callHttp(call: Call, plan: HttpPlan): Promise<Report> {
  const { call: prepared, idempotencyKey } = call.order;
  const args = prepared.arguments;
  const fill: Fill = ({ kind, name }) =>
    kind === "secret" ? (call.host.secrets(name) ?? "") : idempotencyKey;
  const headers = renderHeaders(plan, args, fill);
  if (!Object.values(headers).every((value) => HEADER_VALUE.test(value))) {
    return failed(
      "not_sent",
      "tool_misconfigured",
      "A secret of this tool holds a character that a header cannot carry.",
    );
  }
  headers["idempotency-key"] = idempotencyKey;
  const result = await call.host.egress.send({
    method: plan.method,
    url: renderUrl(plan, args, fill),
    headers: { ...call.trace, ...headers },
    body: renderBody(plan, prepared, fill),
    maxResponseBytes: readLimit(call),
    signal: call.signal,
  });
  if (result.kind !== "response") return noReply(call, result);

  const { status } = result;
  const raw = await rawAnswer(call, result);
  const hiddenClaim = claimInUnreadBody(result, raw);
  const shown = shownHeaders(call, plan.responseHeaders, result.headers);
  const refusal = async (): Promise<Failure> => ({
    ...(await readHttpProblem(call, { status, headers: result.headers, raw, shown })),
    ...(hiddenClaim && { claim: hiddenClaim }),
  });
  if (!plan.isSuccess(status)) return refusal();
  const needsBody = plan.successWhen !== undefined || raw.text.includes('"effects"');
  const body =
    needsBody && !raw.truncated && !raw.notText
      ? await judgeBody.until(call.signal, call, raw.text, plan.successWhen).catch(ifTooCostly)
      : undefined;
  if (body instanceof TooCostly) {
    const lost = unread(body);
    const detail = `The service answered with HTTP ${status}, but its body ${body.message}.`;
    const failure = failed(plan.successWhen ? "cut_off" : "succeeded", lost.fault.code, detail);
    return { ...failure, claim: claimInUnreadBody(result, lost) };
  }
  if (plan.successWhen) {
    if (body === undefined) {
      const detail = `The service answered with HTTP ${status}, but with no whole JSON body to show whether it succeeded.`;
      const saw = raw.truncated ? "cut_off" : "unreadable_reply";
      return {
        ...failed(saw, "tool_output_invalid", detail, { toolOutput: quoted(raw.text) }),
        claim: hiddenClaim,
      };
    }
    if (!body.isSuccess) return refusal();
  }
  const url = "http_url" in prepared.resolved ? call.host.redact(prepared.resolved.http_url) : "";
  const report = await succeed(call, {
    raw,
    announcedJson: /[/+]json\b/i.test(String(result.headers["content-type"])),
    facts: {
      http_method: plan.method,
      http_url: shorten(url, MAX_SHOWN_URL_LENGTH),
      http_status: status,
      ...(shown && { http_headers: shown }),
    },
  });
  return { ...report, claim: hiddenClaim ?? body?.claim };
}

/** The report on a request that got no reply. */
export function noReply(call: Call, { kind, detail }: OutboundFailure): Failure {
  if (kind === "refused") return failed("not_sent", "egress_denied", detail);
  if (kind === "not_sent")
    return call.signal.aborted ? neverBegan(call) : failed("not_sent", "tool_unavailable", detail);
  return call.signal.aborted ? interrupted(call) : failed("cut_off", "tool_unavailable", detail);
}
