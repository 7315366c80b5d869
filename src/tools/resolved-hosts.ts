import { lookup } from "node:dns/promises";
import type { FieldError } from "../problems/problem.ts";
import { mayResolveTo, namesTarget, targetOf } from "../toolclad/network-values.ts";
import { argumentText } from "../toolclad/template.ts";
import { type Call, neverBegan, untilAborted } from "./call.ts";
import { type Failure, failed } from "./report.ts";

/** A command dials for itself, past the egress guard, so the host names that it is given are resolved first. */
export async function checkResolvedHosts(call: Call): Promise<Failure | undefined> {
  const errors: FieldError[] = [];
  for (const spec of [...call.order.tool.specs.values()].filter(namesTarget)) {
    const target = targetOf(spec, argumentText(call.order.call.arguments, spec.name));
    if (target?.kind !== "host") continue;
    // A name without an address is the program's to report: whois and dig are asked about such names.
    const answers = lookup(target.text, { all: true }).catch(() => []);
    const addresses = await untilAborted(call, answers);
    if (!addresses) return neverBegan(call);
    if (addresses.every(({ address }) => mayResolveTo(spec, address))) continue;
    const message = `${spec.name} names a host whose address is internal or excluded from the scope.`;
    errors.push({ field: spec.name, code: "internal_target", message, example: null });
  }
  return errors.length > 0
    ? failed("not_sent", "invalid_arguments", "A host may not be reached.", { errors })
    : undefined;
}
