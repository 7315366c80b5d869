import type { ResponseHeaders } from "../egress/egress.ts";
import type { Call } from "./call.ts";
import { shorten } from "./raw-output.ts";

const MAX_HEADER_LENGTH = 4096;

/** Those of `names` that the answer has, redacted. Undefined where it has none of them. */
export function shownHeaders(
  call: Call,
  names: readonly string[],
  headers: ResponseHeaders,
): Record<string, string> | undefined {
  const shown = Object.entries(headers)
    .filter(([name]) => names.includes(name))
    .map(([name, values]) => [
      name,
      shorten(call.host.redact([values].flat().join(", ")), MAX_HEADER_LENGTH),
    ]);
  return shown.length > 0 ? Object.fromEntries(shown) : undefined;
}
