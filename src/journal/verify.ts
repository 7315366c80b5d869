import { parseStoredJson } from "../protocol/parse-json.ts";
import { sha256 } from "../system/hash.ts";
import { atOnce, type Steps } from "../system/steps.ts";
import type { LinePayload } from "./events.ts";
import type { Keyring } from "./keys.ts";
import { type ChainHead, FIRST_PREVIOUS_HASH, LINE_START, splitLine } from "./line.ts";

/** With `unknown_key` the journal may be sound, as on a node that missed a key rotation. */
export type FaultCode = "unknown_key" | "invalid";

type Verification =
  | {
      ok: true;
      payloads: LinePayload[];
      head: ChainHead;
      /** The key that signed the last line. */
      publicKey: string;
      /** The text ends in the middle of a further line. */
      tornTail: boolean;
    }
  | { ok: false; line: number; code: FaultCode; fault: string };

/** Checking a signature takes about as long as reading this much. */
const SIGNATURE_AS_BYTES = 4096;
const KEY_ID = /^\{"version":\d+,"run_id":"[^"]{36}","key_id":"([0-9a-f]{16})"/;

/**
 * Checks that `text` is the journal of `runId`, or a prefix of it. Each line's hash covers all before it, so
 * `signatures: "last"` proves as much as `"all"`; it only cannot name the first line that was changed.
 */
export function* verifyInSteps(
  text: string,
  runId: string,
  keyring: Keyring,
  signatures: "all" | "last",
): Steps<Verification> {
  const lines = text.split("\n");
  const tail = lines.pop() ?? "";
  const tornTail = tail !== "" && !splitLine(tail) && tail.startsWith(LINE_START.slice(0, tail.length));
  if (tail !== "" && !tornTail) lines.push(tail);

  const payloads: LinePayload[] = [];
  let head: ChainHead = { sequence: 0, previousHash: FIRST_PREVIOUS_HASH };
  for (const line of lines) {
    const checkSignature = signatures === "all" || head.sequence === lines.length - 1;
    const read = readLine(line, keyring, checkSignature);
    if (typeof read === "object" && "unknownKeyId" in read) {
      const fault = `The line names the key ${read.unknownKeyId}, which is not among the public keys given.`;
      return faultAt(head.sequence + 1, fault, "unknown_key");
    }
    const fault = typeof read === "string" ? read : placeFault(read, runId, head, payloads.at(-1));
    if (fault !== undefined) return faultAt(head.sequence + 1, fault);
    payloads.push(read as LinePayload);
    head = { sequence: head.sequence + 1, previousHash: sha256(`${line}\n`) };
    yield line.length + (checkSignature ? SIGNATURE_AS_BYTES : 0);
  }

  const last = payloads.at(-1);
  const publicKey = last && keyring.publicKeyOf(last.key_id);
  if (!publicKey) return faultAt(1, "The journal holds no whole line, so it proves nothing.");
  if (tornTail && terminates(last)) return faultAt(lines.length + 1, AFTER_END);
  return { ok: true, payloads, head, publicKey, tornTail };
}

export function verifyJournal(...args: Parameters<typeof verifyInSteps>): Verification {
  return atOnce(verifyInSteps(...args));
}

/** Of a journal that does not verify, the lines that are still signed for this run, in order and once each. */
export function* authenticLines(text: string, runId: string, keyring: Keyring): Steps<LinePayload[]> {
  const bySequence = new Map<number, LinePayload>();
  for (const line of text.split("\n")) {
    const read = readLine(line, keyring, true);
    if (typeof read === "object" && "run_id" in read && read.run_id === runId)
      bySequence.set(read.sequence, read);
    yield line.length + SIGNATURE_AS_BYTES;
  }
  return [...bySequence.values()].sort((left, right) => left.sequence - right.sequence);
}

function faultAt(line: number, fault: string, code: FaultCode = "invalid"): Verification {
  return { ok: false, line, code, fault };
}

const AFTER_END = "Text follows the line that ended the run.";

/** The line's payload, or what is wrong with it. */
type ReadLine = LinePayload | { unknownKeyId: string } | string;

function readLine(line: string, keyring: Keyring, checkSignature: boolean): ReadLine {
  if (line.endsWith("\r")) return "The line ends in CR LF, so something rewrote the file. Copy it as binary.";
  const parts = splitLine(line);
  const keyId = parts && KEY_ID.exec(parts.payload)?.[1];
  if (!parts || !keyId) return "The line is not a signed journal line.";
  if (!keyring.publicKeyOf(keyId)) return { unknownKeyId: keyId };
  if (checkSignature && !keyring.verifies(keyId, parts.payload, parts.signature)) {
    return "The signature does not match the line, so the line was changed.";
  }
  try {
    const payload = parseStoredJson<LinePayload>(parts.payload);
    if (payload.version !== 1) return "The line has a newer format than this release reads. Upgrade Sekisho.";
    return Array.isArray(payload.events) ? payload : "The line holds no events.";
  } catch {
    return "The line's payload is not JSON.";
  }
}

function placeFault(
  payload: LinePayload,
  runId: string,
  head: ChainHead,
  previous?: LinePayload,
): string | undefined {
  if (payload.run_id !== runId) return "The line belongs to another run.";
  if (payload.sequence !== head.sequence) {
    return `The line has sequence ${payload.sequence} where ${head.sequence} belongs, so lines were moved or removed.`;
  }
  if (payload.previous_hash !== head.previousHash) return "The line does not follow from the one before it.";
  if (!previous)
    return payload.events[0]?.type === "started" ? undefined : "The first line does not start a run.";
  return terminates(previous) ? AFTER_END : undefined;
}

function terminates(payload: LinePayload): boolean {
  return payload.events.at(-1)?.type === "terminated";
}
