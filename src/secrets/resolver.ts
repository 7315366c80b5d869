import { readFileSecret } from "./file-store.ts";
import { type Environment, type Resolved, unresolved } from "./resolved.ts";
import { Vault } from "./vault.ts";

/** A library user's own source of secrets. */
export interface SecretStore {
  /** Gets the whole reference, such as `vault://webhook/hmac`. Undefined passes it on to the built-in store. */
  get(reference: string): Promise<string | undefined>;
}

export interface SecretResolver {
  /** Never rejects. A failure's message names the reference, the cause and the fix. */
  resolve(referenceOrLiteral: string): Promise<Resolved>;
}

interface SecretResolverOptions {
  projectDir: string;
  env: Environment;
  vaultMount: string;
  store?: SecretStore;
  /** For each call to Vault or to `store`. */
  deadlineMs?: number;
}

const REFERENCE = /^(env|vault|file):\/\//;
/** `file:///path` is left out: a variable may well hold that URL. */
const NESTED_REFERENCE = /^(env|vault|file):\/\/\w/;
const SHELL_VARIABLE = /^\$(\{.*\}|[A-Z_][A-Z\d_]*)$/;

/** True of a mistyped reference too, since taking it as a literal would make a guessable credential of it. */
export function looksLikeReference(text: string): boolean {
  return /^(env|vault|file):/i.test(text.trim()) || SHELL_VARIABLE.test(text.trim());
}

export function createSecretResolver(options: SecretResolverOptions): SecretResolver {
  const { projectDir, env, store, deadlineMs = 10_000 } = options;
  const vault = new Vault(env, options.vaultMount, deadlineMs);

  async function lookUp(scheme: string, reference: string): Promise<Resolved> {
    const name = reference.slice(`${scheme}://`.length);
    if (scheme === "env") return readVariable(env, name);
    const stored = store && (await askStore(store, reference, deadlineMs));
    if (stored) return stored;
    if (scheme === "file") return readFileSecret(projectDir, name);
    if (env.VAULT_ADDR?.trim()) return vault.read(name);
    return unresolved("VAULT_ADDR is not set. Set it to the URL of your Vault or OpenBao server.");
  }

  return {
    async resolve(text) {
      const scheme = REFERENCE.exec(text)?.[1];
      if (!scheme) return readLiteral(text);
      const found = await lookUp(scheme, text);
      const fault = found.ok ? faultOf(found.value) : found.message;
      return fault ? unresolved(`${text} does not resolve. ${fault}`) : found;
    },
  };
}

function faultOf(value: string): string | undefined {
  if (!value.trim()) return "Its value is empty. Give it one.";
  if (!NESTED_REFERENCE.test(value)) return undefined;
  return "Its value is itself a reference, which is not followed. Write that reference in its place.";
}

function readLiteral(text: string): Resolved {
  const forms = "env://NAME, vault://PATH/FIELD or file://KEY";
  if (!text.trim()) return unresolved(`The secret is empty. Give a value, or a reference: ${forms}.`);
  if (!looksLikeReference(text)) return { ok: true, value: text };
  return unresolved(`The secret looks like a mistyped reference. Write it exactly as ${forms}.`);
}

function readVariable(env: Environment, name: string): Resolved {
  if (!name) return unresolved("It names no variable. Write it as env://NAME.");
  const value = Object.hasOwn(env, name) ? env[name] : undefined;
  if (value !== undefined) return { ok: true, value };
  return unresolved(`${name} is not set. Set it in the environment or in the project's .env file.`);
}

async function askStore(
  store: SecretStore,
  reference: string,
  deadlineMs: number,
): Promise<Resolved | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const deadline = new Promise<never>((_resolve, reject) => {
    timer = setTimeout(reject, deadlineMs);
  });
  try {
    const value: unknown = await Promise.race([store.get(reference), deadline]);
    if (value === undefined) return undefined;
    if (typeof value === "string") return { ok: true, value };
    return unresolved("The secret store's get() must return a string or undefined.");
  } catch {
    // What it threw is left out, because it could hold a secret.
    return unresolved(
      `The secret store's get() threw or took over ${deadlineMs / 1000} s. Check that store.`,
    );
  } finally {
    clearTimeout(timer);
  }
}
