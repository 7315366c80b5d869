import { createHash } from "node:crypto";
import { canonicalJson, stringifyJson } from "../protocol/json.ts";
import { parseJson, parseStoredJson } from "../protocol/parse-json.ts";
import { type Resolution, resolutionSchema } from "../protocol/results.ts";
import type { Steps } from "../system/steps.ts";
import { type Keyring, keyIdOf, type Signer } from "./keys.ts";

/** Names the exact journal that a review is of. */
export function* snapshotHashOf(key: string, runId: string, journal: string): Steps<string> {
  const hash = createHash("sha256").update(`${key}\n${runId}`);
  for (const line of journal.split("\n")) {
    hash.update("\n").update(line);
    yield line.length;
  }
  return hash.digest("hex");
}

export function signReceipt(
  signer: Signer,
  review: Omit<Resolution, "public_key" | "signed" | "signature">,
): Resolution {
  const members = { ...review, public_key: signer.publicKey };
  const signed = stringifyJson(members);
  return { ...members, signed, signature: signer.sign(signed) };
}

/** Undefined where the stored text is too damaged to be a receipt. */
export function readReceipt(stored: string): Resolution | undefined {
  const parsed = parseJson(stored);
  return parsed.ok && resolutionSchema.safeParse(parsed.value).success
    ? (parsed.value as Resolution)
    : undefined;
}

/** Whether a trusted key signed exactly what a receipt, or an action's record, says. */
export function isAuthentic(
  { signed, signature, ...members }: Pick<Resolution, "signed" | "signature" | "public_key">,
  keyring: Keyring,
): boolean {
  return (
    keyring.verifies(keyIdOf(members.public_key), signed, signature) &&
    canonicalJson(parseStoredJson(signed)) === canonicalJson(members)
  );
}
