// Cedar's own partial evaluation is experimental, and leaves residues that nothing then compares with each other.
import {
  type Expression,
  entityText,
  mapOperands,
  operatorOf,
  partOf,
  testedBy,
} from "../policy/cedar/expression.ts";
import type { Use } from "../policy/cedar/uses.ts";
import {
  COMPARISONS,
  compare,
  couldBe,
  derived,
  isScalar,
  type Origin,
  presenceOf,
  type Term,
  type TermRecord,
  testOf,
  Unknown,
} from "./terms.ts";
import {
  ALWAYS,
  allOf,
  and,
  anyOf,
  choose,
  dependingOn,
  type Forecast,
  not,
  type Outcome,
  or,
  settled,
} from "./ways.ts";

type Pattern = ("Wildcard" | { Literal: string })[];

/** When a permit holds, no forbid does, and no policy fails to be evaluated. */
export function forecastCedar(uses: readonly Use[], context: TermRecord, needsPermit: boolean): Forecast {
  const rules = uses.map((use) => {
    const { holds, fails } = new Evaluator(use, context).test(use.remainder);
    const grants = use.policy.effect === "permit";
    return {
      name: use.policy.name,
      grants,
      passes: grants ? holds : fails,
      errs: holds.length + fails.length === 0,
    };
  });
  const permitted = anyOf(rules.filter(({ grants }) => grants).map(({ passes }) => passes));
  const obstacles = rules.filter(({ grants, errs }) => errs || !grants).map(({ passes }) => passes);
  return { allows: allOf([needsPermit ? permitted : ALWAYS, ...obstacles]), rules };
}

class Evaluator {
  readonly #variables: TermRecord;
  readonly #origin: Origin;
  readonly #text: string;
  #inexactNumbers = 0;

