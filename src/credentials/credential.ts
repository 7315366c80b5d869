import type { KeyObject } from "node:crypto";
import type { ToolProblemCode } from "../problems/tool-problems.ts";
import type { CredentialSummary } from "../protocol/operator-status.ts";
import type { CredentialSettings, GitHubAppSettings, OAuth2Settings } from "./settings.ts";

export type OAuth2Credential = OAuth2Settings & { secret: string };
export type GitHubAppCredential = GitHubAppSettings & { key: KeyObject };

/** A `[credentials]` table, with the secret that it refers to. */
export type Credential = OAuth2Credential | GitHubAppCredential;

export interface Minted {
  token: string;
  /** Absent where the issuer did not say. */
  lifetimeMs?: number;
}

/** Why there is no token. Its message is our own words, since an issuer's could repeat a secret. */
export class MintError extends Error {
  override readonly name = "MintError";
  readonly code: ToolProblemCode;
  readonly retryAfterSeconds: number | undefined;

  constructor(code: ToolProblemCode, message: string, retryAfterSeconds?: number) {
    super(message);
    this.code = code;
    this.retryAfterSeconds = retryAfterSeconds;
  }
}

/** Each of `names` that is a credential, as people are shown it. It holds no secret. */
export function describeCredentials(
  tables: Readonly<Record<string, CredentialSettings>>,
  names: readonly string[] = Object.keys(tables),
): CredentialSummary[] {
  return Object.entries(tables)
    .filter(([name]) => names.includes(name))
    .map(([name, settings]) => ({ name, type: settings.type, detail: detailOf(settings) }));
}

function detailOf(settings: CredentialSettings): string {
  if (settings.type === "oauth2") {
    const scopes = settings.scopes.length > 0 ? `, for ${settings.scopes.join(" ")}` : "";
    return `OAuth 2 client at ${new URL(settings.token_url).host}${scopes}`;
  }
  const { app_id, api_url, installation } = settings;
  const which = typeof installation === "number" ? installation : `from the fact "${installation.fact}"`;
  return `GitHub App ${app_id} at ${new URL(api_url).host}, installation ${which}`;
}
