import { parseStoredJson } from "../protocol/parse-json.ts";
import type { Resolution } from "../protocol/results.ts";
import { sha256 } from "../system/hash.ts";
import { withPauses } from "../system/steps.ts";
import type { LinePayload } from "./events.ts";
import type { Keyring } from "./keys.ts";
import { isAuthentic, readReceipt } from "./receipt.ts";
import type { RunResult } from "./result.ts";
import { RunState } from "./run-state.ts";
import { verifyInSteps } from "./verify.ts";

export type Examined<Findings> = ({ ok: true } & Findings) | { ok: false; fault: string };

/** What the store says of a run, none of which is believed until it is checked. */
interface StoredRun {
  invocation: Record<"key" | "run_id" | "agent" | "caller_id" | "fingerprint" | "state", string> & {
    line_count: number;
    resolution: string | null;
  };
  journal: string;
  result: string | null;
}

/** A stored run, with every part checked against its signatures. */
export type Evidence = Examined<{
  payloads: LinePayload[];
  state: RunState;
  publicKey: string;
  result?: RunResult;
  resolution?: Resolution;
}>;

export async function examineRun(
  keyring: Keyring,
  run: StoredRun,
  signatures: "all" | "last",
): Promise<Evidence> {
  const { invocation, journal } = run;
  const verified = await withPauses(verifyInSteps(journal, invocation.run_id, keyring, signatures));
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
  const receipt = examineReceipt(keyring, run);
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
  keyring: Keyring,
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
