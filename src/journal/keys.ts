import { createPrivateKey, createPublicKey, type KeyObject, sign, verify } from "node:crypto";

// The fixed DER headers of RFC 8410, before an Ed25519 key's 32 raw bytes.
const PRIVATE_KEY_HEADER = "302e020100300506032b657004220420";
const PUBLIC_KEY_HEADER = "302a300506032b6570032100";

export const RAW_KEY_PATTERN = /^[0-9a-fA-F]{64}$/;

export function keyIdOf(publicKey: string): string {
  return publicKey.slice(0, 16);
}

export function signWith(privateKey: KeyObject, text: string): string {
  return sign(null, Buffer.from(text), privateKey).toString("base64");
}

export class Signer {
  readonly publicKey: string;
  readonly privateKey: KeyObject;

  constructor(privateKeyHex: string) {
    const der = Buffer.from(PRIVATE_KEY_HEADER + privateKeyHex, "hex");
    this.privateKey = createPrivateKey({ key: der, format: "der", type: "pkcs8" });
    const publicDer = createPublicKey(this.privateKey).export({ format: "der", type: "spki" });
    this.publicKey = publicDer.toString("hex").slice(PUBLIC_KEY_HEADER.length);
  }

  sign(text: string): string {
    return signWith(this.privateKey, text);
  }
}

/** The public keys that a verifier trusts. */
export class Keyring {
  readonly #keys = new Map<string, { hex: string; key: KeyObject }>();

  constructor(publicKeys: readonly string[]) {
    for (const hex of publicKeys.map((key) => key.toLowerCase())) {
      const der = Buffer.from(PUBLIC_KEY_HEADER + hex, "hex");
      this.#keys.set(keyIdOf(hex), { hex, key: createPublicKey({ key: der, format: "der", type: "spki" }) });
    }
  }

  get publicKeys(): string[] {
    return Array.from(this.#keys.values(), ({ hex }) => hex);
  }

  publicKeyOf(keyId: string): string | undefined {
    return this.#keys.get(keyId)?.hex;
  }

  verifies(keyId: string, text: string, signature: string): boolean {
    const trusted = this.#keys.get(keyId);
    const bytes = Buffer.from(signature, "base64");
    // Base64 has spare bits, so one signature has several spellings; only the canonical one is ours.
    if (!trusted || bytes.toString("base64") !== signature) return false;
    return verify(null, Buffer.from(text), trusted.key, bytes);
  }
}
