// A session is a cookie and a proof, and neither works alone. No script can read the cookie, but a browser
// sends it to every port of the host. The proof is in the console's own storage, which no other origin can read.
import { randomBytes } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { unauthorized } from "../../http/bearer.ts";
import type { Host } from "../../lifecycle/host.ts";
import type { Attempt, Failure } from "../../problems/render.ts";
import type { OidcSettings } from "../../project/identity-settings.ts";
import type { Credentials } from "../../project/project.ts";
import type { Operator } from "../../protocol/roles.ts";
import { PROOF_HEADER } from "../../protocol/sign-in.ts";
import type { SessionRow } from "../../store/operations/sessions.ts";
import { sha256 } from "../../system/hash.ts";
import { operatorFor, type Person } from "./person.ts";

const ENDED = unauthorized("This session has expired or been ended. Sign in again.");
const USED = unauthorized("This sign-in has already been used. Sign in again.");
const FOREIGN = unauthorized("The request comes from a page that is not at public_url of [api.oidc].");

/** Browsers name the page's origin on every POST. */
export function foreignOrigin(
  { public_url }: OidcSettings,
  { origin }: IncomingHttpHeaders,
): Failure | undefined {
  return origin === undefined || origin === new URL(public_url).origin ? undefined : FOREIGN;
}

export async function openSession(
  { project, storage, logger }: Host,
  oidc: OidcSettings,
  person: Person,
  attempt: string,
): Promise<Attempt<{ proof: string; setCookie: string }>> {
  const operator = operatorFor(project.credentials, person);
  if (!operator) {
    const detail = `You signed in as ${person.email}, which is no operator's email and is in no group that has a role. Ask to be added to [operators].`;
    return { ok: false, failure: { code: "forbidden", detail } };
  }
  const secret = randomBytes(32).toString("base64url");
  const session = {
    id: sha256(secret),
    issuer: oidc.issuer,
    operator: operator.name,
    email: person.email,
    group_names: JSON.stringify(person.groups),
  };
  if (!(await storage.store.openSession(session, sha256(attempt), oidc.session_seconds * 1000)))
    return { ok: false, failure: USED };
  logger.info({ operator: operator.name }, "operator signed in");
  const setCookie = cookieHeader(oidc, secret, oidc.session_seconds);
  return { ok: true, value: { proof: storage.digest("session", secret), setCookie } };
}

/** Whose session a request has, by today's settings. */
export async function identifySession(host: Host, headers: IncomingHttpHeaders): Promise<Operator | Failure> {
  const { credentials } = host.project;
  if (!credentials.oidc) return ENDED;
  const foreign = foreignOrigin(credentials.oidc, headers);
  if (foreign) return foreign;
  const id = sessionIdIn(host, credentials.oidc, headers);
  const session = id && (await host.storage.store.readSession(id));
  return (session && holderOf(credentials, session)) || ENDED;
}

/** Gives the header that removes the cookie, or nothing where the request has no session. */
export async function endSession(host: Host, headers: IncomingHttpHeaders): Promise<string | undefined> {
  const { oidc } = host.project.credentials;
  const id = oidc && sessionIdIn(host, oidc, headers);
  if (!oidc || !id) return undefined;
  await host.storage.store.endSession(id);
  return cookieHeader(oidc, "", 0);
}

/** Such a session is refused in any case. Ending it keeps it from coming back if its operator does. */
export async function endRevokedSessions({ project, storage: { store }, logger }: Host): Promise<void> {
  try {
    for (const session of await store.listSessions())
      if (!holderOf(project.credentials, session)) await store.endSession(session.id);
  } catch (error) {
    logger.warn({ error: (error as Error).message }, "the sessions of removed operators could not be ended");
  }
}

function holderOf(credentials: Credentials, session: SessionRow): Operator | undefined {
  if (session.issuer !== credentials.oidc?.issuer) return undefined;
  const operator = operatorFor(credentials, {
    email: session.email,
    groups: JSON.parse(session.group_names),
  });
  return operator?.name === session.operator ? operator : undefined;
}

/** A sibling site can add cookies of the same name, so the proof picks ours out. */
function sessionIdIn(
  { storage }: Host,
  oidc: OidcSettings,
  headers: IncomingHttpHeaders,
): string | undefined {
  const prefix = `${cookieName(oidc)}=`;
  const offered = sha256(String(headers[PROOF_HEADER]));
  const secret = (headers.cookie ?? "")
    .split(/; */)
    .filter((pair) => pair.startsWith(prefix))
    .map((pair) => pair.slice(prefix.length))
    .find((value) => sha256(storage.digest("session", value)) === offered);
  return secret && sha256(secret);
}

const isSecure = ({ public_url }: OidcSettings): boolean => public_url.startsWith("https:");

/** Consoles on one host share their cookies, so each has a name of its own. */
function cookieName(oidc: OidcSettings): string {
  return `${isSecure(oidc) ? "__Host-" : ""}sekisho-${sha256(oidc.public_url).slice(0, 8)}`;
}

function cookieHeader(oidc: OidcSettings, value: string, seconds: number): string {
  const secure = isSecure(oidc) ? "; Secure" : "";
  return `${cookieName(oidc)}=${value}; Max-Age=${seconds}; Path=/; HttpOnly; SameSite=Strict${secure}`;
}
