import { type Json, type JsonObject, numberFromDigits } from "./json.ts";

export const MAX_JSON_DEPTH = 64;
const MAX_NUMBER_LENGTH = 1000;
const VALUES_PER_STEP = 10_000;
const SHORT_LIST = 16;

/** `message` says what was expected and where, and quotes none of the text. `endsEarly`: the text stops short. */
type JsonFault = {
  ok: false;
  fault: "syntax" | "depth" | "size";
  message: string;
  line: number;
  endsEarly: boolean;
};
type ParsedJson = { ok: true; value: Json } | JsonFault;

/**
 * Parses JSON from outside. `JSON.parse` will not do here: it rounds long numbers, has no nesting limit,
 * and silently keeps the last of two members of one name, where a proxy may have checked the first.
 */
export function parseJson(text: string, maxDepth: number = MAX_JSON_DEPTH, maxValues?: number): ParsedJson {
  const reader = new Reader(text, maxDepth, maxValues);
  try {
    return { ok: true, value: reader.document() };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const before = text.slice(0, reader.at);
    let line = 1;
    for (let at = before.indexOf("\n"); at >= 0; at = before.indexOf("\n", at + 1)) line++;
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

/** Lists and objects are containers, and are values too. */
export interface Tally {
  values: number;
  containers: number;
}

/** Reads what `stringifyJson` wrote. Now and then, and at the end, it pauses to say how much it has met. */
export function* readInSteps(text: string, objectsAs: "objects" | "maps"): Generator<Tally, unknown> {
  const reader = new Reader(text, 0);
  const value = yield* reader.inSteps(objectsAs);
  yield reader.stepped;
  return value;
}

/** Where the member's value that begins at `start` ends, in what `stringifyJson` wrote. */
export function endOfValue(text: string, start: number): number {
  let depth = 0;
  for (let at = start, isInString = false; at < text.length; at++) {
    const mark = text[at];
    if (mark === '"') isInString = !isInString;
    else if (mark === "\\") at++;
    else if (isInString) continue;
    else if (depth === 0 && (mark === "," || mark === "}")) return at;
    else if (mark === "[" || mark === "{") depth++;
    else if (mark === "]" || mark === "}") depth--;
  }
  return text.length;
}

function setMember(object: Record<string, unknown>, name: string, value: unknown): void {
  if (name !== "__proto__") object[name] = value;
  else Object.defineProperty(object, name, { value, enumerable: true, writable: true, configurable: true });
}

/** A list that has grown has room for 16 more items, which for a short one is most of its memory. */
function trimmed<Item>(items: Item[]): Item[] {
  return items.length < SHORT_LIST ? items.slice() : items;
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
  readonly stepped: Tally = { values: 0, containers: 0 };
  #valuesRead = 0;
  readonly #text: string;
  readonly #maxDepth: number;
  readonly #maxValues: number;

  constructor(text: string, maxDepth: number, maxValues = Number.POSITIVE_INFINITY) {
    this.#maxValues = maxValues;
    this.#text = text;
    this.#maxDepth = maxDepth;
  }

  document(): Json {
    const value = this.#value(1);
    if (this.#peek() !== undefined) throw new Refusal("expected nothing after the value");
    return value;
  }

  *inSteps(objectsAs: "objects" | "maps"): Generator<Tally, unknown> {
    const first = this.#peek();
    if (first === "[" || first === "{") this.stepped.containers++;
    if (++this.stepped.values % VALUES_PER_STEP === 0) yield this.stepped;
    if (this.#take("[")) {
      const items: unknown[] = [];
      for (; !this.#take("]"); this.#take(",")) items.push(yield* this.inSteps(objectsAs));
      return trimmed(items);
    }
    if (!this.#take("{")) return this.#value(1);
    const members: Map<string, unknown> | JsonObject = objectsAs === "maps" ? new Map() : {};
    for (; !this.#take("}"); this.#take(",")) {
      const name = this.#string();
      this.#take(":");
      const value = yield* this.inSteps(objectsAs);
      if (members instanceof Map) members.set(name, value);
      else setMember(members, name, value);
    }
    return members;
  }

  #value(depth: number): Json {
    if (++this.#valuesRead > this.#maxValues)
      throw new Refusal(`there are over ${this.#maxValues} values`, "size");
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
      setMember(object, name, this.#value(depth + 1));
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
    return trimmed(items);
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
