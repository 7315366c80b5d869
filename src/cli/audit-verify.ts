import { type CheckedRun, ExportChecker } from "../admin/export-checker.ts";
import { SetupError } from "../system/setup-error.ts";
import { keyringArgument } from "./arguments.ts";
import { verdictOnEnding } from "./audit-inspect.ts";
import { fileLines } from "./export-lines.ts";
import { counted, printJson } from "./output.ts";
import { Progress } from "./progress.ts";

const EXIT_CODES = { complete: 0, invalid: 1, incomplete: 2 };

/** A run that did not end plainly, or does not verify, or names history that is gone. */
interface Finding {
  invocation_id: string;
  run_id: string;
  verdict: string;
  fault?: string;
  lacking_history?: string[];
}

export async function auditVerify(options: { publicKey: string[] }, file: string): Promise<number> {
  const checker = new ExportChecker(keyringArgument(options.publicKey));
  const progress = new Progress();
  const findings: Finding[] = [];
  let runs = 0;
  for await (const line of fileLines(file)) {
    const run = checker.check(line);
    if (!run) continue;
    progress.show(`Checked ${counted(++runs, "run")}`);
    const finding = findingOn(run);
    if (finding.verdict !== "complete" || finding.lacking_history) findings.push(finding);
  }
  progress.clear();
  if (runs === 0) throw new SetupError(`${file} holds no run, so it proves nothing. Export the runs again.`);
  const verdict = worstOf(findings);
  printJson({ verdict, runs, findings });
  return EXIT_CODES[verdict];
}

function findingOn(run: CheckedRun): Finding {
  const { invocation_id, run_id } = run;
  if (!run.ok) return { invocation_id, run_id, verdict: "invalid", fault: run.fault };
  const verdict = run.receipt ? "reconciled" : verdictOnEnding(run.state);
  return {
    invocation_id,
    run_id,
    verdict,
    ...(run.lackingHistory.length > 0 && { lacking_history: run.lackingHistory }),
  };
}

function worstOf(findings: Finding[]): keyof typeof EXIT_CODES {
  if (findings.every(({ verdict }) => verdict === "complete")) return "complete";
  return findings.some(({ verdict }) => verdict === "invalid") ? "invalid" : "incomplete";
}
