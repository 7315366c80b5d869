import { explainRequest } from "../admin/explain-request.ts";
import { inspectRun } from "../admin/inspect.ts";
import { prepareSearch } from "../admin/prepare-search.ts";
import { reconcileRun } from "../admin/reconcile.ts";
import { summaryOf } from "../admin/views.ts";
import type { ToolUse } from "../protocol/activity.ts";
import { requestIdIn } from "../protocol/ids.ts";
import type { RunFilters } from "../store/operations/search.ts";
import { visible } from "../system/visible.ts";
import { fileArgument, jsonArgument, uuidArgument } from "./arguments.ts";
import { asLocalUser } from "./as-local-user.ts";
import { type CommonOptions, printJson, printTable, unwrap } from "./output.ts";
import { readPages } from "./pages.ts";
import { withStorage } from "./with-storage.ts";

interface ListOptions extends CommonOptions, RunFilters {
  search?: string;
  limit: number;
}

export async function list(options: ListOptions): Promise<number> {
  const { project, json, search, limit, ...given } = options;
  const filters = { ...given, q: search?.trim() };
  const rows = await withStorage(project, async ({ store }) => {
    // With no server running, nothing else would notice a run whose process is gone. A full disk must not stop a list.
    await store.reap().catch(() => {});
    unwrap(await prepareSearch(store, filters, Number.POSITIVE_INFINITY));
    const found = await readPages((page) => store.listRuns({ ...filters, ...page }), limit);
    const requestId = requestIdIn(search ?? "");
    const fate = requestId ? await explainRequest(store, requestId) : undefined;
    if (fate && fate.outcome !== "started") console.error(visible(fate.detail));
    return found;
  });
  const runs = rows.slice(0, limit).map(summaryOf);
  if (json) printJson(runs);
  else if (runs.length === 0) console.log("No run matches.");
  else {
    printTable(
      ["KEY", "CREATED", "AGENT", "ROUTE", "STATE", "EFFECTS", "REASON", "COST", "TOOLS", "SUMMARY"],
      runs.map((run) => [
        run.invocation_id,
        run.created_at,
        run.agent,
        run.route,
        run.state,
        run.effects,
        run.reason ?? "",
        run.cost_usd ? `$${run.cost_usd.toFixed(4)}` : "",
        run.tools.map(describeUse).join(", "),
        run.summary ?? "",
      ]),
    );
  }
  if (rows.length > limit) console.error(`These are the newest ${limit}. Raise --limit to see more.`);
  return 0;
}

function describeUse({ tool, outcome, calls, approved }: ToolUse): string {
  return `${tool} ${approved ? "approved and " : ""}${outcome}${calls > 1 ? ` x${calls}` : ""}`;
}

export async function inspect(options: CommonOptions & { id: string }): Promise<number> {
  const key = uuidArgument("--id", options.id);
  printJson(unwrap(await withStorage(options.project, (storage) => inspectRun(storage, key))).inspection);
  return 0;
}

export async function reconcile(options: CommonOptions & { id: string; review: string }): Promise<number> {
  const key = uuidArgument("--id", options.id);
  const review = jsonArgument(options.review, new TextDecoder().decode(fileArgument(options.review)));
  printJson(
    await withStorage(options.project, (storage) =>
      asLocalUser(storage, { action: "reconcile", key }, (by) => reconcileRun(storage, key, review, by)),
    ),
  );
  return 0;
}
