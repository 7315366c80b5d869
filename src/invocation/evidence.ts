import type { LinePayload } from "../journal/events.ts";
import { keyIdOf } from "../journal/keys.ts";
import { RunState } from "../journal/run-state.ts";
import { verifyJournal } from "../journal/verify.ts";
import { canonicalJson } from "../protocol/json.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import type { Resolution } from "../protocol/results.ts";
import type { RunResult } from "../run/result.ts";
import type { StoredRun } from "../store/operations/runs.ts";
import { sha256 } from "../system/hash.ts";
import type { Archive } from "./archive.ts";

/** A stored run, with every part checked against its signatures. */
export type Evidence =
  | {
      ok: true;
      payloads: LinePayload[];
      state: RunState;
      publicKey: string;
      result?: RunResult;
      resolution?: Resolution;
    }
  | { ok: false; fault: string };

export function examineRun(archive: Archive, run: StoredRun, signatures: "all" | "last"): Evidence {
  const { invocation, journal } = run;
  const verified = verifyJournal(journal, invocation.run_id, archive.keyring, signatures);
  if (!verified.ok)
    return { ok: false, fault: `Line ${verified.line} of the stored journal fails. ${verified.fault}` };
  const state = RunState.of(verified.payloads);
  const fault = bindingFault(run, state) ?? resultFault(run, state);
  if (fault) return { ok: false, fault };
  const receipt = examineReceipt(archive, run);
  if (!receipt.ok) return receipt;
  const { resolution } = receipt;
  const result = state.terminated && parseStoredJson<RunResult>(run.result as string);
  return { ok: true, payloads: verified.payloads, state, publicKey: verified.publicKey, result, resolution };
}

function bindingFault({ invocation }: StoredRun, { started }: RunState): string | undefined {
  const isSame =
    started?.invocation_id === invocation.key &&
    started.caller_id === invocation.caller_id &&
    started.fingerprint === invocation.fingerprint &&
    started.agent === invocation.agent;
  return isSame ? undefined : "The stored journal is that of another request.";
}

function resultFault({ invocation, result }: StoredRun, { terminated }: RunState): string | undefined {
  const state = invocation.state === "reconciled" ? "unresolved" : invocation.state;
  if (!terminated) {
    return state === "completed" || state === "failed"
      ? "The stored journal lacks its last line."
      : undefined;
  }
  const isSame = terminated.status === state && result !== null && sha256(result) === terminated.result_hash;
  return isSame ? undefined : "The stored result is not the one that the journal signed.";
}

export function examineReceipt(
  { keyring }: Archive,
  { invocation }: StoredRun,
): { ok: true; resolution?: Resolution } | { ok: false; fault: string } {
  if (invocation.resolution === null) {
    return invocation.state === "reconciled"
      ? { ok: false, fault: "The run's receipt is missing." }
      : { ok: true };
  }
  const resolution = parseStoredJson<Resolution>(invocation.resolution);
  const { signed, signature, ...members } = resolution;
  const isAuthentic =
    keyring.verifies(keyIdOf(members.public_key), signed, signature) &&
    canonicalJson(parseStoredJson(signed)) === canonicalJson(members) &&
    members.run_id === invocation.run_id;
  return isAuthentic
    ? { ok: true, resolution }
    : { ok: false, fault: "The run's receipt does not match its signature." };
}
