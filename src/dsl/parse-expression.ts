import { numberFromDigits } from "../protocol/json.ts";
import { parseBranchBody, parseIf, parseMatch } from "./parse-statement.ts";
import type { Argument, BinaryOperator, Expression, Field, Scalar } from "./syntax.ts";
import type { TokenReader } from "./token-reader.ts";

/** Before a block, as in `if x == Ready { ... }`, a brace after a name opens the block and not a record. */
type Position = "free" | "before-block";

const LEVELS: readonly (readonly BinaryOperator[])[] = [
  ["||"],
  ["&&"],
  ["==", "!=", "in"],
  ["<", ">", "<=", ">="],
  ["+", "-"],
  ["*", "/", "%"],
];
const OPERATORS = new Map<string, { operator: BinaryOperator; level: number }>([
  ...LEVELS.flatMap((operators, level) =>
    operators.map((operator) => [operator, { operator, level }] as const),
  ),
  ["or", { operator: "||", level: 0 }],
  ["and", { operator: "&&", level: 1 }],
]);
const CONSTANTS = new Map<string, Scalar>([
  ["true", true],
  ["false", false],
  ["null", null],
  ["None", null],
]);
const STATEMENT_WORDS = new Set([
  "let",
  "return",
  "else",
  "for",
  "while",
  "try",
  "catch",
  "break",
  "continue",
  "in",
]);

export function parseExpression(reader: TokenReader, position: Position = "free"): Expression {
  const from = parseBinary(reader, position, 0);
  if (!reader.take("..")) return from;
  const args = [{ value: from }, { value: parseBinary(reader, position, 0) }];
  return { kind: "call", name: "range", args, line: from.line, column: from.column };
}

function parseBinary(reader: TokenReader, position: Position, lowest: number): Expression {
  return reader.chain(
    () => parseUnary(reader, position),
    (left) => {
      const negated = reader.at("not") && reader.at("in", 1);
      const found = OPERATORS.get(negated ? "in" : reader.spelling());
      if (!found || found.level < lowest) return undefined;
      const place = reader.place();
      if (negated) reader.next();
      reader.next();
      const right = reader.nested(() => parseBinary(reader, position, found.level + 1));
      const test: Expression = { kind: "binary", operator: found.operator, left, right, ...place };
      return negated ? { kind: "not", operand: test, ...place } : test;
    },
  );
}

function parseUnary(reader: TokenReader, position: Position): Expression {
  const place = reader.place();
  if (reader.at("-") && reader.peek(1).kind === "number") return parseLiteral(reader) as Expression;
  const kind = reader.take("!") || reader.take("not") ? "not" : reader.take("-") ? "negate" : undefined;
  if (kind) return { kind, operand: reader.nested(() => parseUnary(reader, position)), ...place };
  return reader.chain(
    () => parseLiteral(reader) ?? parsePrimary(reader, position),
    (target) => parsePostfix(reader, target),
  );
}

function parsePostfix(reader: TokenReader, target: Expression): Expression | undefined {
  const place = reader.place();
  if (reader.take(".")) {
    const name = reader.word('a name after "."');
    if (!continuesWith(reader, "(")) return { kind: "member", target, name, ...place };
    return { kind: "method", target, name, args: parseArguments(reader), ...place };
  }
  if (!continuesWith(reader, "[")) return undefined;
  reader.next();
  const index = reader.nested(() => parseExpression(reader));
  reader.expect("]", "after the index");
  return { kind: "index", target, index, ...place };
}

/** Semicolons are optional, so a bracket at the start of a line begins something new. */
function continuesWith(reader: TokenReader, bracket: string): boolean {
  return reader.at(bracket) && !reader.peek().startsLine;
}

export function parseLiteral(reader: TokenReader): Expression | undefined {
  const place = reader.place();
  const sign = reader.at("-") && reader.peek(1).kind === "number" ? reader.next().text : "";
  const { kind, text, unit } = reader.peek();
  const constant = CONSTANTS.get(reader.spelling());
  if (constant === undefined && kind !== "string" && kind !== "number" && kind !== "secret") return undefined;
  reader.next();
  if (constant !== undefined) return { kind: "literal", value: constant, ...place };
  if (kind === "secret") return { kind, reference: text, ...place };
  if (unit !== undefined) return { kind: "quantity", amount: sign + text, unit, ...place };
  return { kind: "literal", value: kind === "string" ? text : numberFromDigits(sign + text), ...place };
}

function parsePrimary(reader: TokenReader, position: Position): Expression {
  const place = reader.place();
  if (reader.at("if")) return parseIf(reader);
  if (reader.at("match")) return parseMatch(reader);
  if (reader.at("{")) return parseRecord(reader);
  if (reader.at("["))
    return {
      kind: "array",
      items: reader.list("[", "the list", "required", () => parseItem(reader)),
      ...place,
    };
  if (reader.take("(")) {
    const inner = reader.nested(() => parseExpression(reader));
    reader.expect(")", `to close the "(" from line ${place.line}`);
    return inner;
  }
  if (STATEMENT_WORDS.has(reader.spelling())) reader.fail("a value");
  const name = reader.path("a value");
  if (continuesWith(reader, "(")) return { kind: "call", name, args: parseArguments(reader), ...place };
  const isType = position === "free" && /^[A-Z]/.test(name) && reader.at("{");
  return isType ? parseRecord(reader) : { kind: "name", name, ...place };
}

/** `require: [audited = true]` puts a named entry in a list. */
function parseItem(reader: TokenReader): Expression {
  const place = reader.place();
  return reader.atKey()
    ? { kind: "record", fields: [parseField(reader)], ...place }
    : parseExpression(reader);
}

function parseRecord(reader: TokenReader): Expression {
  const place = reader.place();
  const seen = new Set<string>();
  const fields = reader.list("{", "the record", "optional", () => {
    const { text } = reader.peek();
    if (seen.has(text)) reader.fail("a field that this record does not have yet");
    seen.add(text);
    return parseField(reader);
  });
  return { kind: "record", fields, ...place };
}

function parseField(reader: TokenReader): Field {
  const place = reader.place();
  const quoted = reader.peek().kind === "string";
  const name = quoted ? reader.next().text : reader.word('a field name or "}"');
  if (!quoted && (reader.at(",") || reader.at("}"))) return { name, value: { kind: "name", name, ...place } };
  if (!reader.take("=")) reader.expect(":", "after the field name");
  return { name, value: parseExpression(reader) };
}

function parseArguments(reader: TokenReader): Argument[] {
  return reader.list("(", "the arguments", "required", () => {
    if (!reader.atKey()) return { value: parseLambda(reader) ?? parseExpression(reader) };
    const name = reader.next().text;
    reader.next();
    return { name, value: parseLambda(reader) ?? parseExpression(reader) };
  });
}

/** `x => e`, `(x) => e` or `|x| e`. */
export function parseLambda(reader: TokenReader): Expression | undefined {
  const place = reader.place();
  const wrapped = reader.at("(") && reader.at(")", 2) && reader.at("=>", 3);
  const barred = reader.at("|");
  if (!wrapped && !barred && !(reader.peek().kind === "word" && reader.at("=>", 1))) return undefined;
  if (wrapped || barred) reader.next();
  const parameter = reader.word("a parameter name");
  if (wrapped) reader.next();
  reader.expect(barred ? "|" : "=>", "after the parameter");
  return { kind: "lambda", parameter, body: reader.nested(() => parseBranchBody(reader)), ...place };
}
