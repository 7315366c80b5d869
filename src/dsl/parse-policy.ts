import { parseExpression } from "./parse-expression.ts";
import { atNestedBlock, parseSetting } from "./parse-settings.ts";
import type { Expression, PolicyBlock, PolicyRule } from "./syntax.ts";
import type { TokenReader } from "./token-reader.ts";

const EFFECTS = ["allow", "deny", "require", "audit"] as const;
/** Words with which a rule may go on from a new line. */
const QUALIFIERS = new Set([
  "if",
  "for",
  "with",
  "from",
  "always",
  "unless",
  "when",
  "except",
  "only",
  "where",
]);

export function parsePolicy(reader: TokenReader): PolicyBlock {
  const place = reader.place();
  reader.next();
  const name = reader.peek().kind === "string" ? reader.next().text : reader.word("the policy's name");
  const block: PolicyBlock = { name, rules: [], others: [], ...place };
  reader.list("{", `the policy ${name}`, "optional", () => {
    const effect = EFFECTS.find((word) => reader.at(word));
    if (effect) block.rules.push(parseRule(reader, effect));
    else if (atEntry(reader)) block.others.push(parseSetting(reader));
    else reader.fail('a rule ("allow:", "deny:", "require:" or "audit:") or "}"');
  });
  return block;
}

function atEntry(reader: TokenReader, offset = 0): boolean {
  return reader.atKey(offset) || (reader.peek(offset).kind === "word" && atNestedBlock(reader, offset + 1));
}

function parseRule(reader: TokenReader, effect: PolicyRule["effect"]): PolicyRule {
  const place = reader.place();
  reader.next();
  if (!reader.take("=")) reader.expect(":", `after "${effect}"`);
  const rule: PolicyRule = { effect, subject: parseSubject(reader, effect), ...place };
  const tail: string[] = [];
  while (ruleGoesOn(reader)) {
    if (!rule.condition && reader.take("if")) rule.condition = parseExpression(reader, "before-block");
    else tail.push(readTailPart(reader));
  }
  if (tail.length > 0) rule.tail = tail.join(" ");
  return rule;
}

/** `allow: a, b` means `allow: [a, b]`. */
function parseSubject(reader: TokenReader, effect: string): Expression {
  if (reader.atKey() && reader.peek().startsLine) reader.fail(`what to ${effect}`);
  const place = reader.place();
  const first = parseExpression(reader, "before-block");
  const items = [first];
  while (reader.at(",") && !reader.at("}", 1) && !atEntry(reader, 1)) {
    reader.next();
    items.push(parseExpression(reader, "before-block"));
  }
  return items.length === 1 ? first : { kind: "array", items, ...place };
}

function ruleGoesOn(reader: TokenReader): boolean {
  const { kind, startsLine } = reader.peek();
  if (kind === "end" || reader.at("}") || reader.at(";") || reader.atKey()) return false;
  if (reader.at(",")) return !reader.at("}", 1) && !atEntry(reader, 1);
  return !startsLine || QUALIFIERS.has(reader.spelling());
}

function readTailPart(reader: TokenReader): string {
  // `if a = b` is a slip for `==`, which a tail would hide.
  if (reader.at("=")) reader.fail("the end of the rule", ' To compare, write "==".');
  if (!reader.at("{") && !reader.at("[")) return reader.next().text;
  parseExpression(reader, "before-block");
  return "...";
}
