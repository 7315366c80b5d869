import { JsonText, stringifyJson } from "../protocol/json.ts";
import type { Json } from "../protocol/json.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Handshake, Hook, HookEvent, HookRequest, Ignored, Refused } from "../senders/hook.ts";
import { refused } from "../senders/hook.ts";
import { closedIfLarge } from "../system/large-json.ts";
import { heavyJob, INLINE_BYTES } from "../system/pool/heavy-job.ts";

const LONGEST_DELIVERY_ID = 200;
/** Escapes, redaction and facts all add to a payload, and none may multiply what is stored. */
const MOST_GROWTH = 2;
const ALWAYS_STORABLE_BYTES = 1024 * 1024;

/** An event whose payload, if it is large, is redacted text. */
export type ReadEvent = Omit<HookEvent, "payload"> & { payload: Json | JsonText };

/** Verifies, parses and filters a delivery. */
export const readDelivery = heavyJob(
  "admission/read-delivery#readDelivery",
  (hook: Hook, redactor: Redactor, request: HookRequest): Refused | Handshake | Ignored | ReadEvent => {
    const reception = hook.receive(request);
    if (reception.kind === "refused" || reception.kind === "handshake") return reception;
    reception.deliveryId &&= redactor.text(reception.deliveryId).slice(0, LONGEST_DELIVERY_ID);
    if (reception.kind === "ignored" || request.body.length <= INLINE_BYTES) return reception;
    const closed = closedIfLarge(reception.payload);
    const redacted = closed instanceof JsonText ? redactor.json(reception.payload) : reception.payload;
    const payload = redacted === reception.payload ? closed : new JsonText(stringifyJson(redacted));
    const bytes = Buffer.byteLength(stringifyJson([payload, reception.facts, reception.threadKey]));
    const most = Math.max(ALWAYS_STORABLE_BYTES, MOST_GROWTH * request.body.length);
    if (bytes <= most) return { ...reception, payload };
    const detail = `As JSON, with its facts and thread key, the payload takes ${bytes} bytes, and a body of this size may take ${most}.`;
    return refused("payload_too_large", detail);
  },
  (hook, _redactor, { body }) => body.length * hook.costPerByte,
);
