// A saved payload, as its sender would deliver it now.
import { randomBytes, randomUUID } from "node:crypto";
import { isJsonObject, type Json, type JsonObject, memberOf, stringifyJson } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import type { HookRequest } from "./hook.ts";
import type { HookSettings, ProviderName } from "./settings.ts";
import { signDelivery } from "./sign.ts";

interface Sending {
  /** JSON, or a form. */
  text: string;
  nowMs: number;
  id?: string;
  /** They replace the sender's own. */
  headers?: Record<string, string>;
  /** Makes it another event than any that was sent before. */
  isNew?: boolean;
}

/** Where a sender names an event in its payload. */
const ID_PATHS: Partial<Record<ProviderName, string[][]>> = {
  pagerduty: [["event", "id"]],
  slack: [["event_id"], ["trigger_id"]],
  stripe: [["id"]],
};

/** The request, with any header that the hook's filter asks for, such as `X-GitHub-Event`. */
export function deliveryOf(settings: HookSettings, secret: string, sending: Sending): HookRequest {
  const { text, nowMs, id = randomUUID() } = sending;
  const isForm = /^[^\s{["=]+=/.test(text);
  const body = isForm ? formBody(text, sending) : jsonBody(settings.provider, sending);
  const signed = signDelivery({ settings, secret: secret.trim(), body, isForm, id, nowMs });
  const headers = [
    ["content-type", isForm ? "application/x-www-form-urlencoded" : "application/json"],
    ...(settings.filter ?? []).flatMap(({ header_equals: test }) => (test ? [[test[0], test[1][0]]] : [])),
    ...Object.entries({ ...signed.headers, ...sending.headers }),
  ] as [string, string][];
  return {
    method: "POST",
    url: settings.path + (signed.search ?? ""),
    headers: Object.fromEntries(headers.map(([name, value]) => [name.toLowerCase(), value])),
    body: Buffer.from(body),
    nowMs,
  };
}

function formBody(text: string, { isNew }: Sending): string {
  if (!isNew) return text.trim();
  const form = new URLSearchParams(text.trim());
  form.set(form.has("trigger_id") ? "trigger_id" : "sent_as_new", randomUUID());
  return String(form);
}

function jsonBody(provider: ProviderName, { text, nowMs, isNew }: Sending): string {
  const parsed = parseJson(text);
  if (!parsed.ok || !(isNew || provider === "linear")) return text;
  const payload = parsed.value;
  if (provider === "linear" && isJsonObject(payload)) payload.webhookTimestamp = nowMs;
  if (!isNew) return stringifyJson(payload);
  for (const path of ID_PATHS[provider] ?? []) replace(payload, path, randomUUID());
  if (provider === "slack") replace(payload, ["event", "ts"], (nowMs / 1000).toFixed(6));
  // Where a hook knows an event by its bytes, spacing makes it another and changes nothing that the agent reads.
  return stringifyJson(payload) + Array.from(randomBytes(48), (byte) => (byte % 2 ? " " : "\t")).join("");
}

function replace(payload: Json, path: string[], value: string): void {
  const holder = path.slice(0, -1).reduce<Json | undefined>(memberOf, payload);
  const name = path.at(-1) as string;
  if (memberOf(holder, name) !== undefined) (holder as JsonObject)[name] = value;
}
