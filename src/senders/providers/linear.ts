import { isJsonNumber, memberOf } from "../../protocol/json.ts";
import { readPayload } from "../body.ts";
import { refused } from "../hook.ts";
import type { Provider } from "../provider.ts";
import { headerOf } from "../request.ts";
import type { SignatureSettings } from "../settings.ts";
import { checkAge, verifySignature } from "../verify.ts";

const DEFAULT_TOLERANCE_MS = 60_000;
/** Linear retries after a minute, an hour and six hours, and is reported to keep the first timestamp. */
const OLDEST_RETRY_MS = 8 * 3_600_000;

/** Only the timestamp in the body is signed, so the one in the headers is not read. */
export function linear(keys: string[], { tolerance }: SignatureSettings, knowsReplays: boolean): Provider {
  return {
    eventHeaders: ["linear-event"],
    verify(request) {
      const verified = verifySignature(request, { keys, header: "Linear-Signature" });
      if (verified.kind === "refused") return verified;
      const read = readPayload(request, false);
      if (read.kind === "refused") return read;
      const sentMs = memberOf(read.payload, "webhookTimestamp");
      if (!isJsonNumber(sentMs)) {
        return refused(
          "timestamp_out_of_range",
          "The body has no webhookTimestamp number, so its age is unknown.",
        );
      }
      const ageMs = request.nowMs - Number(sentMs);
      const byDefault = knowsReplays && ageMs > 0 ? OLDEST_RETRY_MS : DEFAULT_TOLERANCE_MS;
      return checkAge(ageMs, tolerance ?? byDefault) ?? { ...verified, payload: read.payload };
    },
    identify: (request) => ({ basis: "unsigned_id", id: headerOf(request, "linear-delivery") }),
  };
}
