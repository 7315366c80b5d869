import * as oauth from "oauth4webapi";
import type { Egress } from "../egress/egress.ts";
import { stringifyJson } from "../protocol/json.ts";
import { MintError, type Minted, type OAuth2Credential } from "./credential.ts";
import { askIssuer, type IssuerReply } from "./issuer.ts";

/** By the error codes of RFC 6749, section 5.2. */
const FIXES = new Map<unknown, string>([
  ["invalid_client", "Check client_id, client_secret and client_auth."],
  ["invalid_scope", "Check scopes."],
  ["invalid_request", "Check token_url, scopes and audience."],
  ["invalid_grant", "Check client_id and client_secret."],
  ["unauthorized_client", "Allow this client the client credentials grant."],
  ["unsupported_grant_type", "Turn on the client credentials grant there."],
]);

/** The client credentials grant. */
export async function mintOAuth2(credential: OAuth2Credential, egress: Egress): Promise<Minted> {
  const { token_url, client_id, secret, scopes, audience } = credential;
  const server = { issuer: token_url, token_endpoint: token_url };
  const authenticate = credential.client_auth === "post" ? oauth.ClientSecretPost : oauth.ClientSecretBasic;
  const parameters = { ...(scopes.length > 0 && { scope: scopes.join(" ") }), ...(audience && { audience }) };
  const response = await oauth.clientCredentialsGrantRequest(
    server,
    { client_id },
    authenticate(secret),
    parameters,
    {
      [oauth.allowInsecureRequests]: true,
      async [oauth.customFetch](url, { headers, body }) {
        const reply = await askIssuer(egress, { url, headers, body: String(body) });
        if (reply.status !== 200) throw refusal(reply);
        // The library would check an ID token against the issuer's name, which the settings do not give.
        const { id_token: _, ...granted } = reply.body;
        return new Response(stringifyJson(granted));
      },
    },
  );
  const grant = await oauth.processClientCredentialsResponse(server, { client_id }, response).catch(() => {});
  if (grant?.token_type !== "bearer")
    throw new MintError("tool_misconfigured", "The answer holds no valid bearer token. Check token_url.");
  const { access_token: token, expires_in: seconds } = grant;
  return { token, lifetimeMs: seconds ? seconds * 1000 : undefined };
}

function refusal({ status, body }: IssuerReply): MintError {
  const fix = FIXES.get(body.error);
  const cause = fix
    ? `${body.error}. ${fix}`
    : `HTTP ${status}. Check token_url, client_id and client_secret.`;
  const code = fix || status === 401 || status === 403 ? "tool_unauthorized" : "tool_misconfigured";
  return new MintError(code, `The token endpoint answered with ${cause}`);
}
