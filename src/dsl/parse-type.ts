import type { TokenReader } from "./token-reader.ts";

const MAX_PARAMETERS = 64;

/** Types must be well formed, but nothing is checked against them, so none is kept. */
export function skipType(reader: TokenReader): void {
  do {
    if (reader.at("{")) skipTypeFields(reader);
    else if (reader.at("[")) reader.list("[", "the list type", "required", () => skipType(reader));
    else if (reader.at("(")) reader.list("(", "the tuple type", "required", () => skipType(reader));
    else if (reader.peek().kind === "string") reader.next();
    else {
      reader.path("a type");
      if (reader.at("<")) reader.list("<", "the type's arguments", "required", () => skipType(reader));
    }
    while (reader.at("[") && reader.at("]", 1)) reader.list("[", "the list type", "required", () => {});
    reader.take("?");
  } while (reader.take("|"));
}

function skipTypeFields(reader: TokenReader): void {
  reader.list("{", "the type", "optional", () => {
    reader.word('a field name or "}"');
    reader.take("?");
    reader.expect(":", "after the field name");
    skipType(reader);
  });
}

/** `type A = B`, `type A { ... }`, `struct A { ... }` or `enum A { ... }`. */
export function skipTypeDeclaration(reader: TokenReader): void {
  const keyword = reader.next().text;
  reader.word(`a name after "${keyword}"`);
  if (reader.at("<")) reader.list("<", "the type's parameters", "required", () => skipType(reader));
  if (keyword === "enum") {
    reader.list("{", "the enum", "optional", () => skipType(reader));
    return;
  }
  if (!reader.at("{")) reader.expect("=", 'or "{" after the name of the type');
  skipType(reader);
}

/** `(a: Type, b: Type) -> Type`, of which only the names matter. */
export function parseSignature(reader: TokenReader): string[] {
  const names = new Set<string>();
  if (reader.at("(")) {
    reader.list("(", "the parameters", "optional", () => {
      if (names.size === MAX_PARAMETERS) reader.fail(`at most ${MAX_PARAMETERS} parameters`);
      if (names.has(reader.spelling())) reader.fail("a parameter name that is not taken");
      names.add(reader.word('a parameter name or ")"'));
      if (reader.take(":")) skipType(reader);
      else if (!reader.at(",") && !reader.at(")")) reader.fail('":" and a type after the parameter name');
    });
  }
  if (reader.take("->")) skipType(reader);
  return [...names];
}
