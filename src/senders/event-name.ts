import type { Json } from "../protocol/json.ts";
import { textAt } from "./request.ts";

/** Where senders that have no header for it name the kind of event, most exact first. */
const KIND_PATHS = [
  ["event", "event_type"],
  ["event", "type"],
  ["type"],
  ["event_type"],
  ["event"],
  ["command"],
];
/** Anything else is more likely content than a name. */
export const PLAIN_NAME = /^[\w ./:-]{1,100}$/;

/** What kind of event this is, such as `issues.opened` or `charge.refunded`. `headers` are its event headers. */
export function eventNameOf(headers: Record<string, string>, payload: Json): string | undefined {
  const kind = Object.values(headers)[0] ?? KIND_PATHS.map((path) => textAt(payload, ...path)).find(Boolean);
  const parts = [kind, textAt(payload, "action")].filter((part) => part && PLAIN_NAME.test(part));
  return parts.join(".") || undefined;
}
