import type { RunState } from "../journal/run-state.ts";
import { toolProblem } from "../problems/tool-problems.ts";
import { memberOf } from "../protocol/json.ts";
import { type Identified, identityOf, type Prepared, type Proposal } from "./prepare.ts";

/** The built-in tool that gives a model more of a result that was cut. A manifest of this name outranks it. */
export const READ_CUT_RESULT = "read_cut_result";

const NAME_LENGTH = 12;

/** A request for part of what an allowed call has already returned. It reaches nothing outside. */
export type Reading = Identified & { kind: "reading"; kept: string; offset: number };

/** What a model calls a kept result. A call's number would not do, as a thread shows those of earlier runs too. */
export function nameOfKept(hash: string): string {
  return hash.slice(0, NAME_LENGTH);
}

export function prepareReading({ calls }: RunState, { name, input }: Proposal): Reading | Prepared {
  const identity = identityOf(name, input);
  const refuse = (field: string, message: string, example: number | null): Prepared => {
    const errors = [{ field, code: "invalid_value", message, example }];
    const detail = `The arguments of ${name} have a problem, listed in errors.`;
    return { kind: "invalid", ...identity, problem: toolProblem("invalid_arguments", detail, { errors }) };
  };
  const cut = Array.from(calls.values(), ({ outcome }) =>
    outcome?.result === "ok" ? outcome.cut : undefined,
  ).find((each) => each?.kept && nameOfKept(each.kept) === memberOf(input, "result"));
  if (!cut?.kept)
    return refuse("result", "result must be the name given at the end of a result that this run cut.", null);
  const digits = String(memberOf(input, "offset"));
  if (!/^\d{1,15}$/.test(digits) || Number(digits) >= cut.bytes)
    return refuse("offset", `offset must be a whole number from 0 to ${cut.bytes - 1}.`, 0);
  return { kind: "reading", ...identity, kept: cut.kept, offset: Number(digits) };
}
