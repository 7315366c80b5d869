import { type Decision, decideApproval } from "../admin/decide.ts";
import { approvalOf } from "../admin/views.ts";
import type { Toolbox } from "../project/agent.ts";
import { beginLoading } from "../project/site.ts";
import { readSources } from "../project/sources.ts";
import { stringifyJson } from "../protocol/json.ts";
import type { Approval } from "../protocol/operator-records.ts";
import { SetupError } from "../system/setup-error.ts";
import { visible } from "../system/visible.ts";
import { operatorName } from "./arguments.ts";
import { type CommonOptions, printJson, unwrap } from "./output.ts";
import { withStorage } from "./with-storage.ts";

export async function list(
  options: CommonOptions & { state: Approval["state"]; limit: number },
): Promise<number> {
  const { state, limit } = options;
  const rows = await withStorage(options.project, ({ store }) =>
    store.listApprovals(state, { limit: limit + 1 }),
  );
  const approvals = rows.slice(0, limit).map(approvalOf);
  if (options.json) printJson(approvals);
  else console.log(approvals.map(describe).join("\n\n") || `No approval is ${state}.`);
  if (rows.length > limit) console.error(`These are the oldest ${limit}. Raise --limit to see more.`);
  return 0;
}

interface DecideOptions extends CommonOptions {
  id?: string;
  reason?: string;
  approver?: string;
}

export const approve = (options: DecideOptions, id?: string): Promise<number> =>
  decide("approved", options, id);
export const deny = (options: DecideOptions, id?: string): Promise<number> => decide("denied", options, id);

async function decide(
  verdict: Decision["verdict"],
  options: DecideOptions,
  argument?: string,
): Promise<number> {
  const id = argument ?? options.id;
  if (id === undefined || id !== (options.id ?? id)) {
    throw new SetupError(
      "Give one approval's id, as the argument or as --id. sekisho approvals list shows them.",
    );
  }
  const written = { reason: options.reason, approver: options.approver };
  const decision = { id, verdict, written, operator: { name: operatorName(), roles: ["admin"] } };
  const toolbox = verdict === "approved" ? await approvePolicies(options.project) : undefined;
  const approval = unwrap(
    await withStorage(options.project, (storage) => decideApproval(storage, toolbox, decision)),
  );
  if (options.json) printJson(approval);
  else console.log(describe(approval));
  return 0;
}

/** A project with no policy on approving need not load, so that a broken one keeps nobody from deciding. */
async function approvePolicies(dir: string): Promise<Toolbox | undefined> {
  const options = { dir, env: process.env };
  const { files, findings } = await beginLoading(options);
  const { policyFiles } = readSources(files);
  const isUnreadable = findings.all.some(
    ({ file, severity }) => severity === "error" && file.startsWith("policies"),
  );
  if (!isUnreadable && !policyFiles.some(({ text }) => /"approve\\?"/.test(text))) return undefined;
  const { loadRules } = await import("../project/load-rules.ts");
  return (await loadRules(options)).toolbox;
}

/** The call is shown whole, and with nothing hidden: it is what a person answers for. */
function describe(approval: Approval): string {
  const { id, state, approver, resolved, policies } = approval;
  const target = stringifyJson(resolved);
  const fields = {
    agent: approval.agent,
    run: approval.invocation_id,
    tool: approval.tool,
    arguments: stringifyJson(approval.arguments),
    "goes to": target === "{}" ? null : target,
    "asked by": policies.join(", ") || "the tool's manifest",
    expires: state === "pending" ? approval.expires_at : null,
    approver,
    reason: approval.reason,
  };
  const lines = Object.entries(fields).flatMap(([name, value]) =>
    value ? `  ${name.padEnd(10)} ${value}` : [],
  );
  return [`${id}  ${state}`, ...lines].map(visible).join("\n");
}
