// The values that policies read, as far as they are known before any run.
import { sha256 } from "../system/hash.ts";
import { dependingOn, not, type Outcome, settled, type Test } from "./ways.ts";

interface Traits {
  /** The arguments that it depends on, of those that the model chooses. */
  arguments?: readonly string[];
  /** As a member of a record, it may be absent. */
  isOptional?: boolean;
  /** It is text that starts with this. */
  prefix?: string;
  /** It is a set, which is known to hold or to lack these. */
  items?: ReadonlyMap<string, boolean>;
}

/** A value that only a real call has. Those with one `id` are the same value. */
export class Unknown {
  readonly id: string;
  readonly traits: Traits;

  constructor(id: string, traits: Traits = {}) {
    this.id = id;
    this.traits = traits;
  }

  toJSON(): object {
    return { unknown: this.id };
  }
}

/** `undefined` is what cannot be evaluated, such as a fact that the route lacks. */
export type Term = string | number | boolean | Unknown | Term[] | TermRecord | undefined;
export type TermRecord = { [name: string]: Term };

/** Where a test is written. Cedar's numbers are whole, and an inline rule's need not be. */
export interface Origin {
  language: "cedar" | "inline";
  rule: string;
}

export const COMPARISONS = ["==", "!=", "<", "<=", ">", ">="];
const MIRRORED: Record<string, string> = { "<": ">", "<=": ">=", ">": "<", ">=": "<=" };
/** A constant up to this can be scaled and stay exact. */
const MAX_ORDERED = 2 ** 50;

export function isScalar(term: Term): term is string | number | boolean {
  return term !== undefined && typeof term !== "object";
}

function argumentsIn(term: Term): readonly string[] {
  if (term instanceof Unknown) return term.traits.arguments ?? [];
  return typeof term === "object" ? [...new Set(Object.values(term).flatMap(argumentsIn))] : [];
}

/** The result of an operation that is not worked out. `parts` says which operation, and on what. */
export function derived(...parts: Term[]): Unknown {
  return new Unknown(sha256(JSON.stringify(parts)), { arguments: argumentsIn(parts) });
}

export function testOf({ id, traits }: Unknown, { language, rule }: Origin): Test {
  return { id: `${language} ${id}`, rule, arguments: traits.arguments ?? [] };
}

/** Whether a member that may be absent is there. */
export function presenceOf(member: Unknown, origin: Origin): Outcome {
  return dependingOn({ ...testOf(derived("has", member), origin), isPresence: true });
}

/** Each comparison is brought to one form, so that `x <= 5` is seen to be the opposite of `x > 5`. */
export function compare(operator: string, left: Term, right: Term, origin: Origin): Outcome {
  if (left === undefined || right === undefined) return settled(undefined);
  if (isScalar(left) && !isScalar(right)) return compare(MIRRORED[operator] ?? operator, right, left, origin);
  if (operator === "!=") return not(compare("==", left, right, origin));
  if (operator === "<") return not(compare(">=", left, right, origin));
  if (operator === "<=") return not(compare(">", left, right, origin));
  if (isScalar(left) && isScalar(right))
    return settled(operator === "==" ? left === right : operator === ">" ? left > right : left >= right);
  if (right === false) return not(compare(operator, left, true, origin));
  if (left instanceof Unknown && operator === "==" && !couldBe(left, right)) return settled(false);
  const test = testOf(derived(operator, left, right), origin);
  const place = left instanceof Unknown ? placeOf(operator, right, origin) : undefined;
  return dependingOn(place ? { ...test, ...place, subject: testOf(left as Unknown, origin).id } : test);
}

export function couldBe({ traits: { prefix } }: Unknown, value: Term): boolean {
  return prefix === undefined || typeof value !== "string" || value.startsWith(prefix);
}

/** Numbers are spread out, to put `>= 5` just below 5 and `> 5` just above. Only in Cedar is `> 4` also `>= 5`. */
function placeOf(operator: string, constant: Term, { language }: Origin): Partial<Test> | undefined {
  if (typeof constant === "string") return operator === "==" ? { equals: constant } : undefined;
  if (typeof constant !== "number" || !Number.isInteger(constant) || Math.abs(constant) > MAX_ORDERED)
    return undefined;
  const spread = constant * (language === "cedar" ? 2 : 3);
  return operator === "==" ? { equals: spread } : { above: spread + (operator === ">" ? 1 : -1) };
}
