import { type Authorize, type CedarAnswer, policySetOf } from "./authorize.ts";
import { type Access, mentionsOf, touches } from "./expression.ts";
import { recordExtractor, type Unfit } from "./extract.ts";
import type { Policy } from "./parse.ts";
import type { CedarDecision, CedarRequest } from "./request.ts";
import { type RecordShape, shapeAt } from "./shape.ts";
import type { Target } from "./target.ts";
import { groupByTarget, isConsulted, usesOf } from "./uses.ts";

/** The policies that can apply when one agent asks for one target. */
export interface Slice {
  hasPermit: boolean;
  /** Whether a decision can depend on this member of `context`. */
  reads(member: string): boolean;
  decide(request: CedarRequest, authorize: Authorize): Promise<CedarDecision>;
}

interface Findings {
  matched: Policy[];
  failed: { policy: Policy; reason: string }[];
}

type Evaluate = (request: CedarRequest, authorize: Authorize, findings: Findings) => Promise<void>;

const FINGERPRINT: Access = { path: ["context", "invocation", "fingerprint"], presenceOnly: false };

export function sliceOf(policies: readonly Policy[], target: Target, agent?: string): Slice {
  const uses = usesOf(policies, target, agent).filter(isConsulted);
  const certain = uses.filter(({ remainder }) => remainder.Value === true).map(({ policy }) => policy);
  const open = groupByTarget(uses.filter(({ remainder }) => remainder.Value !== true));
  const evaluators = open.map(([named, group]) =>
    evaluatorOf(
      named,
      group.map(({ policy }) => policy),
    ),
  );
  const accesses = open.flatMap(([, group]) => group.flatMap(({ policy }) => policy.mentions.accesses));
  const members = new Set(accesses.filter(({ path }) => path[0] === "context").map(({ path }) => path[1]));
  return {
    hasPermit: uses.some(({ policy }) => policy.effect === "permit"),
    // An access with no member reads the whole context.
    reads: (member) => members.has(member) || members.has(undefined),
    async decide(request: CedarRequest, authorize: Authorize): Promise<CedarDecision> {
      const findings: Findings = { matched: [...certain], failed: [] };
      for (const evaluate of evaluators) await evaluate(request, authorize, findings);
      return decisionOf(findings, target.tool !== undefined);
    },
  };
}

function decisionOf({ matched, failed }: Findings, needsPermit: boolean): CedarDecision {
  const denying = [
    ...matched.filter(({ effect }) => effect === "forbid"),
    ...failed.map(({ policy }) => policy),
  ];
  const allowed = denying.length === 0 && (matched.length > 0 || !needsPermit);
  return {
    allowed,
    policies: [...new Set((allowed ? matched : denying).map(({ name }) => name))],
    errors: failed.map(
      ({ policy, reason }) => `The policy ${policy.name} could not be evaluated: ${reason}.`,
    ),
  };
}

function evaluatorOf(target: Target, policies: Policy[]): Evaluate {
  const set = policySetOf(policies.map(({ text }) => text));
  const accesses = policies.flatMap(({ mentions }) => mentions.accesses);
  const sendsResource = "outbound" in target.attributes && policies.some(mayReadResource);
  const read = [
    ...accesses.filter(({ path }) => path[0] === "context"),
    ...(sendsResource ? [FINGERPRINT] : []),
  ];
  const extract = recordExtractor(shapeAt(target.variables, ["context"]) as RecordShape, read, ["context"]);
  return async (request, authorize, findings) => {
    const unfit: Unfit[] = [];
    const context = extract(request.context, unfit);
    if (unfit.length > 0) return blameUnfit(unfit, policies, findings);
    const topic = request.action.kind === "publish" ? request.action.topic.toWellFormed() : "";
    const resource = { type: target.resource.type, id: target.resource.id ?? topic };
    const call_fingerprint = (context.invocation as { fingerprint?: string } | undefined)?.fingerprint ?? "";
    const attrs =
      "tool_name" in target.attributes ? { call_fingerprint, ...target.attributes } : target.attributes;
    const entities = sendsResource ? [{ uid: resource, attrs, parents: [] }] : [];
    const id = request.action.kind === "approve" ? request.action.operator.toWellFormed() : request.agent;
    const principal = { type: target.principal, id };
    const call = { principal, action: target.action, resource, context, entities };
    record(await authorize(set, call), policies, findings);
  };
}

/** Any expression that yields the resource can reach its attributes, a literal such as `Shop::Cart::"add"` too. */
function mayReadResource({ condition }: Policy): boolean {
  const { accesses, entities } = mentionsOf(condition);
  return entities.length > 0 || accesses.some(({ path }) => path[0] === "resource");
}

function record(answer: CedarAnswer, policies: Policy[], findings: Findings): void {
  if (answer?.type !== "success") {
    const reason = answer?.errors[0]?.message ?? "Cedar failed";
    for (const policy of policies) findings.failed.push({ policy, reason });
    return;
  }
  const { reason, errors } = answer.response.diagnostics;
  for (const index of reason.map(Number).sort((left, right) => left - right)) {
    findings.matched.push(policies[index] as Policy);
  }
  for (const { policyId, error } of errors) {
    findings.failed.push({ policy: policies[Number(policyId)] as Policy, reason: error.message });
  }
}

function blameUnfit(unfit: Unfit[], policies: Policy[], findings: Findings): void {
  for (const { path, reason } of unfit) {
    const reads = (access: Access): boolean => !access.presenceOnly && touches(access, path);
    const readers = policies.filter(({ mentions }) => mentions.accesses.some(reads));
    for (const policy of readers.length > 0 ? readers : policies) {
      findings.failed.push({ policy, reason: `${path.join(".")} ${reason}` });
    }
  }
}
