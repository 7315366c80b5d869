import { isFunctionName, isMethodName } from "../../dsl/built-ins.ts";
import type { AgentDeclaration } from "../../dsl/declarations.ts";
import type { Argument, Expression, ExpressionOf, Statement, StatementOf } from "../../dsl/syntax.ts";
import { Variables } from "../../dsl/variables.ts";
import { calculate } from "./arithmetic.ts";
import { BREAK, bindPattern, CONTINUE, findHandler, Return } from "./control.ts";
import { atLine, fail, raisedFault, ScriptFault } from "./faults.ts";
import { FUNCTION_BODIES } from "./functions.ts";
import type { ScriptHost } from "./host.ts";
import { type Meter, within } from "./meter.ts";
import { METHOD_BODIES, walkList } from "./methods.ts";
import { operate, readEntry, readMember, writeEntry } from "./operators.ts";
import { callTool, type GivenArgument, nameArguments, publish } from "./tool-call.ts";
import { asList, asNumber, type Fields, isTrue, type Value } from "./values.ts";

type Scope = Variables<Value>;

export class Interpreter {
  readonly #functions: AgentDeclaration["functions"];
  readonly #host: ScriptHost;
  readonly #meter: Meter;
  #callDepth = 0;
  /** Where the latest body or function ended, for a fault in the value that it gave. */
  resultLine: number;

  constructor(agent: AgentDeclaration, host: ScriptHost, meter: Meter) {
    this.#functions = agent.functions;
    this.#host = host;
    this.#meter = meter;
    this.resultLine = agent.line;
  }

