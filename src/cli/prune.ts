import { type PruneCounts, prune } from "../admin/prune.ts";
import { type CommonOptions, counted, fileError, printJson } from "./output.ts";
import { Progress } from "./progress.ts";
import { withStorage } from "./with-storage.ts";

const DAY_MS = 86_400_000;

export async function pruneStore(
  options: CommonOptions & { olderThan?: number; dryRun?: boolean },
): Promise<number> {
  const { dryRun = false } = options;
  const progress = new Progress();
  const report = await withStorage(options.project, (storage, { settings }) =>
    prune(storage, {
      olderThanMs: options.olderThan ?? settings.store.retention_days * DAY_MS,
      dryRun,
      onProgress: (counts) => progress.show(`${dryRun ? "Found" : "Removed"} ${describe(counts)}`),
    }).catch((error) => {
      throw fileError(
        error,
        `A file in ${storage.stateDir} cannot be removed`,
        "Check its permissions, then prune again.",
      );
    }),
  );
  progress.clear();
  if (options.json) printJson({ dry_run: dryRun, ...report });
  else {
    console.log(`${dryRun ? "Would prune" : "Pruned"}, up to ${report.before}: ${describe(report)}.`);
    if (report.runs_kept > 0) {
      console.log(
        `Kept whole: ${counted(report.runs_kept, "old run")}, unfinished, unresolved or with a message waiting.`,
      );
    }
  }
  return 0;
}

function describe(counts: PruneCounts): string {
  return [
    counted(counts.runs, "run"),
    counted(counts.deliveries, "delivery record"),
    counted(counts.expired_marks, "expired mark"),
    counted(counts.journal_copies, "journal file"),
    counted(counts.evidence_folders, "evidence folder"),
  ].join(", ");
}
