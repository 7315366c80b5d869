import { cancelRun } from "../admission/cancel.ts";
import { SetupError } from "../system/setup-error.ts";
import { uuidArgument } from "./arguments.ts";
import { asLocalUser } from "./as-local-user.ts";
import { type CommonOptions, printJson } from "./output.ts";
import { withRuntime } from "./with-runtime.ts";
import { withStorage } from "./with-storage.ts";

/** The cancel needs only the store, so that a broken project never keeps an operator from stopping a run. */
export async function cancel(options: CommonOptions & { id: string }): Promise<number> {
  const key = uuidArgument("--id", options.id);
  const isServed = await withStorage(options.project, async (storage) => {
    printJson(
      await asLocalUser(storage, { action: "cancel", key }, (by) =>
        cancelRun(storage, key, { cause: "operator", by }),
      ),
    );
    return (await storage.store.readReloadReports()).length > 0;
  });
  if (isServed) return 0;
  await withRuntime(options.project, (runtime) => runtime.endCancelledRuns()).catch((error) => {
    if (!(error instanceof SetupError)) throw error;
    console.error(`The cancel is stored, and the run will end when a server starts. ${error.message}`);
  });
  return 0;
}
