import type { ImportReport } from "../import/import-tools.ts";
import { visible } from "../system/visible.ts";
import { type CommonOptions, counted, printJson } from "./output.ts";

export interface ImportOptions extends CommonOptions {
  only?: string[];
}

/** Prints what an import did. The exit code is 1 where it gave no tool, or missed one that `--only` named. */
export function printImport(
  report: ImportReport,
  { json, only }: ImportOptions,
  advice: string[] = [],
): number {
  const { imported, skipped } = report;
  if (json) printJson({ ...report, advice });
  else {
    const lines = [
      ...imported.flatMap(({ status, file, effect, notes }) => [
        `${status} ${file} (${effect})`,
        ...notes.map((note) => `  ${note}`),
      ]),
      ...skipped.map(({ id, reason }) => `skipped ${id}: ${reason}`),
      `Imported ${counted(imported.length, "tool")}, and skipped ${skipped.length}.`,
      ...advice,
    ];
    if (imported.length > 0)
      lines.push("Review each manifest. No agent can call one until a policy permits it.");
    console.log(lines.map(visible).join("\n"));
  }
  return imported.length === 0 || (only && skipped.length > 0) ? 1 : 0;
}
