import type { LinePayload } from "../journal/events.ts";
import { isAuthentic, readReceipt } from "../journal/receipt.ts";
import { RunState } from "../journal/run-state.ts";
import { verifyJournal } from "../journal/verify.ts";
import { parseStoredJson } from "../protocol/parse-json.ts";
import type { Resolution } from "../protocol/results.ts";
import type { RunResult } from "../run/result.ts";
import { DamagedBlobError, openBlob } from "../store/blob.ts";
import type { StoredRun } from "../store/operations/runs.ts";
import { sha256 } from "../system/hash.ts";
import type { Storage } from "./storage.ts";

type Examined<Findings> = ({ ok: true } & Findings) | { ok: false; fault: string };

/** A stored run, with every part checked against its signatures. */
export type Evidence = Examined<{
  payloads: LinePayload[];
  state: RunState;
  publicKey: string;
  result?: RunResult;
  resolution?: Resolution;
}>;

export function examineRun(storage: Storage, run: StoredRun, signatures: "all" | "last"): Evidence {
  const { invocation, journal } = run;
  const verified = verifyJournal(journal, invocation.run_id, storage.keyring, signatures);
  if (!verified.ok)
    return { ok: false, fault: `Line ${verified.line} of the stored journal fails. ${verified.fault}` };
  // The start of a journal verifies too, and would deny the effects that its lost lines record.
  if (verified.payloads.length < invocation.line_count) {
    const fault = `The stored journal has only ${verified.payloads.length} of its ${invocation.line_count} lines.`;
    return { ok: false, fault };
  }
  const state = RunState.of(verified.payloads);
  const fault = bindingFault(run, state) ?? resultFault(run, state);
  if (fault) return { ok: false, fault };
  const receipt = examineReceipt(storage, run);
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
  { keyring }: Storage,
  { invocation }: StoredRun,
): Examined<{ resolution?: Resolution }> {
  if (invocation.resolution === null) {
    return invocation.state === "reconciled"
      ? { ok: false, fault: "The run's receipt is missing." }
      : { ok: true };
  }
  const resolution = readReceipt(invocation.resolution);
  return resolution?.run_id === invocation.run_id && isAuthentic(resolution, keyring)
    ? { ok: true, resolution }
    : { ok: false, fault: "The run's receipt does not match its signature." };
}

/** Reads what the run with this row `id` stored under `hash`. */
export async function examineContent<Value>(
  { store }: Storage,
  id: number,
  hash: string,
): Promise<Examined<{ value: Value }>> {
  try {
    return { ok: true, value: openBlob<Value>(hash, await store.readBlob(id, hash)) };
  } catch (error) {
    if (error instanceof DamagedBlobError) return { ok: false, fault: error.message };
    throw error;
  }
}
