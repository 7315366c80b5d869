import { countCharacters } from "../../dsl/characters.ts";
import { parameterValue } from "../../dsl/declarations.ts";
import { holdsOrder } from "../../dsl/order.ts";
import type { Argument, Expression, ExpressionOf } from "../../dsl/syntax.ts";
import { compareNumbers } from "../../protocol/decimal.ts";
import { isJsonNumber, isJsonObject, type Json, memberOf } from "../../protocol/json.ts";
import { didYouMean } from "../../protocol/suggest.ts";
import { includesText } from "../../system/text-search.ts";
import { isUnusableFact } from "../unusable-fact.ts";
import type { InlineScope } from "./inline-policy.ts";

/** The scope is behind a call so that a probe can tell whether a condition depends on it. */
export interface Reading {
  scope(): InlineScope;
  toolName?: string;
}

/** `undefined` means that it cannot be evaluated: an operand is missing, null or of the wrong type. */
export type Condition = (reading: Reading) => boolean | undefined;
type Term = (reading: Reading) => Json | undefined;

export interface Names {
  parameters: readonly string[];
  /** The `amount` of `refund(amount)`. */
  arguments: ReadonlySet<string>;
  /** Whether `tool` is bound, as `invoke_tool(tool)` binds it. */
  tool: boolean;
}

/** These come from the runtime even where a parameter is named `context`, or a caller could approve itself. */
const CONTEXT_MEMBERS = [
  "has_human_approval",
  "approved_fingerprint",
  "caller",
  "event",
  "run",
  "invocation",
];
const RUNTIME_NAMES = ["principal", "invocation", "context"];
/** A search for a longer text cannot be evaluated. Raising this would change what rules decide. */
const MAX_SOUGHT_LENGTH = 4096;

type Builtin = (subject: Json | undefined, operand?: Json) => Json | undefined;
const BUILTINS = new Map<string, { operands: number; apply: Builtin }>([
  ["len", { operands: 1, apply: sizeOf }],
  ["length", { operands: 1, apply: sizeOf }],
  ["is_empty", { operands: 1, apply: (subject) => equals(sizeOf(subject), 0) }],
  ["starts_with", { operands: 2, apply: onText((text, part) => text.startsWith(part)) }],
  ["ends_with", { operands: 2, apply: onText((text, part) => text.endsWith(part)) }],
  ["contains", { operands: 2, apply: contains }],
  ["has", { operands: 2, apply: has }],
]);

/** `flaws` names each part that can never be evaluated, whatever the input. */
export function compileCondition(
  expression: Expression,
  names: Names,
): { condition: Condition; flaws: string[] } {
  const compiler = new Compiler(names);
  return { condition: compiler.condition(expression), flaws: compiler.flaws };
}

/** One side of a comparison. */
export function compileTerm(expression: Expression, names: Names): Term {
  return new Compiler(names).term(expression);
}

class Compiler {
  readonly flaws: string[] = [];
  readonly #names: Names;

  constructor(names: Names) {
    this.#names = names;
  }

  condition(expression: Expression): Condition {
    const isTest =
      expression.kind !== "array" && (expression.kind !== "literal" || typeof expression.value === "boolean");
    const term = isTest ? this.term(expression) : this.#flaw("A plain value is not a test.");
    return (reading) => {
      const value = term(reading);
      return typeof value === "boolean" ? value : undefined;
    };
  }

  term(expression: Expression): Term {
    switch (expression.kind) {
      case "literal":
        if (expression.value !== null) return () => expression.value;
        return this.#flaw('Nothing compares with null; test for a member with .has("name").');
      case "array": {
        const items = expression.items.map((item) => this.term(item));
        return (reading) => items.map((item) => item(reading) ?? null);
      }
      case "name":
        return this.#name(expression.name);
      case "member":
        if (expression.name !== "length") return this.#member(expression.target, expression.name);
        // Never a member, or `{"length": 1}` would pass for a short text.
        return this.#builtin("length", [{ value: expression.target }]);
      case "index":
        return this.#index(expression);
      case "call":
        return this.#builtin(expression.name, expression.args);
      case "method":
        return this.#builtin(expression.name, [{ value: expression.target }, ...expression.args]);
      case "not": {
        const operand = this.condition(expression.operand);
        return (reading) => negate(operand(reading));
      }
      case "binary":
        return this.#binary(expression);
      default:
        return this.#flaw(`A condition cannot hold this ${expression.kind} expression.`);
    }
  }

