import type { AuthorizationAnswer, StatefulAuthorizationCall } from "@cedar-policy/cedar-wasm/nodejs";
import { sha256 } from "../../system/hash.ts";
import { type Access, mentionsOf } from "./expression.ts";
import { recordExtractor, type Unfit } from "./extract.ts";
import type { Policy } from "./parse.ts";
import type { CedarDecision, CedarRequest } from "./request.ts";
import { type RecordShape, shapeAt } from "./shape.ts";
import { groupByTarget, type Target } from "./target.ts";
import { isConsulted, usesOf } from "./validate.ts";
import { withCedar } from "./wasm.ts";

/** The policies that can apply when one agent asks for one target. */
export interface Slice {
  hasPermit: boolean;
  decide(request: CedarRequest): CedarDecision;
}

interface Findings {
  matched: Policy[];
  failed: { policy: Policy; reason: string }[];
}

type Evaluate = (request: CedarRequest, findings: Findings) => void;

const FINGERPRINT: Access = { path: ["context", "invocation", "fingerprint"], presenceOnly: false };

export function sliceOf(policies: readonly Policy[], target: Target, agent: string): Slice {
  const uses = usesOf(policies, target, agent).filter(isConsulted);
  const certain = uses.filter(({ remainder }) => remainder.Value === true).map(({ policy }) => policy);
  const open = groupByTarget(uses.filter(({ remainder }) => remainder.Value !== true));
  const evaluators = open.map(([named, group]) =>
    evaluatorOf(
      named,
      group.map(({ policy }) => policy),
    ),
  );
  return {
    hasPermit: uses.some(({ policy }) => policy.effect === "permit"),
    decide(request: CedarRequest): CedarDecision {
      const findings: Findings = { matched: [...certain], failed: [] };
      for (const evaluate of evaluators) evaluate(request, findings);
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
  const authorize = authorizerOf(policies);
  const accesses = policies.flatMap(({ mentions }) => mentions.accesses);
  const sendsResource = target.tool !== undefined && policies.some(mayReadResource);
  const read = [
    ...accesses.filter(({ path }) => path[0] === "context"),
    ...(sendsResource ? [FINGERPRINT] : []),
  ];
  const extract = recordExtractor(shapeAt(target.variables, ["context"]) as RecordShape, read, ["context"]);
  return (request, findings) => {
    const unfit: Unfit[] = [];
    const context = extract(request.context, unfit);
    if (unfit.length > 0) return blameUnfit(unfit, policies, findings);
    const topic = request.action.kind === "publish" ? request.action.topic.toWellFormed() : "";
    const resource = { type: target.resource.type, id: target.resource.id ?? topic };
    const call_fingerprint = (context.invocation as { fingerprint?: string } | undefined)?.fingerprint ?? "";
    const entities = sendsResource
      ? [{ uid: resource, attrs: { call_fingerprint, ...target.attributes }, parents: [] }]
      : [];
    const principal = { type: "Agent", id: request.agent };
    record(authorize({ principal, action: target.action, resource, context, entities }), policies, findings);
  };
}

/** Any expression that yields the resource can reach its attributes, a literal such as `Shop::Cart::"add"` too. */
function mayReadResource({ condition }: Policy): boolean {
  const { accesses, entities } = mentionsOf(condition);
  return entities.length > 0 || accesses.some(({ path }) => path[0] === "resource");
}

type Call = Omit<StatefulAuthorizationCall, "preparsedPolicySetId">;

function authorizerOf(policies: Policy[]): (call: Call) => AuthorizationAnswer | undefined {
  const staticPolicies = Object.fromEntries(policies.map(({ text }) => text).entries());
  // Preparsed sets are global and never freed. Named by content, they neither collide nor pile up.
  const id = sha256(JSON.stringify(staticPolicies));
  return (call) =>
    withCedar(({ cedar, preparsed }) => {
      if (!preparsed.has(id) && cedar.preparsePolicySet(id, { staticPolicies }).type === "success")
        preparsed.add(id);
      return cedar.statefulIsAuthorized({ preparsedPolicySetId: id, ...call });
    });
}

function record(answer: AuthorizationAnswer | undefined, policies: Policy[], findings: Findings): void {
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
    const reads = (access: Access): boolean =>
      !access.presenceOnly && access.path.every((name, at) => name === (path[at] ?? name));
    const readers = policies.filter(({ mentions }) => mentions.accesses.some(reads));
    for (const policy of readers.length > 0 ? readers : policies) {
      findings.failed.push({ policy, reason: `${path.join(".")} ${reason}` });
    }
  }
}
