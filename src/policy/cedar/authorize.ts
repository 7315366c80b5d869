import type { AuthorizationAnswer, StatefulAuthorizationCall } from "@cedar-policy/cedar-wasm/nodejs";
import { sha256 } from "../../system/hash.ts";
import { roughBytes } from "../../system/large-json.ts";
import { heavyJob, INLINE_BYTES, ifTooCostly } from "../../system/pool/heavy-job.ts";
import { withCedar } from "./wasm.ts";

/** Policies as they were written. Cedar's answer names each by its position. */
interface PolicySet {
  id: string;
  texts: Record<string, string>;
}

type CedarCall = Omit<StatefulAuthorizationCall, "preparsedPolicySetId">;

/** Undefined where Cedar itself failed. */
export type CedarAnswer = AuthorizationAnswer | undefined;

/** `authorize`, on this thread or another. */
export type Authorize = (set: PolicySet, call: CedarCall) => CedarAnswer | Promise<CedarAnswer>;

export function policySetOf(written: string[]): PolicySet {
  const texts = Object.fromEntries(written.entries());
  // Preparsed sets are global and never freed. Named by content, they neither collide nor pile up.
  return { id: sha256(JSON.stringify(texts)), texts };
}

export function authorize({ id, texts }: PolicySet, call: CedarCall): CedarAnswer {
  return withCedar(({ cedar, preparsed }) => {
    if (!preparsed.has(id) && cedar.preparsePolicySet(id, { staticPolicies: texts }).type === "success")
      preparsed.add(id);
    return cedar.statefulIsAuthorized({ preparsedPolicySetId: id, ...call });
  });
}

/** Cedar reads a context far more slowly than we read JSON. */
const COST_PER_BYTE = 8;

export const authorizeJob = heavyJob(
  "policy/cedar/authorize#authorizeJob",
  authorize,
  (_set, { context }) => roughBytes(context) * COST_PER_BYTE,
);

export function isLargeCall({ context }: CedarCall): boolean {
  return roughBytes(context, INLINE_BYTES) * COST_PER_BYTE > INLINE_BYTES;
}

/** One that is ended counts as a failure of Cedar, which denies. */
export function authorizeLarge(set: PolicySet, call: CedarCall): Promise<CedarAnswer> {
  return authorizeJob(set, call).catch((error) => void ifTooCostly(error));
}
