import { compileHook } from "../../src/senders/compile.ts";
import { hookSettingsSchema } from "../../src/senders/settings.ts";
import { SENDER_SECRET, signedDelivery } from "../support/senders.js";

export const NOW_MS = 1_800_000_000_000;
export const PUBLIC_URL = "https://hooks.example.com/in";

export function settingsOf(provider, settings = {}) {
  const needed = provider === "twilio" ? { public_url: PUBLIC_URL } : {};
  return { path: "/in", provider, secret: SENDER_SECRET, ...needed, ...settings };
}

export function hookOf(provider, settings) {
  const parsed = hookSettingsSchema.parse(settingsOf(provider, settings));
  const compiled = compileHook(parsed, parsed.secret);
  if (!compiled.ok) throw new Error(compiled.message);
  return compiled.hook;
}

export function requestOf({
  method = "POST",
  search = "",
  url = `/in${search}`,
  headers,
  body = "",
  nowMs = NOW_MS,
}) {
  return {
    method,
    url,
    headers: { "content-type": "application/json", ...headers },
    body: Buffer.from(body),
    nowMs,
  };
}

export function signedRequest(provider, payload, options) {
  return requestOf(signedDelivery(provider, payload, { nowMs: NOW_MS, url: PUBLIC_URL, ...options }));
}

export function receive(provider, settings, payload, options) {
  return hookOf(provider, settings).receive(signedRequest(provider, payload, options));
}

/** The marks of `later` that `earlier` has too: what would make the store call it a duplicate. */
export function sharedMarks(earlier, later) {
  return later.marks.filter(({ value }) => earlier.marks.some((mark) => mark.value === value));
}
