import type { Expression, ExpressionOf } from "../../dsl/syntax.ts";
import type { CompactProblem } from "../../problems/problem.ts";
import type { ScriptFailureReason } from "./host.ts";
import type { Value } from "./values.ts";

/**
 * A failure of the script. It is no `Error`: a script may throw and catch thousands, and none needs a stack.
 * `sentence` is ours and fit for a reply. `raised` and `problem` are for the script's own `catch` alone.
 */
export class ScriptFault {
  readonly reason: ScriptFailureReason;
  readonly sentence: string;
  /** Set by the innermost expression or statement that it passes through. */
  line?: number;
  raised?: { value: Value; by: Expression };
  problem?: CompactProblem;

  constructor(sentence: string, reason: ScriptFailureReason = "script_error") {
    this.sentence = sentence;
    this.reason = reason;
  }
}

export function fail(sentence: string): never {
  throw new ScriptFault(sentence);
}

/** The author's message reaches the reply only where it is a literal, which can hold nothing from outside. */
export function raisedFault(call: ExpressionOf<"call">, value: Value): ScriptFault {
  const message = call.args[0]?.value;
  const quoted =
    message?.kind === "literal" ? `: ${JSON.stringify(String(message.value).slice(0, 200))}` : "";
  const fault = new ScriptFault(`the script raised an error${quoted}`);
  fault.raised = { value, by: call };
  return fault;
}

export function atLine(thrown: unknown, line: number): unknown {
  if (thrown instanceof ScriptFault) thrown.line ??= line;
  return thrown;
}
