import { createHash } from "node:crypto";
import { canonicalJson, type Json } from "../protocol/json.ts";
import { sha256 } from "../system/hash.ts";
import { compileJsonPath, presentValues } from "../system/json-path.ts";
import type { Mark } from "./hook.ts";
import type { Bytes, Identity } from "./provider.ts";
import type { HookSettings } from "./settings.ts";

const DEFAULT_WINDOW_MS = 300_000;
const IF_IT_IS_NEW =
  'Its id is new but unsigned, so it may be a replay. If it is a new event, make the bodies differ, give each kind of event its own hook, or set dedupe = "id" and deliver it again.';

type Marked = { identity: Identity; signed: Bytes[]; body: Buffer; payload: Json };

/** Stores keep these values, so a change to how they are made would let old deliveries run again. */
export function markOf(kind: string, content: Bytes[], reason: string, ttlMs?: number): Mark {
  const digest = createHash("sha256");
  for (const part of content) digest.update(part);
  return { value: `${kind}:${digest.digest("hex")}`, reason, ...(ttlMs !== undefined && { ttlMs }) };
}

/** A digest of what the paths find. There is none if any finds nothing: a gap must not make two events alike. */
export function compileKey(texts: string[]): (payload: Json) => string | undefined {
  const paths = texts.toSorted().map((text) => ({ text, path: compileJsonPath(text) }));
  return (payload) => {
    const parts = paths.map(({ text, path }) => ({ text, values: presentValues(path, payload) }));
    const isWhole = parts.every(({ values }) => values.some((value) => value !== ""));
    return isWhole ? sha256(canonicalJson(parts)) : undefined;
  };
}

export function compileMarks(settings: HookSettings): (delivery: Marked) => Mark[] {
  const keyOf = settings.dedupe_key && compileKey(settings.dedupe_key);
  const windowMs = settings.dedupe_window;
  return (delivery) => {
    const { basis, occurrence } = delivery.identity;
    const lasting = lastingMarks(delivery, settings);
    const key = keyOf?.(delivery.payload);
    // The sender's own id stays, so that a redelivery is still known after dedupe_key is added or changed.
    if (key)
      return [markOf("key", [key], "An earlier delivery had the same dedupe_key.", windowMs), ...lasting];
    if (basis !== "bytes") return occurrence ? [...lasting, occurrence] : lasting;
    const reason = "An earlier delivery inside dedupe_window had the same body.";
    return [markOf("body", [delivery.body], reason, windowMs ?? DEFAULT_WINDOW_MS)];
  };
}

function lastingMarks({ identity: { basis, id }, signed, body }: Marked, { dedupe }: HookSettings): Mark[] {
  if (basis === "bytes") return [];
  const marks = id === undefined ? [] : [markOf("id", [id], "An earlier delivery had the same id.")];
  if (basis === "id" && id !== undefined) return marks;
  if (dedupe === "id" && id !== undefined) return marks;
  // Where a signed id is missing, the body alone stands in for it, as a retry is signed at a new time.
  const content = basis === "id" ? [body] : signed;
  const advice = id === undefined ? "" : ` ${IF_IT_IS_NEW}`;
  return [...marks, markOf("signed", content, `An earlier delivery had the same signed content.${advice}`)];
}
