import { type Decision, decideApproval } from "../admin/decide.ts";
import { waitingApprovalOf } from "../admin/inbox.ts";
import { approvalOf } from "../admin/views.ts";
import type { Toolbox } from "../project/agent.ts";
import { beginLoading } from "../project/site.ts";
import { readSources } from "../project/sources.ts";
import { stringifyJson } from "../protocol/json.ts";
import type { RunSummary } from "../protocol/operator.ts";
import type { Approval } from "../protocol/operator-records.ts";
import { SetupError } from "../system/setup-error.ts";
import { visible } from "../system/visible.ts";
import { operatorName } from "./arguments.ts";
import { type CommonOptions, printJson, unwrap } from "./output.ts";
import { withStorage } from "./with-storage.ts";

type Listed = Approval & { run?: RunSummary };

interface ListOptions extends CommonOptions {
  state: Approval["state"];
  agent?: string;
  search?: string;
  limit: number;
}

export async function list(options: ListOptions): Promise<number> {
  const { state, agent, search, limit } = options;
  const isNarrowed = agent !== undefined || search !== undefined;
  if (isNarrowed && state !== "pending")
    throw new SetupError(
      "--agent and --search are for pending approvals. Find others by their runs, with sekisho invocation list.",
    );
  const found = await withStorage<Listed[]>(options.project, async ({ store }) =>
    state === "pending"
      ? (await store.listPendingApprovals({ agent, q: search, limit: limit + 1 })).map(waitingApprovalOf)
      : (await store.listApprovals(state, { limit: limit + 1 })).map(approvalOf),
  );
  const approvals = found.slice(0, limit);
  if (options.json) printJson(approvals);
  else
    console.log(
      approvals.map(describe).join("\n\n") ||
        (isNarrowed ? "No approval matches." : `No approval is ${state}.`),
    );
  const which = state === "pending" ? `${limit} that expire first` : `oldest ${limit}`;
  if (found.length > limit) console.error(`These are the ${which}. Raise --limit to see more.`);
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
function describe(approval: Listed): string {
  const { id, state, approver, resolved, policies } = approval;
  const target = stringifyJson(resolved);
  const fields = {
    agent: approval.agent,
    run: approval.invocation_id,
    about: approval.run?.summary,
    changed: approval.run?.tools.flatMap(({ tool, effects }) => (effects === "none" ? [] : tool)).join(", "),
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
