import type { Dispatcher } from "undici";
import type { OutboundResult, ResponseHeaders } from "../egress/egress.ts";
import { sendThrough } from "../egress/send.ts";
import { decodeBody } from "../egress/text.ts";
import { UNPACK_FAULTS } from "../egress/unpack.ts";
import type { ModelFailure } from "./provider.ts";

const MAX_REPLY_MIB = 8;
const MAX_REPLY_BYTES = MAX_REPLY_MIB * 2 ** 20;

export interface RawReply {
  status: number;
  headers: ResponseHeaders;
  text: string;
}

/** A model may be silent for minutes, or trickle spaces for ever, so `signal` is the only deadline. */
export async function post(
  { url, headers, agent }: { url: string; headers: Record<string, string>; agent: () => Dispatcher },
  body: string,
  signal: AbortSignal,
): Promise<RawReply | ModelFailure> {
  const request = { method: "POST", url, headers, body, maxResponseBytes: MAX_REPLY_BYTES, signal };
  const result = await sendThrough(agent(), request);
  if (result.kind !== "response" || result.truncated) return failureOf(result, signal.aborted);
  // A local server can end its reply in the middle of a character, which is no reason to lose the rest.
  return { status: result.status, headers: result.headers, text: decodeBody(result, "replace") ?? "" };
}

function failureOf(result: OutboundResult, wasStopped: boolean): ModelFailure {
  const wasSent = result.kind === "response" || result.kind === "lost";
  if (wasStopped) {
    const detail = "The model call was stopped before the provider had answered.";
    return { kind: "unavailable", detail, mayHaveSpent: wasSent };
  }
  const unpacking = result.kind === "response" ? result.unpacking : undefined;
  if (unpacking === "damaged" || unpacking === "unsupported") {
    const detail = `The model provider's reply ${UNPACK_FAULTS[unpacking]}.`;
    return { kind: "invalid_reply", detail, mayHaveSpent: true };
  }
  if (unpacking === "too_large" || (result.kind === "response" && result.body.length === MAX_REPLY_BYTES)) {
    const detail = `The model provider's reply is larger than ${MAX_REPLY_MIB} MiB.`;
    return { kind: "invalid_reply", detail, mayHaveSpent: true };
  }
  const detail = wasSent
    ? "The connection to the model provider was lost before its reply was complete."
    : "The model provider could not be reached.";
  // It names the provider's host, which is for the operator and not for the caller.
  const providerMessage = result.kind === "response" ? undefined : result.detail;
  return { kind: "unavailable", detail, providerMessage, mayHaveSpent: wasSent };
}
