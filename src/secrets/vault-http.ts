import { setTimeout as sleep } from "node:timers/promises";
import type { Dispatcher } from "undici";
import type { OutboundRequest, OutboundResult } from "../egress/egress.ts";
import { sendThrough } from "../egress/send.ts";
import { UNPACK_FAULTS } from "../egress/unpack.ts";
import { isJsonObject, type JsonObject } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { type Resolved, unresolved } from "./resolved.ts";

export interface VaultReply {
  status: number;
  body: JsonObject;
}

type VaultRequest = Pick<OutboundRequest, "method" | "headers" | "body">;

const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const MAX_REDIRECTS = 3;
const MAX_REPLY_BYTES = 4 * 1_048_576;
/** A standby answers 412 until it has caught up, and a cluster answers 5xx while it elects a leader. */
const PASSING = new Set([412, 429, 500, 502, 503, 504]);
const RETRY_WAITS_MS = [250, 1000];

/** One call to Vault, with its redirects and retries. */
export async function callVault(
  dispatcher: Dispatcher,
  start: URL,
  request: VaultRequest,
  deadlineMs: number,
): Promise<Resolved<VaultReply>> {
  const signal = AbortSignal.timeout(deadlineMs);
  const vault = `Vault at ${start.origin}`;
  const waitsMs = [...RETRY_WAITS_MS];
  let url: URL | null = start;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; ) {
    const limits = { maxResponseBytes: MAX_REPLY_BYTES, signal };
    const result = await sendThrough(dispatcher, { ...request, url: url.href, ...limits });
    if (signal.aborted) {
      return unresolved(
        `${vault} did not answer within ${deadlineMs / 1000} s. Check VAULT_ADDR and Vault's health.`,
      );
    }
    if (result.kind !== "response") return readReply(result, vault);
    if (PASSING.has(result.status) && waitsMs.length > 0) {
      await sleep(waitsMs.shift());
      continue;
    }
    const { location } = result.headers;
    if (!REDIRECTS.has(result.status) || !location) return readReply(result, vault);
    redirects++;
    url = URL.parse(String(location), url.href);
    if (url?.origin !== start.origin) {
      return unresolved(
        `${vault} redirected to ${url?.origin ?? "no valid URL"}, and credentials never follow a redirect to another origin. Set VAULT_ADDR to the active node.`,
      );
    }
  }
  return unresolved(`${vault} redirects in a loop. Check the proxy in front of it.`);
}

function readReply(result: OutboundResult, vault: string): Resolved<VaultReply> {
  if (result.kind === "refused") {
    return unresolved(
      `${vault} could not be called. ${result.detail} Check that no variable holds stray characters.`,
    );
  }
  if (result.kind !== "response")
    return unresolved(`${vault} cannot be reached. ${result.detail} Check VAULT_ADDR and that Vault runs.`);
  const { status, body } = result;
  if (result.unpacking === "damaged" || result.unpacking === "unsupported")
    return unresolved(
      `${vault} answered with a body that ${UNPACK_FAULTS[result.unpacking]}. Check any proxy before it.`,
    );
  if (result.unpacking === "too_large" || (result.truncated && body.length === MAX_REPLY_BYTES))
    return unresolved(`${vault} answered with more than 4 MiB. Check VAULT_ADDR.`);
  const parsed = parseJson(body.toString());
  if (parsed.ok && isJsonObject(parsed.value)) return { ok: true, value: { status, body: parsed.value } };
  const fix = PASSING.has(status)
    ? "It was asked three times. Check Vault's health, and any proxy or load balancer before it."
    : "Check VAULT_ADDR, including http or https, and any proxy before it.";
  return unresolved(`${vault} answered HTTP ${status} with something other than Vault's JSON. ${fix}`);
}
