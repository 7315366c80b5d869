import type { Dispatcher } from "undici";
import { readProxies } from "../egress/proxies.ts";
import { unguardedAgent } from "../egress/unguarded-agent.ts";
import { isJsonObject, type JsonObject, memberOf } from "../protocol/json.ts";
import { fieldOf } from "./fields.ts";
import { type Environment, type Resolved, type Unresolved, unresolved } from "./resolved.ts";
import { callVault, type VaultReply } from "./vault-http.ts";

/** A token is replaced once this share of its lease has passed. */
const LEASE_SHARE = 0.8;
const NO_CREDENTIAL =
  "No Vault credential is set. Set VAULT_TOKEN, or VAULT_ROLE_ID and VAULT_SECRET_ID, or point VAULT_ADDR at a Vault Proxy that has use_auto_auth_token.";

/** Reads KV secrets of either version from Vault or OpenBao. */
export class Vault {
  readonly #env: Environment;
  readonly #mount: string;
  readonly #deadlineMs: number;
  readonly #dispatcher: () => Dispatcher;
  #login: { token: Promise<Resolved>; staleAt: number } | undefined;

  constructor(env: Environment, mount: string, deadlineMs: number) {
    this.#env = env;
    this.#mount = mount.split("/").filter(Boolean).join("/");
    this.#deadlineMs = deadlineMs;
    this.#dispatcher = unguardedAgent(readProxies(env));
  }

  /** `location` is `PATH/FIELD`. */
  async read(location: string): Promise<Resolved> {
    const segments = location.split("/");
    if (segments.length < 2 || segments.some((segment) => ["", ".", ".."].includes(segment))) {
      return unresolved(
        "Write it as vault://PATH/FIELD, with no doubled or trailing slash and no dot segment.",
      );
    }
    const path = segments.slice(0, -1).join("/");
    const fields = await this.#readFields(path);
    if (!fields.ok) return fields;
    return fieldOf(fields.value, segments.at(-1) ?? "", `The Vault secret ${this.#mount}/${path}`);
  }

  /** Tries version 2 and then version 1, since a narrow policy may not let the token ask which the mount is. */
  async #readFields(path: string): Promise<Resolved<JsonObject>> {
    const token = await this.#token();
    if (!token.ok) return token;
    const headers: Record<string, string> = token.value ? { "x-vault-token": token.value } : {};
    const second = await this.#call(`${this.#mount}/data/${path}`, headers);
    if (!second.ok) return second;
    const versioned = versionedFields(second.value);
    if (versioned) return { ok: true, value: versioned };
    if (memberOf(second.value.body.data, "data") === null) {
      return unresolved(
        `The latest version of the Vault secret ${this.#mount}/${path} is deleted. Undelete it or write a new version.`,
      );
    }
    if (errorText(second.value).includes("missing client token")) return unresolved(NO_CREDENTIAL);
    if (![200, 403, 404].includes(second.value.status)) return serverFailure(second.value);

