import { MIN_REDACTED_LENGTH } from "../secrets/redactor.ts";
import type { SecretResolver } from "../secrets/resolver.ts";
import type { Findings, Place } from "./findings.ts";

const BEARER = /^Bearer +/i;

/** Resolves a project's secrets, reports those that fail, and remembers the rest for redaction. */
export class SecretCollector {
  readonly known = new Set<string>();
  readonly #resolver: SecretResolver;
  readonly #findings: Findings;

  constructor(resolver: SecretResolver, findings: Findings) {
    this.#resolver = resolver;
    this.#findings = findings;
  }

  /** Undefined where there is nothing to resolve, or it failed and was reported. */
  async resolve(written: string | undefined, place: () => Place): Promise<string | undefined> {
    if (written === undefined) return undefined;
    const found = await this.#resolver.resolve(written);
    if (!found.ok) {
      this.#findings.error(place(), "unresolved_secret", found.message);
      return undefined;
    }
    this.known.add(found.value);
    if (found.value.length < MIN_REDACTED_LENGTH) {
      const message = `This secret has under ${MIN_REDACTED_LENGTH} characters, so it is easy to guess and cannot be redacted. Use a longer one.`;
      this.#findings.warn(place(), "short_secret", message);
    }
    return found.value;
  }

  /** A bearer token, written or stored with or without its scheme. */
  async resolveToken(written: string | undefined, place: () => Place): Promise<string | undefined> {
    const token = (await this.resolve(written?.replace(BEARER, ""), place))?.trim().replace(BEARER, "");
    if (token === undefined) return undefined;
    this.known.add(token);
    if (/^[\x21-\x7e]+$/.test(token)) return token;
    const message = "A bearer token may hold only visible ASCII characters, and no space. Use another.";
    this.#findings.error(place(), "invalid_value", message);
    return undefined;
  }

  async resolveAll(written: readonly string[], place: () => Place): Promise<string[] | undefined> {
    const values = await Promise.all(written.map((each) => this.resolve(each, place)));
    return values.every((value) => value !== undefined) ? values : undefined;
  }
}
