import { type Erasure, erase } from "../admin/erase.ts";
import type { Selector } from "../admin/select-runs.ts";
import { SetupError } from "../system/setup-error.ts";
import { visible } from "../system/visible.ts";
import { operatorName, uuidArgument } from "./arguments.ts";
import { type CommonOptions, counted, fileError, printJson, unwrap } from "./output.ts";
import { withStorage } from "./with-storage.ts";

interface Options extends CommonOptions {
  id?: string[];
  thread?: string[];
  fact?: string[];
  dryRun?: boolean;
}

const NEXT_STEPS: Partial<Record<Erasure["left"][number]["state"], string>> = {
  unresolved: "Reconcile it, and erase again.",
  unreadable: "Its input is damaged, so it may match. Inspect it, and erase it by --id.",
};

export async function eraseContent(options: Options): Promise<number> {
  const { dryRun = false } = options;
  const selector = selectorOf(options);
  const erasure = await withStorage(options.project, (storage) =>
    erase(storage, { selector, by: operatorName(), dryRun }).then(unwrap, (error) => {
      throw fileError(
        error,
        `The erasure is unfinished: a file in ${storage.stateDir} cannot be read or removed`,
        "Check its permissions, then erase again.",
      );
    }),
  );
  if (options.json) printJson({ dry_run: dryRun, ...erasure });
  else console.log(describe(erasure, dryRun).map(visible).join("\n"));
  return erasure.left.length + erasure.files_left.length > 0 ? 2 : 0;
}

function selectorOf({ id = [], thread = [], fact = [] }: Options): Selector {
  const [text, another] = [...id, ...thread, ...fact];
  if (!text || another !== undefined)
    throw new SetupError("Give exactly one --id, --thread or --fact, with a value. Nothing was erased.");
  if (id.length > 0) return { by: "id", key: uuidArgument("--id", text) };
  if (thread.length > 0) return { by: "thread", thread: text };
  const [, name, value] = /^([A-Za-z]\w*)=(.+)$/s.exec(text) ?? [];
  if (name && value) return { by: "fact", name, value };
  throw new SetupError("--fact must be NAME=VALUE, such as customer=cus_17. Nothing was erased.");
}

function describe(erasure: Erasure, dryRun: boolean): string[] {
  const { erased, left, files_left, journal_copies, evidence_folders } = erasure;
  const files = `${counted(journal_copies, "journal file")} and ${counted(evidence_folders, "evidence folder")}`;
  return [
    `${dryRun ? "Would erase" : "Erased"} ${counted(erased.length, "run")}, ${files}.`,
    ...erased.map((key) => `  ${key}`),
    ...(erased.length + left.length === 0
      ? ["No stored run matches. Unless they are erased already, check the spelling: it must be exact."]
      : []),
    ...left.map(
      ({ invocation_id, state }) =>
        `Left ${invocation_id}, which is ${state}. ${NEXT_STEPS[state] ?? "Let it end or cancel it, and erase again."}`,
    ),
    ...files_left.map(({ path, reason }) => `Content may remain in ${path}. ${reason}`),
  ];
}
