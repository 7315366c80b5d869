import { SyntaxFault } from "./lexer.ts";
import { parseExpression } from "./parse-expression.ts";
import type { Setting } from "./syntax.ts";
import type { TokenReader } from "./token-reader.ts";

export function parseSettings(reader: TokenReader, what: string): Setting[] {
  return reader.list("{", what, "optional", () => parseSetting(reader));
}

export function parseSetting(reader: TokenReader): Setting {
  const place = reader.place();
  const key = reader.peek().kind === "string" ? reader.next().text : reader.word('a setting\'s name or "}"');
  const separated = reader.take(":") || reader.take("=");
  if (!separated && atNestedBlock(reader)) {
    // A label, as in `key label { ... }`, means nothing here.
    if (!reader.at("{")) reader.next();
    return { key, entries: parseSettings(reader, `the ${key} block`), ...place };
  }
  // With its value left out, a key would otherwise take the next line's key for one.
  if (
    reader.atKey() ||
    reader.at("}") ||
    (!separated && reader.peek().startsLine && reader.peek().kind === "word")
  )
    throw new SyntaxFault(place, `Expected a value for "${key}". Give it one, or remove it.`);
  return { key, value: parseExpression(reader, "before-block"), ...place };
}

/** Whether `{` or `label {` is ahead. */
export function atNestedBlock(reader: TokenReader, offset = 0): boolean {
  const { kind } = reader.peek(offset);
  return reader.at("{", offset) || ((kind === "word" || kind === "string") && reader.at("{", offset + 1));
}
