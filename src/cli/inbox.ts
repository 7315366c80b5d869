import { dismissAlert, readInbox } from "../admin/inbox.ts";
import { indexSomeRuns } from "../admin/index-runs.ts";
import type { Inbox, RunSummary } from "../protocol/operator.ts";
import { visible } from "../system/visible.ts";
import { asLocalUser } from "./as-local-user.ts";
import { type CommonOptions, printJson, printTable } from "./output.ts";
import { withStorage } from "./with-storage.ts";

const RUN_LISTS = [
  ["unresolved", "Unresolved runs"],
  ["approved_then_failed", "Approved calls that failed"],
  ["failed", "Failed detached runs"],
] as const;

export async function list(options: CommonOptions & { limit: number }): Promise<number> {
  const inbox = await withStorage(options.project, async ({ store }) => {
    // With no server running, nothing else would do these. A full disk must not stop a list.
    await store.reap().catch(() => {});
    while (await indexSomeRuns(store).catch(() => false));
    return readInbox(store, options.limit);
  });
  if (options.json) printJson(inbox);
  else if (Object.values(inbox.counts).every((count) => count === 0)) console.log("Nothing needs you.");
  else print(inbox);
  return 0;
}

function print(inbox: Inbox): void {
  for (const { id, title, detail, next_action } of inbox.alerts)
    console.log(`${[`${title} (${id})`, `  ${detail}`, `  ${next_action}`].map(visible).join("\n")}\n`);
  printSection(
    "Approvals, the soonest to expire first",
    inbox.counts.approvals,
    ["ID", "EXPIRES", "AGENT", "TOOL", "SUMMARY"],
    inbox.approvals.map(({ id, expires_at, agent, tool, run }) => [
      id,
      expires_at,
      agent,
      tool,
      run.summary ?? "",
    ]),
  );
  for (const [name, title] of RUN_LISTS)
    printSection(
      title,
      inbox.counts[name],
      ["KEY", "AGENT", "EFFECTS", "REASON", "SUMMARY"],
      inbox[name].map(cellsOf),
    );
}

function cellsOf({ invocation_id, agent, effects, reason, tools, summary }: RunSummary): string[] {
  const failed = tools
    .filter(({ approved, code }) => approved && code)
    .map(({ tool, code }) => `${tool}: ${code}`);
  return [invocation_id, agent, effects, [reason ?? [], failed].flat().join(", "), summary ?? ""];
}

function printSection(title: string, total: number, headings: string[], rows: string[][]): void {
  if (rows.length === 0) return;
  console.log(
    `${title}: ${total > rows.length ? `${rows.length} of ${total}. Raise --limit to see more.` : total}`,
  );
  printTable(headings, rows);
  console.log();
}

export async function dismissOneAlert(options: CommonOptions, id: string): Promise<number> {
  const alert = await withStorage(options.project, (storage) =>
    asLocalUser(storage, { action: "dismiss_alert", subject: id }, () => dismissAlert(storage.store, id)),
  );
  if (options.json) printJson(alert);
  else console.log(visible(`Dismissed ${alert.id}. It comes back if this happens again.`));
  return 0;
}