  #name(name: string): Term {
    if (name === "principal") return (reading) => reading.scope().principal;
    if (name === "invocation") return (reading) => reading.scope().invocation;
    if (name === "context") {
      if (!this.#parameter(name)) return (reading) => reading.scope().context;
      return this.#flaw('"context" is both a parameter and the context of the run; name one member of it.');
    }
    if (name === "tool" && this.#names.tool) return (reading) => ({ name: reading.toolName ?? null });
    const parameter = this.#parameter(name);
    if (this.#names.arguments.has(name)) {
      return (reading) => {
        const argument = memberOf(memberOf(reading.scope().invocation, "arguments"), name);
        return argument === undefined ? parameter?.(reading) : argument;
      };
    }
    const known = [...this.#names.parameters.slice(0, 20), ...RUNTIME_NAMES];
    return (
      parameter ??
      this.#flaw(
        `"${name}" is not a parameter of the agent.${this.flaws.length ? "" : didYouMean(name, known)}`,
      )
    );
  }

  #parameter(name: string): Term | undefined {
    const { parameters } = this.#names;
    if (!parameters.includes(name)) return undefined;
    return (reading) => parameterValue(parameters, name, reading.scope().input);
  }

  #member(target: Expression, name: string): Term {
    const root = target.kind === "name" ? target.name : "";
    let owner: Term | undefined;
    if (root === "context") {
      owner = CONTEXT_MEMBERS.includes(name) ? (reading) => reading.scope().context : this.#parameter(root);
      if (!owner) return this.#flaw(`The context has no "${name}".${didYouMean(name, CONTEXT_MEMBERS)}`);
    }
    if (root === "tool" && this.#names.tool && name !== "name")
      return this.#flaw(`A tool has a name, but no "${name}".`);
    const read = owner ?? this.term(target);
    return (reading) => memberOf(read(reading), name);
  }

  #index({ target, index }: ExpressionOf<"index">): Term {
    if (index.kind === "literal" && typeof index.value === "string") return this.#member(target, index.value);
    const [readOwner, readKey] = [this.term(target), this.term(index)];
    return (reading) => {
      const [owner, key] = [readOwner(reading), readKey(reading)];
      if (typeof key === "string") return memberOf(owner, key);
      return Array.isArray(owner) && typeof key === "number" ? owner[key] : undefined;
    };
  }

  #builtin(name: string, args: Argument[]): Term {
    const builtin = BUILTINS.get(name);
    if (builtin?.operands !== args.length)
      return this.#flaw(`A condition cannot call ${name}()${builtin ? " with these arguments" : ""}.`);
    const [subject, operand] = args.map(({ value }) => this.term(value));
    return (reading) => builtin.apply(subject?.(reading), operand?.(reading));
  }

  #binary({ operator, left, right }: ExpressionOf<"binary">): Term {
    if (operator === "&&" || operator === "||") {
      const [first, second] = [this.condition(left), this.condition(right)];
      const goesOn = operator === "&&";
      return (reading) => {
        const value = first(reading);
        return value === goesOn ? second(reading) : value;
      };
    }
    const [a, b] = [this.term(left), this.term(right)];
    switch (operator) {
      case "==":
        return (reading) => equals(a(reading), b(reading));
      case "!=":
        return (reading) => negate(equals(a(reading), b(reading)));
      case "in":
        return (reading) => isAmong(a(reading), b(reading));
      case "<":
      case ">":
      case "<=":
      case ">=":
        return (reading) => {
          const [x, y] = [a(reading), b(reading)];
          return isJsonNumber(x) && isJsonNumber(y) ? holdsOrder(operator, compareNumbers(x, y)) : undefined;
        };
      default:
        return this.#flaw("A condition cannot do arithmetic.");
    }
  }

  #flaw(sentence: string): Term {
    this.flaws.push(sentence);
    return () => undefined;
  }
}

export function negate(value: boolean | undefined): boolean | undefined {
  return value === undefined ? undefined : !value;
}

function equals(left: Json | undefined, right: Json | undefined): boolean | undefined {
  if (isJsonNumber(left) && isJsonNumber(right)) return compareNumbers(left, right) === 0;
  const comparable = typeof left === typeof right && (typeof left === "string" || typeof left === "boolean");
  return comparable ? left === right : undefined;
}

function isAmong(value: Json | undefined, list: Json | undefined): boolean | undefined {
  if (!Array.isArray(list) || equals(value, value) === undefined) return undefined;
  const matches = list.map((item) => equals(value, item));
  return matches.includes(true) || (matches.includes(undefined) ? undefined : false);
}

function sizeOf(value: Json | undefined): number | undefined {
  if (typeof value === "string") return countCharacters(value);
  return Array.isArray(value) ? value.length : undefined;
}

function onText(test: (text: string, part: string) => boolean): Builtin {
  return (text, part) =>
    typeof text === "string" && typeof part === "string" ? test(text, part) : undefined;
}

function contains(whole: Json | undefined, part?: Json): boolean | undefined {
  if (typeof whole !== "string") return isAmong(part, whole);
  return typeof part === "string" && part.length <= MAX_SOUGHT_LENGTH ? includesText(whole, part) : undefined;
}

function has(owner: Json | undefined, name?: Json): boolean | undefined {
  if (!isJsonObject(owner) || typeof name !== "string") return undefined;
  const member = memberOf(owner, name) ?? null;
  return isUnusableFact(member) ? undefined : member !== null;
}
