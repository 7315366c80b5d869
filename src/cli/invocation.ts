import { inspectRun } from "../invocation/inspect.ts";
import { reconcileRun } from "../invocation/reconcile.ts";
import { fileArgument, jsonArgument, operatorName, uuidArgument } from "./arguments.ts";
import { type CommonOptions, printJson, unwrap } from "./output.ts";
import { withArchive } from "./with-archive.ts";

export async function inspect(options: CommonOptions & { id: string }): Promise<number> {
  const key = uuidArgument("--id", options.id);
  printJson(unwrap(await withArchive(options.project, (archive) => inspectRun(archive, key))).inspection);
  return 0;
}

export async function reconcile(options: CommonOptions & { id: string; review: string }): Promise<number> {
  const key = uuidArgument("--id", options.id);
  const review = jsonArgument(options.review, new TextDecoder().decode(fileArgument(options.review)));
  printJson(
    unwrap(
      await withArchive(options.project, (archive) => reconcileRun(archive, key, review, operatorName())),
    ),
  );
  return 0;
}
