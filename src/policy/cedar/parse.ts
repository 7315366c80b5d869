import type { Diagnostic, SourceText } from "../../protocol/diagnostic.ts";
import { memberOf } from "../../protocol/json.ts";
import { parseJson } from "../../protocol/parse-json.ts";
import {
  allOf,
  conditionOf,
  depthOf,
  type Expression,
  type Mentions,
  mentionsOf,
  scopeOf,
} from "./expression.ts";
import { withCedar } from "./wasm.ts";

/** One policy's text and its place. */
interface Statement {
  file: string;
  line: number;
  text: string;
  /** Set for a string of the JSON form, all of which is on one line of the file. */
  embedded: boolean;
}

export interface Policy extends Statement {
  /** Its `@id`, else `file:line`. */
  name: string;
  effect: "permit" | "forbid";
  scope: Expression;
  condition: Expression;
  /** `scope` and `condition` together. */
  test: Expression;
  mentions: Mentions;
}

/** Cedar's evaluator overflows the stack somewhere between 100 and 200 levels. */
const MAX_DEPTH = 80;
const CEDAR_TOKEN = /\/\/[^\r\n]*|"(?:[^"\\]|\\.)*"?|\n|[^\s]/gs;
const JSON_TOKEN = /("(?:[^"\\]|\\.)*")(?=\s*(:)?)|[\n[\]{}]/g;

export function parsePolicyFile(source: SourceText, diagnostics: Diagnostic[]): Policy[] {
  const statements = source.text.trimStart().startsWith("[")
    ? statementsOfJson(source, diagnostics)
    : statementsOfText(source);
  return statements.flatMap((statement) => parseStatement(statement, diagnostics) ?? []);
}

/** The line of a position that Cedar reports, which counts the policy's UTF-8 bytes. */
export function lineAtByte(statement: Statement, offset = 0): number {
  if (statement.embedded) return statement.line;
  return statement.line + Buffer.from(statement.text).toString("utf8", 0, offset).split("\n").length - 1;
}

/** Cedar's own splitter forgets where each policy was, and stops at the first that is broken. */
function statementsOfText({ file, text }: SourceText): Statement[] {
  const statements: Statement[] = [];
  let line = 1;
  let start: { index: number; line: number } | undefined;
  const close = (end: number): void => {
    if (start)
      statements.push({ file, line: start.line, text: text.slice(start.index, end), embedded: false });
    start = undefined;
  };
  for (const { 0: token, index } of text.matchAll(CEDAR_TOKEN)) {
    if (token !== "\n" && !token.startsWith("//")) start ??= { index, line };
    if (token === ";") close(index + 1);
    line += token.split("\n").length - 1;
  }
  close(text.trimEnd().length);
  return statements;
}

function statementsOfJson({ file, text }: SourceText, diagnostics: Diagnostic[]): Statement[] {
  const refuse = (line: number, message: string): Statement[] => {
    diagnostics.push({ file, line, severity: "error", code: "syntax_error", message });
    return [];
  };
  const parsed = parseJson(text);
  if (!parsed.ok) return refuse(parsed.line, `This policy list is not valid JSON: ${parsed.message}.`);
  const lines = entryLines(text);
  return [parsed.value].flat().flatMap((entry, position) => {
    const line = lines[position] ?? 1;
    const source = memberOf(entry, "source");
    const active = memberOf(entry, "active");
    if (typeof source !== "string" || !source.isWellFormed() || typeof active !== "boolean") {
      const example = '{"name": "reads", "active": true, "source": "permit(...);"}';
      return refuse(
        line,
        `Entry ${position + 1} needs "source" as text and "active" as a boolean: ${example}.`,
      );
    }
    if (!active) return [];
    return statementsOfText({ file, text: source }).map((statement) => ({
      ...statement,
      line,
      embedded: true,
    }));
  });
}

/** For each entry of a valid JSON list, the line of its `source`, or else of its opening brace. */
function entryLines(text: string): number[] {
  const lines: number[] = [];
  let line = 1;
  let depth = 0;
  for (const [token, , colon] of text.matchAll(JSON_TOKEN)) {
    if (token === "\n") line++;
    else if (token === "]" || token === "}") depth--;
    else if ((token === "[" || token === "{") && ++depth === 2) lines.push(line);
    else if (token === '"source"' && colon && depth === 2) lines[lines.length - 1] = line;
  }
  return lines;
}

function parseStatement(statement: Statement, diagnostics: Diagnostic[]): Policy | undefined {
  const refuse = (code: string, message: string, offset?: number): undefined => {
    const line = lineAtByte(statement, offset);
    diagnostics.push({ file: statement.file, line, severity: "error", code, message });
  };
  const tooDeep = `This policy nests or chains over ${MAX_DEPTH} operations. Split it, or write a long "||" chain as [...].contains(value).`;
  const answer = withCedar(({ cedar }) => cedar.policyToJson(statement.text));
  if (!answer) return refuse("policy_too_deep", tooDeep);
  if (answer.type === "failure") {
    const [error] = answer.errors;
    const [place] = error?.sourceLocations ?? [];
    const cause = [error?.message, place?.label, error?.help].filter(Boolean).join("; ");
    return refuse("syntax_error", `This is not a valid Cedar policy: ${cause}.`, place?.start);
  }
  const scope = scopeOf(answer.json);
  const condition = conditionOf(answer.json);
  if (depthOf(condition) > MAX_DEPTH) return refuse("policy_too_deep", tooDeep);
  const test = allOf([scope, condition]);
  const name = answer.json.annotations?.id || `${statement.file}:${statement.line}`;
  return {
    ...statement,
    name,
    effect: answer.json.effect,
    scope,
    condition,
    test,
    mentions: mentionsOf(test),
  };
}
