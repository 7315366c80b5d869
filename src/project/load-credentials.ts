import { createPublicKey } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { compileVerifier } from "../senders/compile.ts";
import type { Verifier } from "../senders/hook.ts";
import type { Place } from "./findings.ts";
import { loadIdentities } from "./load-identities.ts";
import type { Credentials } from "./project.ts";
import type { Loading } from "./site.ts";

export async function loadCredentials(loading: Loading): Promise<Credentials> {
  const identities = await loadIdentities(loading);
  const jwt = loadJwtKey(loading);
  const takesCalls = identities.token !== undefined || jwt !== undefined || identities.callers.length > 0;
  return { ...identities, takesCalls, jwt, verifyWebhook: await loadVerifier(loading) };
}

function loadJwtKey({ site, findings, placeOf }: Loading): Credentials["jwt"] {
  const { jwt_public_key_path: path, jwt_issuer: issuer, jwt_audience: audience } = site.settings.http;
  if (path === undefined || issuer === undefined || audience === undefined) return undefined;
  let fault: string;
  try {
    const file = resolve(site.dir, path);
    // Reading a named pipe could wait for ever.
    const key = createPublicKey(statSync(file).isFile() ? readFileSync(file) : "");
    if (key.asymmetricKeyType === "ed25519") return { key, issuer, audience };
    fault = `holds a key of type ${key.asymmetricKeyType}`;
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    fault = syscall ? `cannot be read (${code})` : "holds no PEM key";
  }
  const message = `${path} ${fault}. Point jwt_public_key_path at an Ed25519 public key in PEM form.`;
  findings.error(placeOf(["http", "jwt_public_key_path"]), "invalid_value", message);
  return undefined;
}

async function loadVerifier({ site, secrets, findings, placeOf }: Loading): Promise<Verifier | undefined> {
  const settings = site.settings.http.webhook_verify;
  const place = (): Place => placeOf(["http", "webhook_verify", "secret"]);
  const values = settings && (await secrets.resolveAll(settings.secret, place));
  if (!settings || !values) return undefined;
  const compiled = compileVerifier(settings, values);
  if (compiled.ok) return compiled.verify;
  findings.error(place(), "invalid_value", compiled.message);
  return undefined;
}
