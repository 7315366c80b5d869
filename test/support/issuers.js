// Stand-ins for token issuers, which refuse what the real ones' documents say that they refuse.
import { generateKeyPairSync, randomBytes, verify } from "node:crypto";
import { startService } from "./peers.js";

export const CLIENT = { client_id: "sekisho app", secret: "s3cret:+/%&=-value" };

const formDecode = (text) => decodeURIComponent(text.replaceAll("+", " "));

/** `issuer.before` may answer in its place, or hold an answer back. `issued` lists its tokens. */
async function startIssuer(issuer, answer) {
  const service = await startService(async (request) => (await issuer.before?.()) ?? answer(request));
  return Object.assign(issuer, service);
}

/** The client credentials grant: RFC 6749, sections 2.3.1, 3.2, 4.4 and 5. */
export function startOAuthServer() {
  const issuer = { issued: [], lifetimeSeconds: 3600 };
  const refuse = (error) => ({ status: 400, body: { error } });
  return startIssuer(issuer, ({ method, url, headers, body }) => {
    if (url !== "/token") return { status: 404 };
    const form = new URLSearchParams(body);
    const isForm = /^application\/x-www-form-urlencoded(;|$)/.test(headers["content-type"]);
    const repeats = new Set(form.keys()).size < form.size;
    const basic = /^Basic (\S+)$/.exec(headers.authorization)?.[1];
    if (method !== "POST" || !isForm || repeats || (basic && form.has("client_secret")))
      return refuse("invalid_request");
    const [id, secret] = basic
      ? atob(basic).split(":").map(formDecode)
      : [form.get("client_id"), form.get("client_secret")];
    if (id !== CLIENT.client_id || secret !== CLIENT.secret) {
      const refusal = { error: "invalid_client", error_description: `Not ${secret}` };
      return { status: 401, headers: { "www-authenticate": 'Basic realm="id"' }, body: refusal };
    }
    if (form.get("grant_type") !== "client_credentials") return refuse("unsupported_grant_type");
    const scopes = form.get("scope")?.split(" ") ?? [];
    if (!scopes.every((scope) => /^orders\.(read|write)$/.test(scope))) return refuse("invalid_scope");
    issuer.issued.push(randomBytes(40).toString("base64"));
    return {
      headers: { "cache-control": "no-store", pragma: "no-cache" },
      body: { access_token: issuer.issued.at(-1), token_type: "Bearer", expires_in: issuer.lifetimeSeconds },
    };
  });
}

/** App 123, with installations 1 and 2. `installationOf` says whose a token is. */
export function startGitHub() {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const pem = privateKey.export({ type: "pkcs1", format: "pem" });
  const issuer = { issued: [], installationOf: new Map(), pem };
  const isApp = (authorization = "") => {
    const [, head, claims, signature] = /^Bearer ([\w-]+)\.([\w-]+)\.([\w-]+)$/.exec(authorization) ?? [];
    const bytes = (part) => Buffer.from(part, "base64url");
    if (!head || !verify("sha256", Buffer.from(`${head}.${claims}`), publicKey, bytes(signature)))
      return false;
    const { iss, iat, exp } = JSON.parse(bytes(claims));
    const now = Date.now() / 1000;
    const isTimely = [iat, exp].every(Number.isInteger) && iat <= now && now < exp && exp <= now + 600;
    return JSON.parse(bytes(head)).alg === "RS256" && String(iss) === "123" && isTimely;
  };
  return startIssuer(issuer, ({ method, url, headers }) => {
    if (!headers["user-agent"]) return { status: 403, body: "A User-Agent header is required." };
    if (!isApp(headers.authorization)) return { status: 401, body: { message: "Bad credentials" } };
    const installation = /^\/api\/v3\/app\/installations\/([12])\/access_tokens$/.exec(url)?.[1];
    if (method !== "POST" || !installation) return { status: 404, body: { message: "Not Found" } };
    const token = `ghs_${randomBytes(300).toString("base64url")}`;
    issuer.issued.push(token);
    issuer.installationOf.set(token, Number(installation));
    const expires_at = new Date(Date.now() + 3_600_000).toISOString().replace(/\.\d+/, "");
    return { status: 201, body: { token, expires_at } };
  });
}
