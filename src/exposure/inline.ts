// Each comparison is run as the gate runs it, on a scope that notes which unknown values it reads.
import type { Expression } from "../dsl/syntax.ts";
import { requirementOf } from "../policy/inline/compile.ts";
import {
  type Condition,
  compileCondition,
  compileTerm,
  type Names,
  type Reading,
} from "../policy/inline/condition.ts";
import type { InlineScope, Plan, Rule } from "../policy/inline/inline-policy.ts";
import { MANY_ARGUMENTS } from "./scope.ts";
import {
  COMPARISONS,
  compare,
  derived,
  isScalar,
  type Origin,
  presenceOf,
  type Term,
  type TermRecord,
  Unknown,
} from "./terms.ts";
import {
  allOf,
  and,
  anyOf,
  type Forecast,
  NEVER,
  not,
  type Outcome,
  or,
  settled,
  type Ways,
} from "./ways.ts";

/** What a rule gets in place of an unknown value. */
const STAND_IN = Object.freeze({});

/** When no deny can hold, and an allow of each governing block does. */
export function forecastInline({ denies, hurdles }: Plan, scope: TermRecord, toolName?: string): Forecast {
  const rules: Forecast["rules"] = [];
  const probe = new Probe(scope, toolName);
  const passing = (rule: Rule, grants: boolean): Ways => {
    const { holds, fails } = outcomeOf(rule, probe);
    const passes = grants ? (rule.isVague ? NEVER : holds) : fails;
    rules.push({ name: rule.id, grants, passes });
    return passes;
  };
  const allows = allOf([
    ...hurdles.map(({ candidates }) => anyOf(candidates.map((rule) => passing(rule, true)))),
    ...denies.map((rule) => passing(rule, false)),
  ]);
  return { allows, rules };
}

function outcomeOf({ id, condition, written }: Rule, probe: Probe): Outcome {
  if (!written) return settled(probe.run(condition).value);
  const evaluator = new Evaluator(written.names, { language: "inline", rule: id }, probe);
  const applies = written.condition ? evaluator.test(written.condition) : settled(true);
  if (!written.required) return applies;
  const met = allOf(written.required.map((item) => evaluator.requirement(item).holds));
  // A requirement is a deny, of which it only matters when it is false.
  return { holds: NEVER, fails: anyOf([applies.fails, met]) };
}

class Probe {
  readonly #reading: Reading;
  #read = new Set<Unknown>();

  constructor(scope: TermRecord, toolName?: string) {
    let watched: InlineScope | undefined;
    this.#reading = { toolName, scope: () => (watched ??= this.#watch(scope) as InlineScope) };
  }

  /** `value` is right only where `read` is empty. */
  run<Value>(evaluate: (reading: Reading) => Value): { value: Value; read: Unknown[] } {
    this.#read = new Set();
    return { value: evaluate(this.#reading), read: [...this.#read] };
  }

  #watch(term: Term): unknown {
    if (typeof term !== "object" || Array.isArray(term)) return term;
    const watched = {};
    for (const [name, member] of Object.entries(term)) {
      const get = (): unknown => {
        if (!(member instanceof Unknown)) return this.#watch(member);
        this.#read.add(member);
        return STAND_IN;
      };
      Object.defineProperty(watched, name, { get, enumerable: true });
    }
    return watched;
  }
}

class Evaluator {
  readonly #names: Names;
  readonly #origin: Origin;
  readonly #probe: Probe;

  constructor(names: Names, origin: Origin, probe: Probe) {
    this.#names = names;
    this.#origin = origin;
    this.#probe = probe;
  }

  requirement(item: Expression): Outcome {
    return item.kind === "name"
      ? this.#leaf(item, requirementOf(item, this.#names).condition)
      : this.test(item);
  }

  test(expression: Expression): Outcome {
    if (expression.kind === "not") return not(this.test(expression.operand));
    if (expression.kind === "binary" && (expression.operator === "&&" || expression.operator === "||"))
      return (expression.operator === "&&" ? and : or)(
        this.test(expression.left),
        this.test(expression.right),
      );
    return this.#leaf(expression, compileCondition(expression, this.#names).condition);
  }

  #leaf(expression: Expression, condition: Condition): Outcome {
    const { value, read } = this.#probe.run(condition);
    const [first] = read;
    if (!first) return settled(value);
    if (expression.kind === "binary" && COMPARISONS.includes(expression.operator))
      return compare(
        expression.operator,
        this.#term(expression.left),
        this.#term(expression.right),
        this.#origin,
      );
    const isHas = (expression.kind === "method" || expression.kind === "call") && expression.name === "has";
    if (isHas && value === true && read.length === 1) return presenceOf(first, this.#origin);
    return compare("==", this.#term(expression), true, this.#origin);
  }

  #term(expression: Expression): Term {
    const { value, read } = this.#probe.run(compileTerm(expression, this.#names));
    if (read.length === 0 && (value === undefined || isScalar(value as Term))) return value as Term;
    if (read.length === 1 && value === STAND_IN) return read[0];
    const text = JSON.stringify(expression, (key, part) =>
      key === "line" || key === "column" ? undefined : part,
    );
    // Inside a comparison, && and || may have stopped before they read all that they can.
    const unread = /"(&&|\|\|)"/.test(text) ? [new Unknown("unread", { arguments: MANY_ARGUMENTS })] : [];
    return derived(text, [...this.#names.arguments], this.#names.tool, read, unread);
  }
}
