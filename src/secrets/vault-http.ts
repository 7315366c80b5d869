import { isJsonObject, type JsonObject } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { type Resolved, type Unresolved, unresolved } from "./resolved.ts";

export interface VaultReply {
  status: number;
  body: JsonObject;
}

const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const MAX_REDIRECTS = 3;
const MAX_REPLY_BYTES = 4 * 1_048_576;

/** One call to Vault. Redirects are followed by hand, because `fetch` forwards X-Vault-Token to any origin. */
export async function callVault(
  start: URL,
  init: RequestInit,
  deadlineMs: number,
): Promise<Resolved<VaultReply>> {
  const signal = AbortSignal.timeout(deadlineMs);
  const vault = `Vault at ${start.origin}`;
  try {
    let url = start;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const response = await fetch(url, { ...init, redirect: "manual", signal });
      const location = REDIRECTS.has(response.status) && response.headers.get("location");
      if (!location) return await readReply(response, vault);
      await response.body?.cancel();
      url = new URL(location, url);
      if (url.origin !== start.origin) {
        return unresolved(
          `${vault} redirected to ${url.origin}, and credentials never follow a redirect to another origin. Set VAULT_ADDR to the active node.`,
        );
      }
    }
    return unresolved(`${vault} redirects in a loop. Check the proxy in front of it.`);
  } catch (error) {
    if (!signal.aborted) return unreachable(vault, error);
    return unresolved(
      `${vault} did not answer within ${deadlineMs / 1000} s. Check VAULT_ADDR and Vault's health.`,
    );
  }
}

async function readReply(response: Response, vault: string): Promise<Resolved<VaultReply>> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > MAX_REPLY_BYTES)
      return unresolved(`${vault} answered with more than 4 MiB. Check VAULT_ADDR.`);
    chunks.push(chunk);
  }
  const parsed = parseJson(Buffer.concat(chunks).toString());
  if (parsed.ok && isJsonObject(parsed.value)) {
    return { ok: true, value: { status: response.status, body: parsed.value } };
  }
  return unresolved(
    `${vault} answered HTTP ${response.status} with something other than Vault's JSON. Check VAULT_ADDR, including http or https.`,
  );
}

/** Only the error's code is used: its message can quote a header. */
function unreachable(vault: string, error: unknown): Unresolved {
  const code = ((error as Error).cause as NodeJS.ErrnoException | undefined)?.code;
  if (!code)
    return unresolved(`${vault} could not be called. Check the VAULT_ variables for stray characters.`);
  const fix = /CERT|SIGNATURE/.test(code)
    ? "If a private CA signed its certificate, name the CA's file in NODE_EXTRA_CA_CERTS."
    : "Check VAULT_ADDR and that Vault is running.";
  return unresolved(`${vault} cannot be reached (${code}). ${fix}`);
}
