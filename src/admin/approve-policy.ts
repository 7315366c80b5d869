import { basisOf } from "../gate/basis.ts";
import type { RunInput } from "../gate/run-log.ts";
import type { Started } from "../journal/events.ts";
import type { CallRecord, RunState } from "../journal/run-state.ts";
import { examineContent, type Storage } from "../lifecycle/storage.ts";
import { invocationOf } from "../policy/cedar/request.ts";
import type { Failure } from "../problems/render.ts";
import { type AgentSource, sourceHashOf, type Toolbox } from "../project/agent.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { Approval } from "../protocol/operator-records.ts";
import type { Operator } from "../protocol/roles.ts";
import type { Shared, SharedQuery } from "../store/operations/shared.ts";
import type { PreparedCall } from "../toolclad/tool.ts";
import { inspectRun } from "./inspect.ts";

/**
 * Why today's policies do not let this operator approve this call, if they do not. The call and its context are
 * read from the run's signed journal, and what it shares with other runs as it is now.
 */
export async function approveRefusal(
  storage: Storage,
  toolbox: Toolbox,
  approval: Approval,
  approver: Operator,
): Promise<Failure | undefined> {
  if (!toolbox.cedar.limitsApprovers) return undefined;
  const inspected = await inspectRun(storage, approval.invocation_id);
  if (!inspected.ok) return inspected.failure;
  const { evidence, run } = inspected.value;
  const state = evidence?.ok ? evidence.state : undefined;
  const { started, calls } = state ?? {};
  const decided = calls?.get(approval.call)?.decided;
  const input = started && (await examineContent<RunInput>(storage, run.invocation.id, started.input));
  const source =
    started && (await examineContent<AgentSource>(storage, run.invocation.id, started.definition.agent));
  if (!state || !started || decided?.fingerprint !== approval.fingerprint || !input?.ok || !source?.ok)
    return {
      code: "audit_mismatch",
      detail: "The run's journal does not bear out this approval, so it cannot be judged.",
    };

  const waiting = { toolbox, state, input: input.value, sourceHash: sourceHashOf(source.value) };
  const cause = await judgeApprover(waiting, approval, approver, storage.store.readShared);
  return cause
    ? { code: "forbidden", detail: `${cause} It is still waiting for someone who may.` }
    : undefined;
}

/** A run that has asked for an approval, and the policies that say who may give it. */
interface WaitingRun {
  toolbox: Toolbox;
  state: RunState;
  input: RunInput;
  sourceHash: string;
}

/** Why `approver` may not approve this call, if they may not. */
export async function judgeApprover(
  { toolbox, state, input, sourceHash }: WaitingRun,
  approval: Pick<Approval, "call" | "resolved">,
  approver: Operator,
  readShared: (query: SharedQuery) => Promise<Shared>,
): Promise<string | undefined> {
  const { cedar, tools } = toolbox;
  if (!cedar.limitsApprovers) return undefined;
  const started = state.started as Started;
  const { decided, intent } = state.calls.get(approval.call) as CallRecord;
  const tool = tools.get(decided.tool);
  const call = { arguments: decided.arguments, resolved: approval.resolved } as PreparedCall;
  const action = { kind: "approve", tool: decided.tool, operator: approver.name } as const;
  const proposed = tool && {
    call: { name: tool.name, tool, arguments: decided.arguments },
    idempotencyKey: intent?.idempotency_key ?? "",
  };
  const basis = await basisOf(
    {
      agent: started.agent,
      action,
      proposed,
      rules: [{ toolbox }],
      state,
      input,
      hasInherited: false,
    },
    readShared,
  );
  const context = {
    ...decided.context,
    labels: basis.labels,
    day: basis.day,
    run: started.session === undefined ? decided.context?.run : basis.run,
    caller: started.caller,
    event: input.facts ?? {},
    invocation: tool && invocationOf(tool, call, decided.fingerprint, sourceHash),
    approver,
  };
  const { allowed, policies, errors } = await cedar.decide({
    agent: started.agent,
    action,
    context: context as unknown as JsonObject,
  });
  if (allowed) return undefined;
  return errors[0] ?? `The policy ${policies[0]} does not let ${approver.name} approve this call.`;
}
