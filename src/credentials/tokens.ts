import type { Egress } from "../egress/egress.ts";
import { isJsonNumber, type JsonObject, memberOf } from "../protocol/json.ts";
import type { GrowingRedactor } from "../secrets/growing-redactor.ts";
import { MIN_REDACTED_LENGTH } from "../secrets/redactor.ts";
import type { Clock } from "../system/clock.ts";
import { type Credential, type GitHubAppCredential, MintError, type Minted } from "./credential.ts";

const MAX_CACHED_TOKENS = 5000;
const MAX_TOKEN_LENGTH = 16_384;
const ASSUMED_LIFETIME_MS = 3_600_000;
/** A token is renewed this long before it expires, or for the last fifth of a shorter life. */
const RENEWAL_MARGIN_MS = 300_000;
/** After a renewal has failed, calls use the old token for this long without waiting for another try. */
const RENEWAL_PAUSE_MS = 30_000;

interface Cached {
  token: string;
  renewAtMs: number;
  expiresAtMs: number;
}

interface TokensOptions {
  credentials: ReadonlyMap<string, Credential>;
  egress: Egress;
  redactor: Pick<GrowingRedactor, "holdToken">;
  clock: Pick<Clock, "now">;
}

/** A token that one call is using. */
export interface TokenLoan {
  token: string;
  /** Says that the service refused it, so that the next call gets another. */
  reject(): void;
  /** Ends the loan. Until then the redactor cannot forget the token. */
  release(): void;
}

/** Mints a project's tokens when they are needed, and keeps them in memory alone. */
export class Tokens {
  readonly #options: TokensOptions;
  /** By credential and installation, the least recently used first. */
  readonly #cache = new Map<string, Cached>();
  readonly #minting = new Map<string, Promise<Cached>>();

  constructor(options: TokensOptions) {
    this.#options = options;
  }

  has(name: string): boolean {
    return this.#options.credentials.has(name);
  }

  /** Rejects with a `MintError`. */
  async borrow(name: string, facts: JsonObject): Promise<TokenLoan> {
    const credential = this.#options.credentials.get(name) as Credential;
    const installation = credential.type === "github_app" ? installationOf(credential, facts) : "";
    const key = `${name}/${installation}`;
    const cached = await this.#current(key, () => mint(credential, installation, this.#options.egress));
    return {
      token: cached.token,
      // Of many calls that are refused together, only the first may discard: the rest would discard its successor.
      reject: () => void (this.#cache.get(key) === cached && this.#cache.delete(key)),
      release: this.#options.redactor.holdToken(cached.token),
    };
  }

  #current(key: string, mint: () => Promise<Minted>): Cached | Promise<Cached> {
    const cached = this.#cache.get(key);
    if (cached && this.#options.clock.now() < cached.renewAtMs) return this.#keep(key, cached);
    const minting = this.#minting.get(key) ?? this.#renew(key, mint).finally(() => this.#minting.delete(key));
    this.#minting.set(key, minting);
    return minting;
  }

  async #renew(key: string, mint: () => Promise<Minted>): Promise<Cached> {
    const { clock, redactor } = this.#options;
    const askedAtMs = clock.now();
    try {
      const { token, lifetimeMs = ASSUMED_LIFETIME_MS } = await mint();
      if (token.length < MIN_REDACTED_LENGTH || token.length > MAX_TOKEN_LENGTH || /[^!-~]/.test(token)) {
        const rule = `${MIN_REDACTED_LENGTH} to ${MAX_TOKEN_LENGTH} visible ASCII characters`;
        throw new MintError("tool_misconfigured", `The token that was issued is not ${rule}.`);
      }
      const release = redactor.holdToken(token);
      release();
      const expiresAtMs = askedAtMs + lifetimeMs;
      const renewAtMs = expiresAtMs - Math.min(RENEWAL_MARGIN_MS, lifetimeMs / 5);
      return this.#keep(key, { token, renewAtMs, expiresAtMs });
    } catch (error) {
      // An outage of the issuer need not stop calls while the old token is still good.
      const old = this.#cache.get(key);
      if (!old || clock.now() >= old.expiresAtMs) throw error;
      old.renewAtMs = Math.min(clock.now() + RENEWAL_PAUSE_MS, old.expiresAtMs);
      return old;
    }
  }

  #keep(key: string, cached: Cached): Cached {
    this.#cache.delete(key);
    this.#cache.set(key, cached);
    if (this.#cache.size > MAX_CACHED_TOKENS) this.#cache.delete(this.#cache.keys().next().value as string);
    return cached;
  }
}

async function mint(credential: Credential, installation: string, egress: Egress): Promise<Minted> {
  if (credential.type === "oauth2") return (await import("./oauth2.ts")).mintOAuth2(credential, egress);
  return (await import("./github-app.ts")).mintGitHubApp(credential, installation, egress);
}

/** Only digits, since it goes in a URL's path. */
function installationOf({ installation }: GitHubAppCredential, facts: JsonObject): string {
  if (typeof installation === "number") return String(installation);
  const value = memberOf(facts, installation.fact);
  const digits = isJsonNumber(value) || typeof value === "string" ? String(value) : "";
  if (/^[1-9]\d{0,18}$/.test(digits)) return digits;
  const fault =
    value === undefined ? "which this run lacks" : "which is no installation's number in this run";
  throw new MintError("tool_misconfigured", `It needs the fact "${installation.fact}", ${fault}.`);
}