    const first = await this.#call(`${this.#mount}/${path}`, headers);
    if (!first.ok) return first;
    if (path.startsWith("data/") && versionedFields(first.value)) {
      return unresolved(
        'The mount is KV version 2, whose "data/" is added for you. Leave it out of the reference.',
      );
    }
    const { status, body } = first.value;
    if (status === 200 && isJsonObject(body.data)) return { ok: true, value: body.data };
    // A 403 or a warning may only mean that version 1 was the wrong guess.
    const wrongVersion = status === 403 || Array.isArray(body.warnings);
    return this.#readFailure(wrongVersion ? second.value : first.value, path);
  }

  #readFailure(reply: VaultReply, path: string): Unresolved {
    const mount = this.#mount;
    if (reply.status === 403 && !this.#hasCredential()) {
      return unresolved(`${NO_CREDENTIAL} If it has, grant its token "read" on ${mount}/data/${path}.`);
    }
    if (reply.status === 403 && errorText(reply).includes("invalid token")) {
      this.#login = undefined;
      return unresolved(
        "Vault says that the token is invalid or has expired. Renew VAULT_TOKEN, or use AppRole.",
      );
    }
    if (reply.status === 403) {
      return unresolved(
        `Vault denied access. Check that the token is valid and that its policy grants "read" on ${mount}/data/${path} (KV version 2) or ${mount}/${path} (version 1).`,
      );
    }
    if (reply.status !== 404) return serverFailure(reply);
    return errorText(reply)
      ? unresolved(`Vault has no secrets engine at "${mount}". Set [secrets] vault_mount to your KV mount.`)
      : unresolved(
          `Vault has no secret at ${mount}/${path}. Write it, or correct the path, which omits the mount.`,
        );
  }

  #hasCredential(): boolean {
    return ["VAULT_TOKEN", "VAULT_ROLE_ID", "VAULT_SECRET_ID"].some((name) => this.#variable(name));
  }

  /** Empty where no credential is set, since Vault Proxy adds its own token to a request that has none. */
  async #token(): Promise<Resolved> {
    if (!this.#hasCredential()) return { ok: true, value: "" };
    const token = this.#variable("VAULT_TOKEN");
    if (token) return { ok: true, value: token };
    if (!this.#login || this.#login.staleAt <= Date.now()) {
      this.#login = { token: this.#logIn(), staleAt: Number.POSITIVE_INFINITY };
    }
    const result = await this.#login.token;
    if (!result.ok) this.#login = undefined;
    return result;
  }

  async #logIn(): Promise<Resolved> {
    const credentials = {
      role_id: this.#variable("VAULT_ROLE_ID"),
      secret_id: this.#variable("VAULT_SECRET_ID"),
    };
    if (!credentials.role_id) return unresolved("VAULT_SECRET_ID is set alone. Set VAULT_ROLE_ID too.");
    const reply = await this.#call("auth/approle/login", {}, JSON.stringify(credentials));
    if (!reply.ok) return reply;
    const { status, body } = reply.value;
    const token = memberOf(body.auth, "client_token");
    if (typeof token === "string") {
      const leaseSeconds = Number(memberOf(body.auth, "lease_duration"));
      if (this.#login && leaseSeconds > 0)
        this.#login.staleAt = Date.now() + leaseSeconds * 1000 * LEASE_SHARE;
      return { ok: true, value: token };
    }
    if (status === 400) {
      return unresolved(
        "Vault rejected the AppRole login. Check VAULT_ROLE_ID, and that VAULT_SECRET_ID is current.",
      );
    }
    if (status !== 403 && status !== 404) return serverFailure(reply.value);
    return unresolved(
      "Vault denied the AppRole login. Check that AppRole is enabled at auth/approle and the role is not locked out.",
    );
  }

  async #call(path: string, headers: Record<string, string>, body?: string): Promise<Resolved<VaultReply>> {
    const base = URL.parse(this.#variable("VAULT_ADDR") ?? "");
    if (!base || !["http:", "https:"].includes(base.protocol) || base.username || base.password) {
      return unresolved(
        "VAULT_ADDR must be a URL with no user name, such as https://vault.example.com:8200.",
      );
    }
    const prefix = base.pathname.endsWith("/") ? base.pathname : `${base.pathname}/`;
    const url = new URL(`${base.origin}${prefix}v1/${path.split("/").map(encodeURIComponent).join("/")}`);
    const namespace = this.#variable("VAULT_NAMESPACE");
    const allHeaders = {
      ...headers,
      "x-vault-request": "true",
      ...(namespace && { "x-vault-namespace": namespace }),
    };
    const request = { method: body ? "POST" : "GET", headers: allHeaders, body };
    return callVault(this.#dispatcher(), url, request, this.#deadlineMs);
  }

  #variable(name: string): string | undefined {
    return this.#env[name]?.trim() || undefined;
  }
}

function versionedFields({ status, body }: VaultReply): JsonObject | undefined {
  const fields = memberOf(body.data, "data");
  return status === 200 && isJsonObject(fields) ? fields : undefined;
}

/** For matching only. Vault's own words can quote a credential, so no message repeats them. */
function errorText({ body }: VaultReply): string {
  return Array.isArray(body.errors) ? body.errors.filter((error) => typeof error === "string").join(" ") : "";
}

function serverFailure(reply: VaultReply): Unresolved {
  if (errorText(reply).includes("sealed")) return unresolved("Vault is sealed. Unseal it and try again.");
  if (reply.status === 412 || reply.status === 503) {
    return unresolved(
      `Vault is not ready (HTTP ${reply.status}, three times): a standby is behind, or no node is active. Try again shortly.`,
    );
  }
  if (reply.status === 429) return unresolved("Vault is limiting the rate of requests. Try again shortly.");
  return unresolved(
    `Vault gave an unexpected answer (HTTP ${reply.status}). Look for the cause in Vault's log.`,
  );
}
