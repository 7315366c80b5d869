import type { Diagnostic } from "../protocol/diagnostic.ts";
import { didYouMean } from "../protocol/suggest.ts";
import {
  type Arity,
  ERROR_TYPES,
  FUNCTIONS,
  isFunctionName,
  isMethodName,
  LIST_WALKS,
  METHODS,
} from "./built-ins.ts";
import type { AgentDeclaration } from "./declarations.ts";
import { Findings } from "./findings.ts";
import { operandsOf } from "./operands.ts";
import type { Expression, ExpressionOf, Handler, Pattern, Place, Statement } from "./syntax.ts";
import { Variables } from "./variables.ts";

type Known = Variables<true>;

const MAX_SUGGESTED_AMONG = 200;
const PLACEHOLDER = /\{([A-Za-z_]\w*)[.}]/;

/** Finds, without running it, whatever in an agent's body could not run in script mode. */
export function checkScript(agent: AgentDeclaration, toolNames: readonly string[]): Diagnostic[] {
  const findings = new Findings(agent.file);
  if (agent.body.length === 0) {
    const message = `The agent ${agent.name} has no statements to run. Put them in with { ... }, or use mode = "reason".`;
    findings.add("error", "empty_script", { line: agent.line }, message);
  }
  const checker = new Checker(agent, new Set(toolNames), findings);
  for (const { parameters, body } of [agent, ...agent.functions.values()]) {
    const known: Known = new Variables();
    for (const name of parameters) known.declare(name, true);
    checker.block(body, known);
  }
  return findings.list();
}

class Checker {
  readonly #agent: AgentDeclaration;
  readonly #tools: ReadonlySet<string>;
  readonly #findings: Findings;
  #inLoop = false;

  constructor(agent: AgentDeclaration, tools: ReadonlySet<string>, findings: Findings) {
    this.#agent = agent;
    this.#tools = tools;
    this.#findings = findings;
  }

  block(body: Statement[], outer: Known, binding?: string, inLoop = this.#inLoop): void {
    const known = new Variables(outer);
    if (binding !== undefined) known.declare(binding, true);
    const wasInLoop = this.#inLoop;
    this.#inLoop = inLoop;
    for (const statement of body) this.#statement(statement, known);
    this.#inLoop = wasInLoop;
  }

  #statement(statement: Statement, known: Known): void {
    if ("value" in statement && statement.value) this.#expression(statement.value, known);
    switch (statement.kind) {
      case "let":
        known.declare(statement.name, true);
        break;
      case "assign":
        if (statement.target.kind === "name" && !statement.operator)
          known.assign(statement.target.name, true);
        else this.#expression(statement.target, known);
        break;
      case "break":
      case "continue":
        if (!this.#inLoop) this.#refuse(statement, `"${statement.kind}" is outside a loop. Use return.`);
        break;
      case "for":
        this.#expression(statement.items, known);
        this.block(statement.body, known, statement.name, true);
        break;
      case "while":
        this.#expression(statement.condition, known);
        this.block(statement.body, known, undefined, true);
        break;
      case "try":
        this.block(statement.body, known);
        for (const handler of statement.handlers) this.#handler(handler, known);
    }
  }

