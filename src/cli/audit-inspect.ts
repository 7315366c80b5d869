import { isUtf8 } from "node:buffer";
import { describeDoubts, RunState } from "../journal/run-state.ts";
import { verifyJournal } from "../journal/verify.ts";
import { fileArgument, keyringArgument, uuidArgument } from "./arguments.ts";
import { printJson } from "./output.ts";

export async function auditInspect(
  options: { runId: string; publicKey: string[] },
  file: string,
): Promise<number> {
  const run_id = uuidArgument("--run-id", options.runId);
  const keyring = keyringArgument(options.publicKey);
  const bytes = fileArgument(file);
  const verified = verifyJournal(bytes.toString(), run_id, keyring, "all");
  // Decoding would turn a changed byte into a character that the line may really have had.
  if (!verified.ok || !isUtf8(bytes.subarray(0, verified.tornTail ? bytes.lastIndexOf("\n") : undefined))) {
    const fault = verified.ok
      ? { fault: "The file is not UTF-8." }
      : { line: verified.line, fault: verified.fault };
    printJson({ verdict: "invalid", run_id, ...fault });
    return 1;
  }
  const state = RunState.of(verified.payloads);
  const { started, terminated } = state;
  const verdict = verdictOnEnding(state);
  printJson({
    verdict,
    run_id,
    invocation_id: started?.invocation_id,
    agent: started?.agent,
    lines: verified.payloads.length,
    status: terminated?.status ?? null,
    reason: terminated?.reason ?? null,
    // Lines that are missing could hold any effect.
    effects: terminated?.effects ?? "unknown",
    calls: Array.from(state.calls.values(), ({ decided, outcome }) => ({
      call: decided.call,
      tool: decided.tool,
      arguments: decided.arguments,
      decision: decided.decision,
      policies: decided.policies,
      result: outcome?.result ?? null,
    })),
    calls_in_doubt: describeDoubts(state),
  });
  return verdict === "complete" ? 0 : 2;
}

/** The verdict on a journal that is known to be authentic. */
export function verdictOnEnding({ terminated }: RunState): "complete" | "incomplete" | "in_doubt" {
  if (!terminated) return "incomplete";
  return terminated.status === "unresolved" ? "in_doubt" : "complete";
}