  /** Runs the agent's body, a function or, given the scope around it, a lambda. */
  async invoke(body: Statement[], args: Fields, outer?: Scope): Promise<Value> {
    const scope = new Variables(outer);
    for (const [name, value] of args) scope.declare(name, value);
    // Resuming from here empties the native stack, which recursion would otherwise overflow.
    await undefined;
    try {
      within("callDepth", this.#callDepth++);
      const value = await this.#block(body, scope);
      this.resultLine = body.at(-1)?.line ?? this.resultLine;
      return value;
    } catch (thrown) {
      if (!(thrown instanceof Return)) throw thrown;
      if (thrown.result instanceof ScriptFault) throw thrown.result;
      return thrown.result;
    } finally {
      this.#callDepth--;
    }
  }

  async #block(body: Statement[], outer: Scope, binding?: [string, Value]): Promise<Value> {
    const scope = new Variables(outer);
    if (binding) scope.declare(...binding);
    this.#meter.step();
    if (this.#meter.needsPause) await this.#meter.pause();
    let value: Value = null;
    for (const statement of body) {
      try {
        value = (await this.#execute(statement, scope)) ?? null;
      } catch (thrown) {
        throw atLine(thrown, statement.line);
      }
    }
    return value;
  }

  async #execute(statement: Statement, scope: Scope): Promise<Value | undefined> {
    switch (statement.kind) {
      case "expression": {
        const value = await this.#evaluate(statement.value, scope);
        return statement.isResult ? value : undefined;
      }
      case "let":
        scope.declare(statement.name, await this.#evaluate(statement.value, scope));
        return;
      case "assign":
        return this.#assign(statement, scope);
      case "return":
        throw await this.#return(statement, scope);
      case "break":
        throw BREAK;
      case "continue":
        throw CONTINUE;
      case "for":
        for (const item of this.#snapshot(await this.#evaluate(statement.items, scope)))
          if (!(await this.#iterate(statement.body, scope, [statement.name, item]))) return;
        return;
      case "while":
        while (isTrue(await this.#evaluate(statement.condition, scope)))
          if (!(await this.#iterate(statement.body, scope))) return;
        return;
      case "try":
        return this.#block(statement.body, scope).catch((thrown) => {
          const caught = findHandler(thrown, statement.handlers);
          if (!caught) throw thrown;
          this.#meter.step(caught.error.size + statement.handlers.length);
          return this.#block(caught.handler.body, scope, [caught.handler.name ?? "_", caught.error]);
        });
    }
  }

  async #return({ value, line }: StatementOf<"return">, scope: Scope): Promise<Return> {
    try {
      const result = value ? await this.#evaluate(value, scope) : null;
      this.resultLine = line;
      return new Return(result);
    } catch (thrown) {
      if (value && thrown instanceof ScriptFault && thrown.raised?.by === value) return new Return(thrown);
      throw thrown;
    }
  }

  /** False after `break`. */
  async #iterate(body: Statement[], scope: Scope, binding?: [string, Value]): Promise<boolean> {
    try {
      await this.#block(body, scope, binding);
      return true;
    } catch (thrown) {
      if (thrown !== BREAK && thrown !== CONTINUE) throw thrown;
      return thrown === CONTINUE;
    }
  }

  /** A loop goes over the list as it was, whatever its body adds. */
  #snapshot(value: Value): Value[] {
    this.#meter.step(asList(value).length);
    return [...asList(value)];
  }

  async #assign({ target, operator, value }: StatementOf<"assign">, scope: Scope): Promise<undefined> {
    const combine = async (current: () => Value): Promise<Value> =>
      operator
        ? operate(operator, current(), await this.#evaluate(value, scope), this.#meter)
        : this.#evaluate(value, scope);
    if (target.kind === "name") {
      scope.assign(target.name, await combine(() => read(target.name, scope)));
      return;
    }
    const owner = await this.#evaluate(target.target, scope);
    const key = target.kind === "member" ? target.name : await this.#evaluate(target.index, scope);
    writeEntry(owner, key, await combine(() => readEntry(owner, key, this.#meter)), this.#meter);
  }

  async #evaluate(expression: Expression, scope: Scope): Promise<Value> {
    const meter = this.#meter;
    try {
      meter.step();
      if (meter.needsPause) await meter.pause();
      switch (expression.kind) {
        case "literal":
          return expression.value;
        case "name":
          return read(expression.name, scope);
        case "array":
          return await this.#values(expression.items, scope);
        case "record":
          return await this.#record(expression, scope);
        case "member":
          return readMember(await this.#evaluate(expression.target, scope), expression.name, meter);
        case "index":
          return readEntry(
            await this.#evaluate(expression.target, scope),
            await this.#evaluate(expression.index, scope),
            meter,
          );
        case "not":
          return !isTrue(await this.#evaluate(expression.operand, scope));
        case "negate":
          return calculate("-", 0, asNumber(await this.#evaluate(expression.operand, scope)), meter);
        case "binary":
          return await this.#binary(expression, scope);
        case "call":
          return await this.#call(expression, scope);
        case "method":
          return await this.#method(expression, scope);
        case "if":
          return await this.#if(expression, scope);
        case "match":
          return await this.#match(expression, scope);
        default:
          return fail(`a script cannot use a ${expression.kind} here`);
      }
    } catch (thrown) {
      throw atLine(thrown, expression.line);
    }
  }

  async #values(expressions: Expression[], scope: Scope): Promise<Value[]> {
    const values: Value[] = [];
    for (const expression of expressions) values.push(await this.#evaluate(expression, scope));
    return values;
  }

  async #record({ fields }: ExpressionOf<"record">, scope: Scope): Promise<Fields> {
    const record: Fields = new Map();
    for (const { name, value } of fields) record.set(name, await this.#evaluate(value, scope));
    return record;
  }

  async #arguments(args: Argument[], scope: Scope): Promise<GivenArgument[]> {
    const given: GivenArgument[] = [];
    for (const { name, value } of args) given.push({ name, value: await this.#evaluate(value, scope) });
    return given;
  }

  async #binary({ operator, left, right }: ExpressionOf<"binary">, scope: Scope): Promise<Value> {
    const first = await this.#evaluate(left, scope);
    if (operator === "&&") return isTrue(first) && isTrue(await this.#evaluate(right, scope));
    if (operator === "||") return isTrue(first) || isTrue(await this.#evaluate(right, scope));
    return operate(operator, first, await this.#evaluate(right, scope), this.#meter);
  }

  async #call(call: ExpressionOf<"call">, scope: Scope): Promise<Value> {
    const { name } = call;
    const [meter, host] = [this.#meter, this.#host];
    const given = await this.#arguments(call.args, scope);
    const declared = this.#functions.get(name);
    if (declared) return this.invoke(declared.body, nameArguments(name, declared.parameters, given));
    if (!isFunctionName(name)) return callTool(name, given, meter, host);
    if (name === "publish") return publish(given, meter, host);
    if (name === "call_tool") return callTool(String(given[0]?.value), given.slice(1), meter, host);
    const values = given.map(({ value }) => value);
    if (name === "error" || name === "Err" || name === "Error") throw raisedFault(call, values[0] ?? null);
    return FUNCTION_BODIES[name](values, meter, host);
  }

  async #method({ target, name, args }: ExpressionOf<"method">, scope: Scope): Promise<Value> {
    const owner = await this.#evaluate(target, scope);
    if (isMethodName(name)) {
      const values = (await this.#arguments(args, scope)).map(({ value }) => value);
      return METHOD_BODIES[name](owner, values, this.#meter);
    }
    const lambda = args[0]?.value;
    if (lambda?.kind !== "lambda") return fail(`there is no method ${name}() with these arguments`);
    return walkList(name, this.#snapshot(owner), (item) =>
      this.invoke(lambda.body, new Map([[lambda.parameter, item]]), scope),
    );
  }

  async #if({ branches, otherwise }: ExpressionOf<"if">, outer: Scope): Promise<Value> {
    for (const { pattern, condition, body } of branches) {
      const value = await this.#evaluate(condition, outer);
      const scope = pattern ? new Variables(outer) : outer;
      if (pattern ? bindPattern(pattern, value, scope, this.#meter) : isTrue(value))
        return this.#block(body, scope);
    }
    return this.#block(otherwise, outer);
  }

  async #match({ subject, arms }: ExpressionOf<"match">, outer: Scope): Promise<Value> {
    const value = await this.#evaluate(subject, outer);
    for (const { patterns, guard, body } of arms) {
      const scope = new Variables(outer);
      if (!patterns.some((pattern) => bindPattern(pattern, value, scope, this.#meter))) continue;
      if (!guard || isTrue(await this.#evaluate(guard, scope))) return this.#block(body, scope);
    }
    return fail("no arm of the match fits; add _ => ...");
  }
}

function read(name: string, scope: Scope): Value {
  const value = scope.get(name);
  return value === undefined ? fail(`${name} has no value yet`) : value;
}
