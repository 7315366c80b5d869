import { type Json, type JsonText, stringifyJson } from "../protocol/json.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Handshake, Hook, HookEvent, HookRequest, Ignored, Refused } from "../senders/hook.ts";
import { refused } from "../senders/hook.ts";
import type { Description } from "../store/records.ts";
import { closedIfLarge } from "../system/large-json.ts";
import { heavyJob, INLINE_BYTES } from "../system/pool/heavy-job.ts";
import { describeInput } from "./summary.ts";

const LONGEST_DELIVERY_ID = 200;
/** Escapes, redaction and facts all add to a payload, and none may multiply what is stored. */
const MOST_GROWTH = 2;
const ALWAYS_STORABLE_BYTES = 1024 * 1024;

/** An event whose payload, if it is large, is redacted text. */
export type ReadEvent = Omit<HookEvent, "payload"> & { payload: Json | JsonText; description?: Description };

/** Verifies, parses and filters a delivery. */
export const readDelivery = heavyJob(
  "admission/read-delivery#readDelivery",
  (hook: Hook, redactor: Redactor, request: HookRequest): Refused | Handshake | Ignored | ReadEvent => {
    const reception = hook.receive(request);
    if (reception.kind === "refused" || reception.kind === "handshake") return reception;
    reception.deliveryId &&= redactor.text(reception.deliveryId).slice(0, LONGEST_DELIVERY_ID);
    if (reception.kind === "ignored" || request.body.length <= INLINE_BYTES) return reception;
    const redacted = redactor.json(reception.payload);
    const payload = closedIfLarge(redacted);
    const bytes = Buffer.byteLength(stringifyJson([payload, reception.facts, reception.threadKey]));
    const most = Math.max(ALWAYS_STORABLE_BYTES, MOST_GROWTH * request.body.length);
    if (bytes <= most) {
      const { headers, facts } = redactor.json({
        headers: reception.headers,
        facts: reception.facts,
      }) as HookEvent;
      const description = describeInput("hook", { payload: redacted, headers, facts });
      return { ...reception, payload, description };
    }
    const detail = `As JSON, with its facts and thread key, the payload takes ${bytes} bytes, and a body of this size may take ${most}.`;
    return refused("payload_too_large", detail);
  },
  (hook, _redactor, { body }) => body.length * hook.costPerByte,
);
