import { createPrivateKey, type KeyObject } from "node:crypto";
import type { Credential } from "../credentials/credential.ts";
import type { CredentialSettings } from "../credentials/settings.ts";
import { isSentInClear } from "../egress/addresses.ts";
import type { Fact } from "../policy/cedar/shape.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { looksLikeReference } from "../secrets/resolver.ts";
import type { Place } from "./findings.ts";
import type { Loading } from "./site.ts";

const MIN_RSA_BITS = 2048;

/** The `[credentials]` tables, with their secrets resolved. Nothing is minted. */
export async function loadToolCredentials(loading: Loading): Promise<Map<string, Credential>> {
  const credentials = new Map<string, Credential>();
  for (const [name, settings] of Object.entries(loading.site.settings.credentials)) {
    const place = (key: string): Place => loading.placeOf(["credentials", name, key]);
    const [key, url] =
      settings.type === "oauth2" ? ["token_url", settings.token_url] : ["api_url", settings.api_url];
    if (isSentInClear(new URL(url))) {
      const message = `With http, this credential crosses the network unencrypted. Use https in ${key}.`;
      loading.findings.warn(place(key), "invalid_value", message);
    }
    const credential = await resolveCredential(loading, settings, place);
    if (credential) credentials.set(name, credential);
  }
  return credentials;
}

/** Checks that some hook gives each fact that names an installation. */
export function checkInstallationFacts({ site, findings, placeOf }: Loading, facts: readonly Fact[]): void {
  const usable = facts.filter(({ type }) => type !== "boolean").map(({ name }) => name);
  for (const [name, settings] of Object.entries(site.settings.credentials)) {
    if (settings.type !== "github_app" || typeof settings.installation === "number") continue;
    const { fact } = settings.installation;
    if (usable.includes(fact)) continue;
    const fix = ` Add to a hook's facts: ${fact} = { json_path = "$.installation.id", type = "integer" }`;
    const message = `No hook declares an integer fact named "${fact}".${didYouMean(fact, usable) || fix}`;
    findings.error(placeOf(["credentials", name, "installation"]), "unknown_fact", message);
  }
}

async function resolveCredential(
  { secrets, findings }: Loading,
  settings: CredentialSettings,
  place: (key: string) => Place,
): Promise<Credential | undefined> {
  if (settings.type === "oauth2") {
    const { client_id: written } = settings;
    const client_id = looksLikeReference(written)
      ? await secrets.resolve(written, () => place("client_id"))
      : written;
    const secret = await secrets.resolve(settings.client_secret, () => place("client_secret"));
    if (client_id === undefined || secret === undefined) return undefined;
    return { ...settings, client_id: client_id.trim(), secret: secret.trim() };
  }
  const pem = await secrets.resolve(settings.private_key, () => place("private_key"));
  if (pem === undefined) return undefined;
  const key = readRsaKey(pem);
  if (key) return { ...settings, key };
  const message = `private_key must be the text of the .pem file that GitHub gave, not its path: an unencrypted RSA key of at least ${MIN_RSA_BITS} bits, with its BEGIN and END lines.`;
  findings.error(place("private_key"), "invalid_value", message);
  return undefined;
}

function readRsaKey(pem: string): KeyObject | undefined {
  try {
    // Where a variable must fit one line, people write its line breaks as \n.
    const key = createPrivateKey(pem.replaceAll("\\n", "\n").trim());
    const bits = key.asymmetricKeyDetails?.modulusLength ?? 0;
    return key.asymmetricKeyType === "rsa" && bits >= MIN_RSA_BITS ? key : undefined;
  } catch {
    return undefined;
  }
}
