import { dismissRuns, retryRuns } from "../admin/remedy.ts";
import type { RemedyOutcome } from "../protocol/inbox.ts";
import type { Store } from "../store/store.ts";
import { SetupError } from "../system/setup-error.ts";
import { operatorName, uuidArgument } from "./arguments.ts";
import { type CommonOptions, printJson, printTable } from "./output.ts";
import { readPages } from "./pages.ts";
import { withRuntime } from "./with-runtime.ts";
import { withStorage } from "./with-storage.ts";

interface RemedyOptions extends CommonOptions {
  id?: string[];
  all?: boolean;
  agent?: string;
  reason?: string;
}

export async function retry(options: RemedyOptions): Promise<number> {
  const outcomes = await withRuntime(options.project, async ({ host }) =>
    retryRuns(host, operatorName(), await selectedKeys(host.storage.store, options)),
  );
  return report(outcomes, options);
}

export async function dismiss(options: RemedyOptions): Promise<number> {
  const outcomes = await withStorage(options.project, async (storage) =>
    dismissRuns(storage, operatorName(), await selectedKeys(storage.store, options)),
  );
  return report(outcomes, options);
}

/** All are chosen before any is acted on, so that a retry which fails at once is not retried in its turn. */
async function selectedKeys(store: Store, { id, all, agent, reason }: RemedyOptions): Promise<string[]> {
  if (id && !all && agent === undefined && reason === undefined)
    return id.map((key) => uuidArgument("--id", key));
  if (id || !all)
    throw new SetupError(
      "Give either --id, once for each run, or --all, which --agent and --reason can narrow.",
    );
  const runs = await readPages((page) => store.listInboxRuns({ list: "failed", agent, reason, ...page }));
  return runs.map(({ key }) => key);
}

function report(outcomes: RemedyOutcome[], { json }: RemedyOptions): number {
  if (json) printJson(outcomes);
  else if (outcomes.length === 0) console.log("No run in the inbox matches.");
  else {
    printTable(
      ["KEY", "OUTCOME", "RETRIED AS", "DETAIL"],
      outcomes.map(({ invocation_id, outcome, retried_as, detail }) => [
        invocation_id,
        outcome,
        retried_as ?? "",
        detail,
      ]),
    );
  }
  return outcomes.some(({ code }) => code !== null) ? 2 : 0;
}