  #handler(handler: Handler, known: Known): void {
    const { errorType } = handler;
    if (errorType && !ERROR_TYPES.some((type) => type === errorType))
      this.#undefined(
        handler,
        `No error has the type ${errorType}.`,
        errorType,
        () => [],
        `Catch ${ERROR_TYPES.join(", ")}, or write catch (e).`,
      );
    this.block(handler.body, known, handler.name);
  }

  #expression(expression: Expression, known: Known): void {
    for (const operand of operandsOf(expression)) this.#expression(operand, known);
    switch (expression.kind) {
      case "literal":
        this.#text(expression, known);
        break;
      case "name":
        if (!known.get(expression.name))
          this.#undefined(
            expression,
            `"${expression.name}" is not defined.`,
            expression.name,
            () => known.names(),
            "Assign it first, or make it a parameter.",
          );
        break;
      case "secret":
        this.#refuse(
          expression,
          "A script cannot read a secret. Let the tool that needs it hold it, as {_secret:name} in its manifest.",
        );
        break;
      case "quantity":
        this.#refuse(
          expression,
          `A script has no number with a unit ("${expression.unit}"). Write a plain number or a string.`,
        );
        break;
      case "lambda":
        this.#refuse(expression, `Only ${LIST_WALKS.join(", ")} take x => ... Declare a function instead.`);
        break;
      case "call":
        this.#call(expression);
        break;
      case "method":
        this.#method(expression, known);
        break;
      case "if":
        for (const { pattern, condition, body } of expression.branches) {
          this.#expression(condition, known);
          this.block(body, this.#bind(pattern ? [pattern] : [], known));
        }
        this.block(expression.otherwise, known);
        break;
      case "match":
        for (const { patterns, guard, body } of expression.arms) {
          const inArm = this.#bind(patterns, known);
          if (guard) this.#expression(guard, inArm);
          this.block(body, inArm);
        }
    }
  }

  #text(literal: ExpressionOf<"literal">, known: Known): void {
    const name = typeof literal.value === "string" ? PLACEHOLDER.exec(literal.value)?.[1] : undefined;
    if (name === undefined || !known.get(name)) return;
    const message = `Braces in a string are plain text, so ${name} is not filled in. Write format("... {} ...", ${name}).`;
    this.#findings.add("warning", "plain_braces", literal, message);
  }

  #bind(patterns: Pattern[], outer: Known): Known {
    const known = new Variables(outer);
    for (let pattern of patterns) {
      while (pattern.kind === "variant" && pattern.name === "Some" && pattern.inner) pattern = pattern.inner;
      if (pattern.kind === "binding") known.declare(pattern.name, true);
      if (pattern.kind !== "variant") continue;
      this.#undefined(
        pattern,
        `"${pattern.name}" is not a pattern.`,
        pattern.name,
        () => [],
        "Match a literal, Some(x), None or _, and handle errors with try.",
      );
    }
    return known;
  }

  #call(call: ExpressionOf<"call">): void {
    const { name, args } = call;
    const declared = this.#agent.functions.get(name);
    if (declared)
      this.#arguments(call, [declared.parameters.length, declared.parameters.length], declared.parameters);
    else if (name === "call_tool") {
      const tool = args[0]?.name === undefined ? args[0]?.value : undefined;
      if (tool?.kind !== "literal" || typeof tool.value !== "string")
        this.#refuse(
          call,
          'call_tool needs the name of a tool in quotes first, as in call_tool("my-tool", id: 1).',
        );
      else if (!this.#tools.has(tool.value))
        this.#undefined(
          call,
          `There is no tool "${tool.value}".`,
          tool.value,
          () => [...this.#tools],
          "Add its manifest to tools/.",
        );
    } else if (isFunctionName(name)) {
      this.#arguments(call, FUNCTIONS[name], name === "publish" ? ["topic", "message"] : []);
      const message = `${name}() is the built-in, not the tool of that name. For the tool, write call_tool("${name}", ...).`;
      if (name !== "publish" && this.#tools.has(name))
        this.#findings.add("warning", "shadowed_tool", call, message);
    } else if (!this.#tools.has(name)) {
      const callable = (): string[] => [
        ...this.#tools,
        ...Object.keys(FUNCTIONS),
        ...this.#agent.functions.keys(),
      ];
      this.#undefined(
        call,
        `"${name}" is not a tool, function or built-in.`,
        name,
        callable,
        "Add a tool or a function of that name.",
      );
    }
  }

  #method(method: ExpressionOf<"method">, known: Known): void {
    const { name, args } = method;
    const walk = args[0]?.value;
    if (LIST_WALKS.includes(name)) {
      if (walk?.kind === "lambda" && args.length === 1) this.block(walk.body, known, walk.parameter, false);
      else this.#refuse(method, `${name}() takes one function, as in items.${name}(item => ...).`);
      return;
    }
    for (const { value } of args) this.#expression(value, known);
    if (isMethodName(name)) this.#arguments(method, METHODS[name], []);
    else
      this.#undefined(
        method,
        `There is no method ${name}().`,
        name,
        () => [...Object.keys(METHODS), ...LIST_WALKS],
        "The methods are listed in docs/agents.md.",
      );
  }

  /** Named arguments must follow the positional ones, and name each remaining parameter once. */
  #arguments(
    call: ExpressionOf<"call" | "method">,
    [fewest, most]: Arity,
    parameters: readonly string[],
  ): void {
    const { name, args } = call;
    if (args.length < fewest || args.length > most) {
      const range =
        most === fewest ? fewest : Number.isFinite(most) ? `${fewest} or ${most}` : `${fewest} or more`;
      this.#refuse(call, `${name}() takes ${range} argument${most === 1 ? "" : "s"}, not ${args.length}.`);
      return;
    }
    const firstNamed = args.findIndex((argument) => argument.name !== undefined);
    if (firstNamed < 0) return;
    const open = new Set<string | undefined>(parameters.slice(firstNamed));
    if (args.slice(firstNamed).every((argument) => open.delete(argument.name))) return;
    const fix =
      parameters.length > 0
        ? `Give each of ${parameters.join(", ")} once, the named ones last.`
        : "Leave the names out.";
    this.#refuse(call, `These named arguments do not fit ${name}(). ${fix}`);
  }

  #undefined(place: Place, cause: string, name: string, candidates: () => string[], fix: string): void {
    if (this.#findings.isFull("error")) return;
    const advice = didYouMean(name, candidates().slice(0, MAX_SUGGESTED_AMONG));
    this.#findings.add("error", "undefined_name", place, `${cause}${advice} ${fix}`);
  }

  #refuse(place: Place, message: string): void {
    this.#findings.add("error", "invalid_script", place, message);
  }
}
