import { parseExpression, parseLambda, parseLiteral } from "./parse-expression.ts";
import { skipType } from "./parse-type.ts";
import type { ArithmeticOperator, Arm, Branch, Expression, Handler, Pattern, Statement } from "./syntax.ts";
import type { TokenReader } from "./token-reader.ts";

const ASSIGNMENT = /^([+\-*/%])?=$/;

export function parseBlock(reader: TokenReader, what = "the block"): Statement[] {
  return reader.list("{", what, "optional", () => parseStatement(reader));
}

export function parseStatement(reader: TokenReader): Statement {
  const place = reader.place();
  if (reader.at("if") || reader.at("match")) {
    const value = reader.at("if") ? parseIf(reader) : parseMatch(reader);
    return { kind: "expression", value, isResult: !reader.at(";"), ...place };
  }
  if (reader.take("for")) {
    const name = reader.word('a name after "for"');
    reader.expect("in", "after the loop's name");
    const items = parseExpression(reader, "before-block");
    return { kind: "for", name, items, body: parseBlock(reader, "the loop"), ...place };
  }
  if (reader.take("while")) {
    const condition = parseExpression(reader, "before-block");
    return { kind: "while", condition, body: parseBlock(reader, "the loop"), ...place };
  }
  if (reader.take("try")) {
    const body = parseBlock(reader, 'the "try" block');
    const handlers: Handler[] = [];
    while (reader.at("catch")) handlers.push(parseHandler(reader));
    return { kind: "try", body, handlers, ...place };
  }
  const statement = parseSimpleStatement(reader);
  if (!atStatementEnd(reader) && !reader.peek().startsLine)
    reader.fail('";" or a new line after the statement');
  return statement;
}

function atStatementEnd(reader: TokenReader): boolean {
  return reader.at(";") || reader.at("}") || reader.peek().kind === "end";
}

function parseSimpleStatement(reader: TokenReader): Statement {
  const place = reader.place();
  if (reader.take("break")) return { kind: "break", ...place };
  if (reader.take("continue")) return { kind: "continue", ...place };
  if (reader.take("return")) {
    const value = atStatementEnd(reader) || reader.at(",") ? undefined : parseExpression(reader);
    return { kind: "return", value, ...place };
  }
  if (reader.take("throw")) {
    const value: Expression = {
      kind: "call",
      name: "error",
      args: [{ value: parseExpression(reader) }],
      ...place,
    };
    return { kind: "expression", value, isResult: false, ...place };
  }
  if (reader.take("let")) {
    reader.take("mut");
    const name = reader.word('a name after "let"');
    if (reader.take(":")) skipType(reader);
    reader.expect("=", "after the variable's name");
    return { kind: "let", name, value: parseLambda(reader) ?? parseExpression(reader), ...place };
  }
  const target = parseExpression(reader);
  const assignment = ASSIGNMENT.exec(reader.spelling());
  if (!assignment) return { kind: "expression", value: target, isResult: !reader.at(";"), ...place };
  if (target.kind !== "name" && target.kind !== "member" && target.kind !== "index")
    return reader.fail(
      "the end of the statement",
      " Only a variable, a field or a list item can be assigned.",
    );
  reader.next();
  const operator = assignment[1] as ArithmeticOperator | undefined;
  return { kind: "assign", target, operator, value: parseExpression(reader), ...place };
}

/** `catch`, `catch (e)`, `catch (Type)` or `catch (Type e)`; the parentheses are optional. */
function parseHandler(reader: TokenReader): Handler {
  const place = reader.place();
  reader.next();
  const wrapped = reader.take("(");
  const first = wrapped || !reader.at("{") ? reader.path("a name for the error") : undefined;
  const second = reader.peek().kind === "word" ? reader.next().text : undefined;
  if (wrapped) reader.expect(")", "after the error's name");
  const body = parseBlock(reader, 'the "catch" block');
  const typed = second !== undefined || /^[A-Z]/.test(first ?? "");
  return typed ? { errorType: first, name: second, body, ...place } : { name: first, body, ...place };
}

export function parseIf(reader: TokenReader): Expression {
  const place = reader.place();
  const branches: Branch[] = [];
  while (reader.take("if")) {
    const pattern = reader.take("let") ? parsePattern(reader) : undefined;
    if (pattern) reader.expect("=", "after the pattern");
    const condition = reader.nested(() => parseExpression(reader, "before-block"));
    branches.push({ pattern, condition, body: parseBlock(reader, 'the "if" block') });
    if (!reader.take("else")) return { kind: "if", branches, otherwise: [], ...place };
  }
  return { kind: "if", branches, otherwise: parseBlock(reader, 'the "else" block'), ...place };
}

export function parseMatch(reader: TokenReader): Expression {
  const place = reader.place();
  reader.next();
  const subject = reader.nested(() => parseExpression(reader, "before-block"));
  const arms = reader.list("{", "the match", "optional", (): Arm => {
    const patterns = [parsePattern(reader)];
    while (reader.take("|")) patterns.push(parsePattern(reader));
    const guard = reader.take("if") ? parseExpression(reader) : undefined;
    reader.expect("=>", "after the pattern");
    return { patterns, guard, body: parseBranchBody(reader) };
  });
  return { kind: "match", subject, arms, ...place };
}

/** What follows `=>`: a block, or one statement, which may be a record. */
export function parseBranchBody(reader: TokenReader): Statement[] {
  if (reader.at("{") && !reader.at(":", 2)) return parseBlock(reader);
  const statement = parseSimpleStatement(reader);
  return [statement.kind === "expression" ? { ...statement, isResult: true } : statement];
}

function parsePattern(reader: TokenReader): Pattern {
  const place = reader.place();
  const { kind, unit } = reader.peek();
  const literal = kind === "secret" || unit !== undefined ? undefined : parseLiteral(reader);
  if (literal?.kind === "literal") return literal;
  const name = reader.path("a pattern (a literal, a name, Some(name) or _)");
  if (!reader.take("(")) return { kind: /^[A-Z]|::/.test(name) ? "variant" : "binding", name, ...place };
  const inner = reader.nested(() => parsePattern(reader));
  reader.expect(")", "after the pattern");
  return { kind: "variant", name, inner, ...place };
}
