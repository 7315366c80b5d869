import { type Json, type JsonObject, numberFromDigits } from "./json.ts";

export const MAX_JSON_DEPTH = 64;
const MAX_NUMBER_LENGTH = 1000;

/** `message` says what was expected and where, and quotes none of the text. `endsEarly`: the text stops short. */
type JsonFault = { ok: false; fault: "syntax" | "depth"; message: string; line: number; endsEarly: boolean };
type ParsedJson = { ok: true; value: Json } | JsonFault;

/**
 * Parses JSON from outside. `JSON.parse` will not do here: it rounds long numbers, has no nesting limit,
 * and silently keeps the last of two members of one name, where a proxy may have checked the first.
 */
export function parseJson(text: string, maxDepth: number = MAX_JSON_DEPTH): ParsedJson {
  const reader = new Reader(text, maxDepth);
  try {
    return { ok: true, value: reader.document() };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const before = text.slice(0, reader.at);
    const line = before.split("\n").length;
    const column = reader.at - before.lastIndexOf("\n");
    const endsEarly = reader.at >= text.length;
    const place = endsEarly ? "the end of the text" : `line ${line}, column ${column}`;
    return { ok: false, fault: error.fault, message: `${error.message} at ${place}`, line, endsEarly };
  }
}

/** Reads back what `stringifyJson` wrote. A fault here is damage to the store, not bad input. */
export function parseStoredJson<Shape>(text: string): Shape {
  const parsed = parseJson(text, MAX_JSON_DEPTH * 4);
  if (!parsed.ok) throw new Error(`Stored JSON is damaged: ${parsed.message}.`);
  return parsed.value as Shape;
}

class Refusal extends Error {
  readonly fault: JsonFault["fault"];

  constructor(message: string, fault: JsonFault["fault"] = "syntax") {
    super(message);
    this.fault = fault;
  }
}

const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
// biome-ignore lint/suspicious/noControlCharactersInRegex: JSON forbids exactly these in strings
const PLAIN_TEXT = /[^"\\\u0000-\u001f]*/y;
const ESCAPE = /\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})/y;
const WORDS = [
  ["true", true],
  ["false", false],
  ["null", null],
] as const;

class Reader {
  at = 0;
  readonly #text: string;
  readonly #maxDepth: number;

  constructor(text: string, maxDepth: number) {
    this.#text = text;
    this.#maxDepth = maxDepth;
  }

  document(): Json {
    const value = this.#value(1);
    if (this.#peek() !== undefined) throw new Refusal("expected nothing after the value");
    return value;
  }

  #value(depth: number): Json {
    const first = this.#peek();
    if (first === '"') return this.#string();
    if (first === "{" || first === "[") {
      if (depth > this.#maxDepth)
        throw new Refusal(`nesting goes deeper than ${this.#maxDepth} levels`, "depth");
      this.at++;
      return first === "{" ? this.#object(depth) : this.#array(depth);
    }
    const start = this.at;
    if (this.#skip(NUMBER)) {
      if (this.at - start > MAX_NUMBER_LENGTH)
        throw new Refusal(`a number has over ${MAX_NUMBER_LENGTH} digits`);
      return numberFromDigits(this.#text.slice(start, this.at));
    }
    const word = WORDS.find(([spelling]) => this.#text.startsWith(spelling, start));
    if (!word) throw new Refusal("expected a value");
    this.at += word[0].length;
    return word[1];
  }

  #object(depth: number): JsonObject {
    const object: JsonObject = {};
    if (this.#take("}")) return object;
    do {
      if (this.#peek() !== '"') throw new Refusal("expected a member name in double quotes");
      const name = this.#string();
      if (Object.hasOwn(object, name)) throw new Refusal("a member name is repeated");
      if (!this.#take(":")) throw new Refusal("expected ':'");
      const value = this.#value(depth + 1);
      if (name !== "__proto__") object[name] = value;
      else
        Object.defineProperty(object, name, { value, enumerable: true, writable: true, configurable: true });
    } while (this.#take(","));
    if (!this.#take("}")) throw new Refusal("expected ',' or '}'");
    return object;
  }

  #array(depth: number): Json[] {
    const items: Json[] = [];
    if (this.#take("]")) return items;
    do items.push(this.#value(depth + 1));
    while (this.#take(","));
    if (!this.#take("]")) throw new Refusal("expected ',' or ']'");
    return items;
  }

  #string(): string {
    const start = this.at++;
    let escaped = false;
    for (this.#skip(PLAIN_TEXT); this.#text[this.at] !== '"'; this.#skip(PLAIN_TEXT)) {
      if (!this.#skip(ESCAPE)) throw new Refusal("expected a closing quote or a valid escape");
      escaped = true;
    }
    this.at++;
    return escaped ? JSON.parse(this.#text.slice(start, this.at)) : this.#text.slice(start + 1, this.at - 1);
  }

  #peek(): string | undefined {
    let next = this.#text[this.at];
    while (next === " " || next === "\n" || next === "\t" || next === "\r") next = this.#text[++this.at];
    return next;
  }

  #take(mark: string): boolean {
    if (this.#peek() !== mark) return false;
    this.at++;
    return true;
  }

  #skip(pattern: RegExp): boolean {
    pattern.lastIndex = this.at;
    if (!pattern.test(this.#text)) return false;
    this.at = pattern.lastIndex;
    return true;
  }
}
