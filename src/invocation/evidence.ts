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

export function examineRun({ keyring }: Archive, run: StoredRun, signatures: "all" | "last"): Evidence {
  const { invocation, journal } = run;
  const verified = verifyJournal(journal, invocation.run_id, keyring, signatures);
  if (!verified.ok)
    return { ok: false, fault: `Line ${verified.line} of the stored journal fails. ${verified.fault}` };
  const state = RunState.of(verified.payloads);
  const resolution =
    invocation.resolution === null ? undefined : parseStoredJson<Resolution>(invocation.resolution);
  const fault = bindingFault(run, state) ?? resultFault(run, state) ?? receiptFault(run, resolution, keyring);
  if (fault) return { ok: false, fault };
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

function receiptFault(
  { invocation }: StoredRun,
  resolution: Resolution | undefined,
  keyring: Archive["keyring"],
): string | undefined {
  if (!resolution) return invocation.state === "reconciled" ? "The run's receipt is missing." : undefined;
  const { signed, signature, ...members } = resolution;
  const isAuthentic =
    keyring.verifies(keyIdOf(members.public_key), signed, signature) &&
    canonicalJson(parseStoredJson(signed)) === canonicalJson(members) &&
    members.run_id === invocation.run_id;
  return isAuthentic ? undefined : "The run's receipt does not match its signature.";
}
