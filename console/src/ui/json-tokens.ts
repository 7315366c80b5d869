import { isJsonObject, type Json } from "../../../src/protocol/json.ts";

export interface Token {
  kind: "name" | "string" | "literal" | "mark";
  text: string;
}

/** The first `limit` characters of a value, pretty-printed. What lies beyond them is never visited. */
export function leadingTokens(value: Json, limit: number): { tokens: Token[]; isCut: boolean } {
  const tokens: Token[] = [];
  let room = limit;
  for (const { kind, text } of tokensOf(value, "\n")) {
    tokens.push({ kind, text: leadingText(text, room) });
    if (text.length > room) return { tokens, isCut: true };
    room -= text.length;
  }
  return { tokens, isCut: false };
}

/** Never ends on half of a surrogate pair, which would show as a hidden character. */
export function leadingText(text: string, limit: number): string {
  return text.slice(0, (text.codePointAt(limit - 1) ?? 0) > 0xffff ? limit - 1 : limit);
}

/** As in JSON, but with rarer control characters left in place, to be marked like any other hidden one. */
export function quote(text: string): string {
  return `"${text.replace(/["\\\n\r\t]/g, (character) => JSON.stringify(character).slice(1, -1))}"`;
}

function* tokensOf(value: Json, margin: string): Generator<Token> {
  if (typeof value === "string") return yield { kind: "string", text: quote(value) };
  const isArray = Array.isArray(value);
  if (!isArray && !isJsonObject(value)) return yield { kind: "literal", text: String(value) };
  const inner = `${margin}  `;
  let isEmpty = true;
  yield { kind: "mark", text: isArray ? "[" : "{" };
  for (const [name, member] of isArray ? value.entries() : Object.entries(value)) {
    yield { kind: "mark", text: isEmpty ? inner : `,${inner}` };
    isEmpty = false;
    if (typeof name === "string") {
      yield { kind: "name", text: quote(name) };
      yield { kind: "mark", text: ": " };
    }
    yield* tokensOf(member, inner);
  }
  yield { kind: "mark", text: (isEmpty ? "" : margin) + (isArray ? "]" : "}") };
}
