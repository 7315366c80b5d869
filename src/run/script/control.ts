import type { Handler, Pattern } from "../../dsl/syntax.ts";
import type { Variables } from "../../dsl/variables.ts";
import { ScriptFault } from "./faults.ts";
import type { Meter } from "./meter.ts";
import { areScalarsEqual, type Fields, type Value } from "./values.ts";

/** Jumps are thrown, because `if` and `match` are expressions and may hold one at any depth. */
export const BREAK = Symbol("break");
export const CONTINUE = Symbol("continue");

export class Return {
  /** A fault is `return error(...)`, which fails the caller and passes over this function's own `catch`. */
  readonly result: Value | ScriptFault;

  constructor(result: Value | ScriptFault) {
    this.result = result;
  }
}

const ERROR_TYPES = { script_error: "ScriptError", tool_failed: "ToolError", policy_denied: "PolicyError" };

/** A limit is never caught, and neither is anything that the host throws. */
export function findHandler(
  thrown: unknown,
  handlers: Handler[],
): { handler: Handler; error: Fields } | undefined {
  if (!(thrown instanceof ScriptFault) || thrown.reason === "script_limit") return undefined;
  const type = ERROR_TYPES[thrown.reason];
  const handler = handlers.find(({ errorType = "Error" }) => errorType === "Error" || errorType === type);
  if (!handler) return undefined;
  const { problem } = thrown;
  const raised = thrown.raised?.value;
  const message = raised instanceof Map ? raised.get("message") : raised;
  const error = new Map<string, Value>([
    ["type", type],
    ["code", problem?.code ?? thrown.reason],
    ["message", problem?.detail ?? (typeof message === "string" ? message : thrown.sentence)],
    ["details", raised ?? null],
    ["retryable", problem?.retryable ?? false],
    ["effects", problem?.effects ?? "none"],
    ["line", thrown.line ?? null],
  ]);
  return { handler, error };
}

export function bindPattern(
  pattern: Pattern,
  value: Value,
  variables: Variables<Value>,
  meter: Meter,
): boolean {
  meter.step();
  if (pattern.kind === "literal") return areScalarsEqual(pattern.value, value, meter);
  if (pattern.kind === "binding") {
    variables.declare(pattern.name, value);
    return true;
  }
  const inner = pattern.name === "Some" ? pattern.inner : undefined;
  return inner !== undefined && value !== null && bindPattern(inner, value, variables, meter);
}
