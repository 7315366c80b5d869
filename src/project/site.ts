import { join, resolve } from "node:path";
import { unescape as percentDecode } from "node:querystring";
import { type Proxies, readProxies } from "../egress/proxies.ts";
import { RAW_KEY_PATTERN } from "../journal/keys.ts";
import { type Diagnostic, formatDiagnostic, hasErrors } from "../protocol/diagnostic.ts";
import type { Environment } from "../secrets/resolved.ts";
import { createSecretResolver, type SecretStore } from "../secrets/resolver.ts";
import { SetupError } from "../system/setup-error.ts";
import type { KeyPath } from "../system/toml-lines.ts";
import { existingProjectFolder, ProjectFiles } from "./files.ts";
import { Findings, type Place } from "./findings.ts";
import { readSettings, type Table } from "./read-settings.ts";
import { SecretCollector } from "./secret-collector.ts";
import { type Settings, settingsSchema } from "./settings.ts";

export interface SiteOptions {
  /** Without one, nothing is read from disk. */
  dir?: string;
  stateDir?: string;
  env: Environment;
  overrides?: Table;
  secretStore?: SecretStore;
  /** Leaves the store's address and the signing key unresolved, for work that opens no store. */
  withoutStore?: boolean;
  /** Told of each file and folder of the project, before it is looked at. */
  onRead?(path: string): void;
}

/** Where a project keeps its state, and what opens it. This is enough to inspect and operate on runs. */
export interface Site {
  dir: string;
  stateDir: string;
  settings: Settings;
  proxies: Proxies;
  /** When its files began to be read, by `performance.now()`. */
  readAt: number;
  storeUrl?: string;
  signingKey?: string;
}

/** What the steps of loading a project share. */
export interface Loading {
  site: Site;
  env: Environment;
  files: ProjectFiles;
  findings: Findings;
  secrets: SecretCollector;
  /** False where the settings have errors, and defaults stand in so that the other files are still checked. */
  hasSettings: boolean;
  placeOf(path: KeyPath): Place;
}

export async function beginLoading(options: SiteOptions): Promise<Loading> {
  const readAt = performance.now();
  const dir = existingProjectFolder(options.dir ?? ".");
  const findings = new Findings();
  const files = new ProjectFiles(options.dir === undefined ? undefined : dir, findings, options.onRead);
  const env = files.environment(options.env);
  const { settings: valid, placeOf } = readSettings(files, options.overrides ?? {}, findings);
  const settings = valid ?? settingsSchema.parse({});
  const vaultMount = settings.secrets.vault_mount;
  const resolver = createSecretResolver({ projectDir: dir, env, vaultMount, store: options.secretStore });
  const secrets = new SecretCollector(resolver, findings);
  const proxies = readProxies(env);
  for (const password of proxies.secrets) secrets.known.add(password);
  const site: Site = {
    dir,
    stateDir: resolve(options.stateDir ?? join(dir, ".sekisho")),
    settings,
    proxies,
    readAt,
  };
  const loading = { site, env, files, findings, secrets, hasSettings: valid !== undefined, placeOf };
  if (options.withoutStore) return loading;
  site.storeUrl = await resolveStoreUrl(loading);
  site.signingKey = await resolveSigningKey(loading);
  return loading;
}

/** Loads no agent, tool or policy, so that a broken one never keeps an operator from a run. */
export async function loadSite(options: SiteOptions): Promise<Site> {
  const { site, findings } = await beginLoading(options);
  refuseErrors(findings.all);
  return site;
}

export function refuseErrors(diagnostics: readonly Diagnostic[]): void {
  if (!hasErrors(diagnostics)) return;
  const errors = diagnostics.filter(({ severity }) => severity === "error");
  throw new SetupError(`The project has errors:\n${errors.map(formatDiagnostic).join("\n")}`);
}

async function resolveStoreUrl({ site, secrets, findings, placeOf }: Loading): Promise<string | undefined> {
  const place = (): Place => placeOf(["store", "url"]);
  const url = (await secrets.resolve(site.settings.store.url, place))?.trim();
  if (url === undefined) return undefined;
  if (!/^postgres(ql)?:\/\//.test(url)) {
    findings.error(
      place(),
      "invalid_value",
      "store.url must start with postgres://. Remove it to use SQLite.",
    );
  }
  const password = URL.canParse(url) && new URL(url).password;
  if (password) secrets.known.add(password).add(percentDecode(password));
  return url;
}

async function resolveSigningKey({ site, secrets, findings, placeOf }: Loading): Promise<string | undefined> {
  const place = (): Place => placeOf(["audit", "signing_key"]);
  const key = (await secrets.resolve(site.settings.audit.signing_key, place))?.trim();
  if (key !== undefined && !RAW_KEY_PATTERN.test(key)) {
    const message = "audit.signing_key must be 32 bytes in hex. Make one with: openssl rand -hex 32";
    findings.error(place(), "invalid_value", message);
  }
  return key;
}
