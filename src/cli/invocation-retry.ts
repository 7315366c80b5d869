import { retryRun } from "../admin/retry.ts";
import { uuidArgument } from "./arguments.ts";
import { type CommonOptions, printJson, unwrap } from "./output.ts";
import { withRuntime } from "./with-runtime.ts";

export async function retry(options: CommonOptions & { id: string }): Promise<number> {
  const key = uuidArgument("--id", options.id);
  printJson(unwrap(await withRuntime(options.project, ({ host }) => retryRun(host, key))));
  return 0;
}
