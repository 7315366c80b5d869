// Turns the body of an HTTP answer into what a model may see of it.

import type { OutboundResponse } from "../egress/egress.ts";
import { decodeBody } from "../egress/text.ts";
import { UNPACK_FAULTS } from "../egress/unpack.ts";
import type { Effects } from "../problems/problem.ts";
import { heavyJob } from "../system/pool/heavy-job.ts";
import type { HttpPlan } from "../toolclad/http-request.ts";
import type { Call, Reader } from "./call.ts";
import { readJson } from "./parse-output.ts";
import { notText, type RawOutput, readOutput, unreadable } from "./raw-output.ts";
import { claimIn } from "./report.ts";

const MEDIA_TYPE = /^[\w.+-]{1,40}\/[\w.+-]{1,100}/;
/** These are not text even where their bytes could be read as some. SVG is XML. */
const NEVER_TEXT =
  /^(image\/(?!svg)|audio\/|video\/|font\/|application\/(pdf|zip|gzip|x-tar|(x-)?protobuf)$)/;
export const EFFECTS_WARNING = /"effects"\s*:\s*"(applied|unknown)/;

export async function rawAnswer(call: Call, answer: OutboundResponse): Promise<RawOutput> {
  const { maxBytes } = call.order.tool.output;
  const { body, truncated, unpacking } = answer;
  const isTooLarge = unpacking === "too_large" || (unpacking === "done" && body.length > maxBytes);
  if (isTooLarge) return unreadable("tool_limit_exceeded", `unpacks to more than max_bytes (${maxBytes})`);
  if (unpacking && unpacking !== "done") return unreadable("tool_output_invalid", UNPACK_FAULTS[unpacking]);
  const mediaType = MEDIA_TYPE.exec(String(answer.headers["content-type"]))?.[0].toLowerCase();
  const text = body.length > 0 && NEVER_TEXT.test(mediaType ?? "") ? undefined : decodeBody(answer);
  if (text !== undefined && !text.includes("\0")) return readOutput(call, text, truncated);
  return notText(call, body, truncated, mediaType);
}

/** A body that cannot be read as text must not turn a service's warning into a plain refusal or success. */
export function claimInUnreadBody(answer: OutboundResponse, raw: RawOutput): Effects | undefined {
  if (!raw.fault && !raw.notText) return undefined;
  const isLostError =
    raw.fault && answer.status >= 300 && /json/i.test(String(answer.headers["content-type"]));
  return isLostError || EFFECTS_WARNING.test(answer.body.toString("latin1")) ? "unknown" : undefined;
}

/** What a body says of its call: whether it is JSON, whether it shows success, and what it claims of effects. */
export const judgeBody = heavyJob(
  "tools/http-answer#judgeBody",
  (call: Reader, text: string, successWhen: HttpPlan["successWhen"]) => {
    const body = readJson(call, text);
    return body === undefined ? undefined : { isSuccess: successWhen?.(body) ?? true, claim: claimIn(body) };
  },
  (_call, text, successWhen) => text.length * (successWhen?.costPerByte ?? 1),
);
