import { NO_SUCH_RUN } from "../admission/reply.ts";
import type { LinePayload } from "../journal/events.ts";
import { type Evidence, examineReceipt, examineRun } from "../journal/evidence.ts";
import { snapshotHashOf } from "../journal/receipt.ts";
import { describeDoubts } from "../journal/run-state.ts";
import { auditOf } from "../lifecycle/audit.ts";
import { reapAndReadRun, type Storage } from "../lifecycle/storage.ts";
import type { Attempt } from "../problems/render.ts";
import type { Inspection } from "../protocol/operator.ts";
import type { StoredRun } from "../store/operations/runs.ts";
import { withPauses } from "../system/steps.ts";
import { eventsIn, requestAsSigned, rowFault, signedLinesOf, workAsSigned } from "./proof.ts";
import { summaryOf } from "./views.ts";

interface InspectedRun {
  inspection: Inspection;
  run: StoredRun;
  /** Absent where there is no journal: before the run starts, and after it is pruned. */
  evidence?: Evidence;
  /** Those of its lines that verify. */
  lines: LinePayload[];
}

export async function inspectRun(storage: Storage, key: string): Promise<Attempt<InspectedRun>> {
  const run = await reapAndReadRun(storage, key, true);
  if (!run) return NO_SUCH_RUN;
  const { invocation, journal } = run;
  const evidence = mustHaveJournal(run) ? await examine(storage, run) : undefined;
  const lines = await signedLinesOf(storage.keyring, run, evidence);
  const [started] = eventsIn(lines.slice(0, 1), "started");
  const state = evidence?.ok ? evidence.state : undefined;
  // A copy of a journal that is still growing could replace a longer one.
  const audit =
    evidence?.ok && state?.started && invocation.settled_at !== null
      ? await auditOf(storage, state.started, journal, evidence.publicKey)
      : null;
  const copyFault =
    audit === undefined ? "The journal's copy on disk differs from the stored journal." : null;
  // A receipt outlasts the journal, and a run that never started can have one.
  const receipt = examineReceipt(storage.keyring, run);
  const failed = [evidence, receipt].find((examined) => examined?.ok === false);
  const inspection: Inspection = {
    ...summaryOf(invocation),
    ...(started && requestAsSigned(started)),
    ...(state ? workAsSigned(invocation, state) : evidence && { effects: "unknown" }),
    calls_in_doubt: state ? describeDoubts(state) : [],
    snapshot_hash: await withPauses(snapshotHashOf(key, invocation.run_id, journal)),
    audit: audit ?? null,
    journal_fault: failed?.fault ?? (state && rowFault(invocation, state)) ?? copyFault,
    resolution: receipt.ok ? (receipt.resolution ?? null) : null,
  };
  return { ok: true, value: { inspection, run, evidence, lines } };
}

/** Not by `line_count` alone, which whoever removed the lines could have changed too. */
function mustHaveJournal({ invocation: { pruned_at, line_count, state }, journal }: StoredRun): boolean {
  return (
    pruned_at === null && (line_count > 0 || journal !== "" || state === "completed" || state === "failed")
  );
}

/** The last signature proves the whole chain. Checking each is slower, and names the line that was changed. */
async function examine(storage: Storage, run: StoredRun): Promise<Evidence> {
  const evidence = await examineRun(storage.keyring, run, "last");
  return evidence.ok ? evidence : examineRun(storage.keyring, run, "all");
}
