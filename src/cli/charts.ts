import { readCharts } from "../admin/charts.ts";
import { indexSomeRuns } from "../admin/index-runs.ts";
import type { Period } from "../protocol/periods.ts";
import { type CommonOptions, printJson, printTable } from "./output.ts";
import { withStorage } from "./with-storage.ts";

const mostFirst = (counts: Record<string, number>): string =>
  Object.entries(counts)
    .sort(([, left], [, right]) => right - left)
    .map(([name, count]) => `${count} ${name}`)
    .join(", ") || "none";

export async function charts(options: CommonOptions & { period: Period; agent?: string }): Promise<number> {
  const value = await withStorage(options.project, async ({ store }) => {
    // With no server running, nothing else would count the runs.
    while (await indexSomeRuns(store).catch(() => false));
    return readCharts(store, options.period, options.agent);
  });
  if (!value.complete) console.error("Some runs could not be counted. Check that the store can be written.");
  if (options.json) {
    printJson(value);
    return 0;
  }
  printTable(
    ["AGENT", "COMPLETED", "FAILED", "UNRESOLVED", "P50 MS", "P95 MS", "TOKENS", "USD"],
    value.agents.map(({ agent, runs, latency_ms, tokens, cost_usd }) => [
      agent,
      ...[runs.completed, runs.failed, runs.unresolved, latency_ms?.p50, latency_ms?.p95, tokens].map(
        (figure) => String(figure ?? 0),
      ),
      cost_usd?.toFixed(4) ?? "",
    ]),
  );
  const { reasons, tool_calls, approvals, refusals } = value.total;
  console.log(`\nFailures: ${mostFirst(reasons)}\nTool calls: ${mostFirst(tool_calls)}`);
  console.log(`Approvals: ${mostFirst(approvals)}\nRefused requests, for any agent: ${mostFirst(refusals)}`);
  return 0;
}
