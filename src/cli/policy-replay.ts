import type { ExportLine } from "../admin/export.ts";
import { ExportChecker } from "../admin/export-checker.ts";
import { type Change, replayRun } from "../admin/replay-policy.ts";
import type { Keyring } from "../journal/keys.ts";
import type { Agent } from "../project/agent.ts";
import { loadRules } from "../project/load-rules.ts";
import { stringifyJson } from "../protocol/json.ts";
import { SetupError } from "../system/setup-error.ts";
import { visible } from "../system/visible.ts";
import { keyringArgument } from "./arguments.ts";
import { fileLines, type Selection, storedLines } from "./export-lines.ts";
import { type CommonOptions, counted, printJson } from "./output.ts";
import { Progress } from "./progress.ts";
import { withStorage } from "./with-storage.ts";

interface Report {
  runs: number;
  decisions: number;
  changes: Change[];
  unverified: { invocation_id: string; fault: string }[];
}

export async function policyReplay(
  options: CommonOptions & Selection & { from?: string; publicKey?: string[] },
): Promise<number> {
  const { from, publicKey } = options;
  if ((from === undefined) !== (publicKey === undefined)) {
    throw new SetupError(
      "--from and --public-key go together: an export is trusted only under the key that signed it.",
    );
  }
  const { agents } = await loadRules({ dir: options.project, env: process.env });
  const report = await (from === undefined
    ? withStorage(options.project, (storage) =>
        replay(storedLines(storage, options), storage.keyring, agents),
      )
    : replay(fileLines(from), keyringArgument(publicKey), agents));
  // A gate that was given nothing to check must not pass, or a mistyped --agent would open it.
  if (report.runs + report.unverified.length === 0) {
    throw new SetupError(
      "There is no run to replay. Check --project or --from, and widen --agent, --since and --until.",
    );
  }
  if (options.json) printJson(report);
  else for (const line of describe(report)) console.log(visible(line));
  return report.changes.length + report.unverified.length > 0 ? 1 : 0;
}

async function replay(
  lines: AsyncIterable<ExportLine>,
  keyring: Keyring,
  agents: ReadonlyMap<string, Agent>,
): Promise<Report> {
  const checker = new ExportChecker(keyring);
  const progress = new Progress();
  const report: Report = { runs: 0, decisions: 0, changes: [], unverified: [] };
  for await (const line of lines) {
    const run = checker.check(line);
    if (run?.ok) {
      const { decisions, changes } = await replayRun(run, agents);
      report.runs++;
      report.decisions += decisions;
      report.changes.push(...changes);
      progress.show(
        `Replayed ${counted(report.runs, "run")}, with ${counted(report.changes.length, "change")}`,
      );
    } else if (run) report.unverified.push({ invocation_id: run.invocation_id, fault: run.fault });
  }
  progress.clear();
  return report;
}

function* describe({ runs, decisions, changes, unverified }: Report): Generator<string> {
  const ruling = ({ decision, policies }: Change["was"]): string =>
    policies.length > 0 ? `${decision} (${policies.join(", ")})` : decision;
  for (const { invocation_id, agent, action, call, arguments: args, approved, was, now } of changes) {
    const subject = call === undefined ? action : `call ${call} ${action} ${stringifyJson(args)}`;
    yield `${invocation_id} ${agent}: ${subject}${approved ? ", once approved" : ""}`;
    yield `  ${ruling(was)} -> ${ruling(now)}${now.reason ? `: ${now.reason}` : ""}`;
  }
  for (const { invocation_id, fault } of unverified) yield `${invocation_id} was not replayed. ${fault}`;
  yield `Replayed ${counted(decisions, "decision")} of ${counted(runs, "run")}: ${changes.length || "none"} would change.`;
}
