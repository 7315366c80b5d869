import type { Ruling } from "../journal/events.ts";
import type { Authorize } from "../policy/cedar/authorize.ts";
import { type CedarContext, invocationOf } from "../policy/cedar/request.ts";
import type { InlineAction } from "../policy/inline/inline-policy.ts";
import { decideInline } from "../policy/inline/large-input.ts";
import type { Agent, Toolbox } from "../project/agent.ts";
import { canonicalJson, type JsonObject, memberOf } from "../protocol/json.ts";
import { bindArguments } from "./bind.ts";
import type { Publication, ToolCall } from "./prepare.ts";
import type { RunInput } from "./run-log.ts";
import type { Tally } from "./tally.ts";

/** One generation of a project's rules. `agent` is absent where a deploy removed it. */
export interface Rules {
  toolbox: Toolbox;
  agent?: Agent;
}

/** A policy that reads a tally which is absent fails, and so denies. */
export type Subject =
  (ToolCall & { tally?: Tally; day?: Tally }) | Publication | { kind: "llm" } | { kind: "respond" };

export interface Circumstances {
  /** The agent that the run is frozen to. */
  agent: Agent;
  caller: string;
  input: RunInput;
  /** A policy that reads them where they are absent fails, and so denies. */
  labels?: string[];
  /** Every one of these must allow. */
  rules(): readonly Rules[];
  /** Asks Cedar, where that is not to be done on this thread. */
  askCedar?: Authorize;
}

export interface Judgement extends Ruling {
  /** On a denial, a sentence with no text from a caller, model or tool. */
  reason?: string;
}

/** The gate's policy steps. It has no effect of its own, so stored calls can be judged again. */
export async function judge(
  subject: Subject,
  circumstances: Circumstances,
  approved: boolean,
): Promise<Judgement> {
  const judgement = await judgeAll(subject, circumstances, approved);
  if (approved || judgement.errors || subject.kind === "llm" || subject.kind === "respond") return judgement;
  const manifestAsks =
    subject.kind === "tool" &&
    circumstances.rules().some(({ toolbox }) => toolbox.tools.get(subject.name)?.requiresApproval);
  if (judgement.decision === "allow" && !manifestAsks) return judgement;
  // Nobody is asked for an approval that could not help.
  const ifApproved = await judgeAll(subject, circumstances, true);
  if (ifApproved.decision === "deny") return ifApproved;
  if (judgement.decision === "allow") return { decision: "ask", policies: [] };
  return {
    decision: "ask",
    policies: judgement.policies.length > 0 ? judgement.policies : ifApproved.policies,
  };
}

async function judgeAll(
  subject: Subject,
  circumstances: Circumstances,
  approved: boolean,
): Promise<Judgement> {
  const context = contextOf(subject, circumstances, approved);
  const policies = new Set<string>();
  for (const rules of circumstances.rules()) {
    for (const check of [checkInline, checkCedar, checkSettings, checkBindings]) {
      const judgement = await check(subject, rules, circumstances, context);
      if (judgement?.decision === "deny") return judgement;
      for (const policy of judgement?.policies ?? []) policies.add(policy);
    }
  }
  return { decision: "allow", policies: [...policies] };
}

function contextOf(
  subject: Subject,
  { agent, caller, input, labels }: Circumstances,
  approved: boolean,
): JsonObject {
  const context: Partial<CedarContext> = {
    has_human_approval: approved,
    caller,
    event: input.facts ?? {},
    labels,
  };
  if (subject.kind === "tool") {
    context.run = subject.tally;
    context.day = subject.day;
    context.invocation = invocationOf(subject.tool, subject.prepared, subject.fingerprint, agent.sourceHash);
    if (approved) context.approved_fingerprint = subject.fingerprint;
  }
  return context as JsonObject;
}

async function checkInline(
  subject: Subject,
  { agent }: Rules,
  { input }: Circumstances,
  // These two are for Cedar alone. An agent's own rules may mean a parameter's members by the same names.
  { labels: _labels, day: _day, ...context }: JsonObject,
): Promise<Judgement | undefined> {
  if (!agent || subject.kind === "respond") return undefined;
  if (subject.kind === "publish" && !agent.inline.topics.includes(subject.topic)) {
    return {
      decision: "deny",
      policies: [],
      reason: "No rule of the agent allows publishing to this topic.",
    };
  }
  const invocation = subject.kind === "publish" ? { arguments: subject.arguments } : context.invocation;
  const { allowed, rules, reason } = await decideInline(
    agent.inline,
    subject satisfies InlineAction,
    input.payload,
    {
      principal: agent.name,
      invocation: invocation as JsonObject | undefined,
      context,
    },
  );
  return { decision: allowed ? "allow" : "deny", policies: rules, reason };
}

async function checkCedar(
  subject: Subject,
  { toolbox }: Rules,
  { agent, askCedar }: Circumstances,
  context: JsonObject,
): Promise<Judgement | undefined> {
  if (subject.kind === "llm") return undefined;
  const request = { agent: agent.name, action: subject, context };
  const { allowed, policies, errors } = await toolbox.cedar.decide(request, askCedar);
  if (errors.length > 0) {
    return { decision: "deny", policies, errors, reason: "A policy could not be evaluated, which denies." };
  }
  if (allowed) return { decision: "allow", policies };
  const reason = policies.length > 0 ? `The policy ${policies[0]} forbids this.` : "No policy permits this.";
  return { decision: "deny", policies, reason };
}

function checkSettings(subject: Subject, { agent }: Rules): Judgement | undefined {
  if (!agent || subject.kind !== "tool") return undefined;
  if (!agent.tools.has(subject.name)) {
    return {
      decision: "deny",
      policies: [`agents.${agent.name}.tools`],
      reason: "The agent is not given this tool.",
    };
  }
  if (agent.declaration.deniesNetwork && subject.tool.network) {
    return { decision: "deny", policies: ["network_policy"], reason: "The agent may not use the network." };
  }
  return undefined;
}

/** A call was filled in by the agent that its run is frozen to. What a deploy has bound since holds for it too. */
function checkBindings(
  subject: Subject,
  { agent }: Rules,
  { agent: frozen, input }: Circumstances,
): Judgement | undefined {
  if (!agent || agent === frozen || subject.kind !== "tool") return undefined;
  const bound = bindArguments(agent, subject.tool, input.facts);
  const policies = [`agents.${agent.name}.bind`];
  if (!bound.ok) return { decision: "deny", policies, reason: bound.reason };
  const differing = Object.keys(bound.values).find(
    (name) => canonicalJson(bound.values[name]) !== canonicalJson(memberOf(subject.arguments, name)),
  );
  if (differing === undefined) return undefined;
  return { decision: "deny", policies, reason: `The argument ${differing} is now bound to another value.` };
}
