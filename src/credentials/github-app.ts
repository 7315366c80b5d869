import { SignJWT } from "jose/jwt/sign";
import type { Egress } from "../egress/egress.ts";
import { type GitHubAppCredential, MintError, type Minted } from "./credential.ts";
import { askIssuer } from "./issuer.ts";

const FIXES = new Map([
  [401, "Check app_id, private_key and this host's clock."],
  [403, "Check that the installation is not suspended."],
  [404, "Check that this app has that installation, and api_url."],
]);

/** An installation's access token. */
export async function mintGitHubApp(
  { app_id, api_url, key }: GitHubAppCredential,
  installation: string,
  egress: Egress,
): Promise<Minted> {
  // GitHub allows ten minutes. Starting a minute early leaves room for a clock that runs ahead of its own.
  const issuedAt = Math.floor(Date.now() / 1000) - 60;
  const jwt = await new SignJWT({ iss: String(app_id), iat: issuedAt, exp: issuedAt + 600 })
    .setProtectedHeader({ alg: "RS256", typ: "JWT" })
    .sign(key);
  const { status, header, body } = await askIssuer(egress, {
    url: `${api_url.replace(/\/+$/, "")}/app/installations/${installation}/access_tokens`,
    headers: {
      authorization: `Bearer ${jwt}`,
      accept: "application/vnd.github+json",
      "user-agent": "sekisho",
    },
  });
  if (status !== 201 || typeof body.token !== "string") {
    const fix = FIXES.get(status);
    const cause = `GitHub answered with HTTP ${status} and no token for installation ${installation}.`;
    throw new MintError(
      fix ? "tool_unauthorized" : "tool_misconfigured",
      `${cause} ${fix ?? "Check api_url."}`,
    );
  }
  // Measured on GitHub's clock at both ends, so that this host's cannot stretch it.
  const lifetimeMs = Date.parse(String(body.expires_at)) - (Date.parse(header("date") ?? "") || Date.now());
  return { token: body.token, lifetimeMs: lifetimeMs > 0 ? lifetimeMs : undefined };
}
