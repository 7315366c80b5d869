import { isJsonObject, type Json, memberOf } from "../../protocol/json.ts";
import { readForm } from "../body.ts";
import {
  type Handshake,
  type HookReply,
  type HookRequest,
  type Mark,
  type Refused,
  refused,
} from "../hook.ts";
import { markOf } from "../marks.ts";
import type { Provider } from "../provider.ts";
import { headerOf, isForm, textAt } from "../request.ts";
import type { SignatureSettings } from "../settings.ts";
import { missingHeader, timestampHeader, verifyTimedSignature } from "../verify.ts";

const HEADER = "X-Slack-Signature";
const LONGEST_SSL_CHECK_BYTES = 1024;
const ABOUT_ANOTHER_MESSAGE = new Set<string | undefined>([
  "message_changed",
  "message_deleted",
  "message_replied",
]);
/** Slack shows the user whatever a reply to a command holds. */
const SILENCE: HookReply = { status: 200, headers: {}, body: "" };

export function slack(keys: string[], { tolerance }: Pick<SignatureSettings, "tolerance">): Provider {
  return {
    sendsForms: true,
    answerUnsigned: answerSslCheck,
    verify(request) {
      if (!headerOf(request, HEADER)) return missingHeader(HEADER);
      return verifyTimedSignature(
        request,
        { keys, header: HEADER, prefix: "v0=" },
        timestampHeader(request, "X-Slack-Request-Timestamp", tolerance),
        (timestamp) => [`v0:${timestamp}:`, request.body],
      );
    },
    answerSigned: answerUrlVerification,
    identify(_request, payload) {
      const id = textAt(payload, "event_id") ?? textAt(payload, "trigger_id");
      return { basis: id ? "id" : "bytes", id, occurrence: messageMark(memberOf(payload, "event")) };
    },
    redact: withoutVerificationToken,
    acknowledge: (request) => (isForm(request) ? SILENCE : undefined),
  };
}

function answerSslCheck(request: HookRequest): Handshake | undefined {
  if (!isForm(request) || request.body.length > LONGEST_SSL_CHECK_BYTES) return undefined;
  const form = readForm(request.body);
  const isCheck = form.kind === "form" && form.fields.get("ssl_check")?.[0] === "1";
  return isCheck ? { kind: "handshake", reply: SILENCE } : undefined;
}

function answerUrlVerification(payload: Json): Handshake | Refused | undefined {
  if (textAt(payload, "type") !== "url_verification") return undefined;
  const challenge = textAt(payload, "challenge");
  if (!challenge)
    return refused("validation_failed", 'The url_verification request has no "challenge" string.');
  const headers = { "content-type": "application/json" };
  return { kind: "handshake", reply: { status: 200, headers, body: JSON.stringify({ challenge }) } };
}

/** A mention arrives as `message` and as `app_mention`. Channel and `ts` name the message; an edit is news. */
function messageMark(event: Json | undefined): Mark | undefined {
  const [type, subtype, channel, ts] = ["type", "subtype", "channel", "ts"].map((name) =>
    textAt(event, name),
  );
  if (type !== "message" && type !== "app_mention") return undefined;
  if (!channel || !ts || ABOUT_ANOTHER_MESSAGE.has(subtype)) return undefined;
  const message = JSON.stringify([channel, ts, textAt(event, "edited", "ts")]);
  return markOf("slack-message", [message], "An earlier event reported the same Slack message.");
}

function withoutVerificationToken(payload: Json): Json {
  if (!isJsonObject(payload)) return payload;
  return Object.fromEntries(Object.entries(payload).filter(([name]) => name !== "token"));
}
