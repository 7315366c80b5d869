import type { DetailedError, PolicyJson, ValidationAnswer } from "@cedar-policy/cedar-wasm/nodejs";
import type { Diagnostic } from "../../protocol/diagnostic.ts";
import { type Expression, mapOperands } from "./expression.ts";
import { lineAtByte, type Policy } from "./parse.ts";
import { schemaFor } from "./schema.ts";
import type { Target } from "./target.ts";
import { groupByTarget, isConsulted, type Use } from "./uses.ts";
import { withCedar } from "./wasm.ts";

/** Type-checks each policy, in Cedar's strict mode, for every target that it can match. */
export function validatePolicies(policies: readonly Policy[], possible: Use[]): Diagnostic[] {
  const effective = new Set(possible.filter(isConsulted).map(({ policy }) => policy));
  const uses = possible.filter((use) => isConsulted(use) || !effective.has(use.policy));
  const matching = new Set<Policy>();
  const errors = new Map<string, Diagnostic>();
  for (const [target, group] of groupByTarget(uses)) {
    const answer = validate(target, group, ({ policy }) => policy.text);
    if (answer?.type !== "success") {
      errors.set(target.label, unusableTarget(target, answer?.errors[0]));
      for (const { policy } of group) matching.add(policy);
      continue;
    }
    const impossible = new Set(
      answer.validationWarnings
        .filter(({ error }) => error.message.includes("policy is impossible"))
        .map(({ policyId }) => policyId),
    );
    for (const [index, use] of group.entries()) if (!impossible.has(String(index))) matching.add(use.policy);
    for (const { policyId, error } of answer.validationErrors) {
      const use = group[Number(policyId)] as Use;
      const key = JSON.stringify([use.policy.file, use.policy.line, use.policy.text, error.sourceLocations]);
      if (!errors.has(key) && isReachable(use, error)) errors.set(key, typeError(use, error));
    }
  }
  const warnings = policies.flatMap((policy) =>
    warningFor(policy, matching.has(policy), effective.has(policy)),
  );
  return [...errors.values(), ...warnings];
}

function validate(
  target: Target,
  uses: Use[],
  formOf: (use: Use) => string | PolicyJson,
): ValidationAnswer | undefined {
  const schema = schemaFor(
    target,
    uses.map(({ policy }) => policy.mentions),
  );
  const staticPolicies = Object.fromEntries(uses.map(formOf).entries());
  return withCedar(({ cedar }) =>
    cedar.validate({ schema, policies: { staticPolicies }, validationSettings: { mode: "strict" } }),
  );
}

/**
 * Cedar also checks branches that are about another tool, such as the right side of
 * `resource.tool_name == "other" && ...`. An error counts only if the policy has it without them too.
 */
function isReachable(use: Use, error: DetailedError): boolean {
  const all = { op: "All" } as const;
  const conditions = [{ kind: "when", body: withSafeNumbers(use.remainder) }] as PolicyJson["conditions"];
  const pruned = { effect: use.policy.effect, principal: all, action: all, resource: all, conditions };
  const answer = validate(use.target, [use], () => pruned);
  if (answer?.type !== "success") return true;
  return answer.validationErrors.some((other) => plain(other.error.message) === plain(error.message));
}

/** The syntax tree rounds long literals, some of them out of Cedar's range. Only their type matters here. */
function withSafeNumbers(expression: Expression): Expression {
  return typeof expression.Value === "number" ? { Value: 0 } : mapOperands(expression, withSafeNumbers);
}

function plain(message: string): string {
  return message.replace(/^for policy `\d+`[,:] /, "");
}

function typeError({ policy, target }: Use, error: DetailedError): Diagnostic {
  const cause = plain(error.message).replace(/ in context for \S+/, "");
  // Misspelt names were reported earlier, so this attribute belongs to another action of the policy's scope.
  const fix = cause.endsWith("not found")
    ? 'Narrow the policy\'s scope, or test with "has" first, as in "context has invocation.arguments.amount"'
    : error.help && plain(error.help).replace(/^./, (first) => first.toUpperCase());
  return {
    file: policy.file,
    line: lineAtByte(policy, error.sourceLocations?.[0]?.start),
    severity: "error",
    code: "policy_invalid",
    message: `This policy is not valid for ${target.label}: ${cause}.${fix ? ` ${fix}.` : ""}`,
  };
}

function unusableTarget(target: Target, error: DetailedError | undefined): Diagnostic {
  const fix =
    'Give [tool.cedar] a resource such as "Shop::Cart", whose last part is not Agent, Topic or Resource.';
  return {
    file: target.tool?.file ?? "policies",
    line: 1,
    severity: "error",
    code: "policy_invalid",
    message: `Cedar cannot check the policies for ${target.label}: ${error?.message ?? "it failed"}. ${fix}`,
  };
}

function warningFor(policy: Policy, canMatch: boolean, isEffective: boolean): Diagnostic[] {
  const place = { file: policy.file, line: policy.line, severity: "warning" } as const;
  if (!canMatch) {
    const message = `This ${policy.effect} can never match a request in this project. Correct its scope and conditions, or remove it.`;
    return [{ ...place, code: "policy_never_matches", message }];
  }
  if (isEffective || policy.condition.Value === true) return [];
  const message =
    "This permit's conditions restrict nothing, because publishing, responding and approving need no permit. Write it as a forbid with unless.";
  return [{ ...place, code: "policy_no_effect", message }];
}
