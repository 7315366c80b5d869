import type { Diagnostic } from "../../protocol/diagnostic.ts";
import { didYouMean } from "../../protocol/suggest.ts";
import { lineOfWord } from "./check-names.ts";
import { type Expression, operandsOf, operatorOf, pathOf } from "./expression.ts";
import type { Policy } from "./parse.ts";

/** The manual's rule names these, and may be added before anything gives them. */
const USUAL_LABELS = ["untrusted", "private"];
const SET_TESTS = new Set(["contains", "containsAll", "containsAny", "==", "!="]);

/**
 * Finds labels that a policy tests and nothing gives, since such a test can switch a forbid off. Only a likely
 * misspelling is an error: threads and sessions keep a label after the project has stopped giving it.
 */
export function checkLabels(policy: Policy, given: ReadonlySet<string>): Diagnostic[] {
  const absent = [...new Set(labelsTestedBy(policy.condition))].filter((label) => !given.has(label));
  return absent.flatMap((label) => {
    const isUsual = USUAL_LABELS.includes(label);
    const suggestion = didYouMean(label, isUsual ? given : [...given, ...USUAL_LABELS]);
    if (isUsual && !suggestion) return [];
    return {
      file: policy.file,
      line: lineOfWord(policy, label),
      severity: suggestion && !isUsual ? "error" : "warning",
      code: "policy_unknown_label",
      message: `Nothing in this project gives the label ${JSON.stringify(label)}.${suggestion} Spell it as in a tool's returns, or in a hook's or caller's labels.`,
    };
  });
}

function labelsTestedBy(expression: Expression): string[] {
  const operands = operandsOf(expression);
  const testsLabels =
    SET_TESTS.has(operatorOf(expression)) &&
    operands.some((operand) => pathOf(operand)?.join(".") === "context.labels");
  return operands.flatMap(testsLabels ? stringsIn : labelsTestedBy);
}

function stringsIn(expression: Expression): string[] {
  if (operatorOf(expression) === "Set") return operandsOf(expression).flatMap(stringsIn);
  return [expression.Value].flat().filter((value) => typeof value === "string");
}