  constructor({ policy, target }: Use, context: TermRecord) {
    const { action, resource, attributes, tool } = target;
    const fingerprint = tool && { call_fingerprint: memberOf(context.invocation, "fingerprint") };
    this.#variables = {
      context,
      principal: new Unknown("principal"),
      action: new Unknown(entityText(action)),
      resource: { ...attributes, ...fingerprint, __entity: JSON.stringify(resource) },
    };
    this.#origin = { language: "cedar", rule: policy.name };
    this.#text = policy.text;
  }

  test(expression: Expression): Outcome {
    return this.#logic(expression) ?? compare("==", this.#term(expression), true, this.#origin);
  }

  /** Undefined for an operator that is not known to give a truth value. */
  #logic(expression: Expression): Outcome | undefined {
    const operator = operatorOf(expression);
    const test = (name: string): Outcome => this.test(partOf(expression, name));
    const term = (name: string): Term => this.#term(partOf(expression, name));
    if (COMPARISONS.includes(operator)) return this.#compare(operator, term("left"), term("right"));
    switch (operator) {
      case "!":
        return not(test("arg"));
      case "&&":
        return and(test("left"), test("right"));
      case "||":
        return or(test("left"), test("right"));
      case "if-then-else":
        return choose(test("if"), test("then"), test("else"));
      case "has":
        return this.#has(term("left"), testedBy(expression));
      case "like":
        return this.#like(term("left"), partOf<Pattern>(expression, "pattern"));
      case "contains":
        return this.#contains(term("left"), term("right"));
      case "containsAll":
        return this.#containsAll(term("left"), term("right"));
      case "containsAny":
        return this.#containsAny(term("left"), term("right"));
      case "isEmpty": {
        const set = term("arg");
        return Array.isArray(set) ? settled(set.length === 0) : this.#opaque(operator, set);
      }
      default:
        return undefined;
    }
  }

  #term(expression: Expression): Term {
    const operator = operatorOf(expression);
    if (operator === "Value") return this.#literal(expression.Value);
    if (operator === "Var") return this.#variables[expression.Var as string];
    if (operator === ".")
      return memberOf(this.#term(partOf(expression, "left")), partOf<string>(expression, "attr"));
    const operands: Term[] = [];
    const outline = mapOperands(expression, (operand) => {
      operands.push(this.#term(operand));
      return {};
    });
    if (operator === "Set") return operands.includes(undefined) ? undefined : operands;
    if (operator === "neg" && typeof operands[0] === "number") return -operands[0];
    return derived(JSON.stringify(outline), ...operands);
  }

  #literal(value: unknown): Term {
    if (typeof value === "object") return new Unknown(JSON.stringify(value));
    // It was rounded on its way out of Cedar, so two that look alike may differ.
    if (typeof value === "number" && !Number.isSafeInteger(value))
      return derived(this.#text, this.#inexactNumbers++);
    return value as Term;
  }

  #opaque(operator: string, ...operands: Term[]): Outcome {
    if (operands.includes(undefined)) return settled(undefined);
    return dependingOn(testOf(derived(operator, ...operands), this.#origin));
  }

  #compare(operator: string, left: Term, right: Term): Outcome {
    if (!Array.isArray(left) || !Array.isArray(right)) return compare(operator, left, right, this.#origin);
    const equal = and(this.#containsAll(left, right), this.#containsAll(right, left));
    return operator === "==" ? equal : not(equal);
  }

  #has(owner: Term, [name, ...rest]: string[]): Outcome {
    if (name === undefined) return settled(true);
    if (owner === undefined || owner instanceof Unknown) return this.#opaque("has", owner, name, ...rest);
    const member = memberOf(owner, name);
    if (member === undefined) return settled(false);
    const isOptional = member instanceof Unknown && member.traits.isOptional;
    return and(isOptional ? presenceOf(member, this.#origin) : settled(true), this.#has(member, rest));
  }

  #like(text: Term, pattern: Pattern): Outcome {
    const pieces = [""];
    for (const part of pattern) pieces.push(part === "Wildcard" ? "" : pieces.pop() + part.Literal);
    if (typeof text === "string") return settled(matches(text, pieces));
    if (!(text instanceof Unknown)) return this.#opaque("like", text, pieces);
    const [start = "", ...later] = pieces;
    const { prefix = "" } = text.traits;
    if (!prefix.startsWith(start) && !start.startsWith(prefix)) return settled(false);
    const alwaysMatches = prefix.startsWith(start) && later.length > 0 && later.join("") === "";
    return alwaysMatches ? settled(true) : this.#opaque("like", text, pieces);
  }

  #contains(set: Term, item: Term): Outcome {
    if (Array.isArray(set) && set.every(isScalar)) {
      if (isScalar(item)) return settled(set.includes(item));
      if (item instanceof Unknown && !set.some((each) => couldBe(item, each))) return settled(false);
    }
    const known =
      set instanceof Unknown && typeof item === "string" ? set.traits.items?.get(item) : undefined;
    return known === undefined ? this.#opaque("contains", set, item) : settled(known);
  }

  #containsAll(set: Term, items: Term): Outcome {
    if (set === undefined || !Array.isArray(items)) return this.#opaque("containsAll", set, items);
    return items.map((item) => this.#contains(set, item)).reduce(and, settled(true));
  }

  #containsAny(set: Term, items: Term): Outcome {
    if (set === undefined || !Array.isArray(items)) return this.#opaque("containsAny", set, items);
    return items.map((item) => this.#contains(set, item)).reduce(or, settled(false));
  }
}

function memberOf(owner: Term, name: string): Term {
  if (owner instanceof Unknown || Array.isArray(owner)) return derived(".", owner, name);
  return typeof owner === "object" && Object.hasOwn(owner, name) ? owner[name] : undefined;
}

/** `pieces` are the parts of a pattern between its wildcards. */
function matches(text: string, [first = "", ...pieces]: string[]): boolean {
  const last = pieces.pop();
  if (last === undefined || !text.startsWith(first)) return last === undefined && text === first;
  let from = first.length;
  for (const piece of pieces) {
    const at = text.indexOf(piece, from);
    if (at < 0) return false;
    from = at + piece.length;
  }
  return text.slice(from).endsWith(last);
}
