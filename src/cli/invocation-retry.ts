import { retryRun } from "../admin/retry.ts";
import { uuidArgument } from "./arguments.ts";
import { asLocalUser } from "./as-local-user.ts";
import { type CommonOptions, printJson } from "./output.ts";
import { withRuntime } from "./with-runtime.ts";

export async function retry(options: CommonOptions & { id: string }): Promise<number> {
  const key = uuidArgument("--id", options.id);
  printJson(
    await withRuntime(options.project, ({ host }) =>
      asLocalUser(host.storage, { action: "retry", key }, () => retryRun(host, key)),
    ),
  );
  return 0;
}
