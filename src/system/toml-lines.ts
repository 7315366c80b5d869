import { parse } from "smol-toml";

export type KeyPath = readonly (string | number)[];

/** Where a key or list item first appears, with what it holds. */
export interface KeyPlace {
  line: number;
  children: Map<string | number, KeyPlace>;
}

/** Indexes the keys of text that is known to be valid TOML. smol-toml keeps no positions. */
export function indexKeys(text: string): KeyPlace {
  return new Indexer(text).document();
}

/** The line of a key or, where the file lacks it, of the nearest table that should hold it. */
export function lineIn(root: KeyPlace, path: KeyPath): number {
  let place = root;
  for (const step of path) {
    const child = place.children.get(step);
    if (!child) break;
    place = child;
  }
  return place.line;
}

const BLANK = /(?:\s|#[^\n]*)*/y;
const KEY_PART = /[\w-]+|"(?:[^"\\]|\\.)*"|'[^']*'/y;
const SCALAR = /"""(?:[^\\]|\\[\s\S])*?"{3,5}|'''[\s\S]*?'{3,5}|"(?:[^"\\]|\\.)*"|'[^']*'|[^,\]}#\n]+/sy;

class Indexer {
  readonly #text: string;
  #at = 0;
  #line = 1;

  constructor(text: string) {
    this.#text = text;
  }

  document(): KeyPlace {
    const root: KeyPlace = { line: 1, children: new Map() };
    let table = root;
    for (this.#read(BLANK); this.#at < this.#text.length; this.#read(BLANK)) {
      if (this.#take("[[")) {
        const list = this.#key(root);
        table = this.#child(list, list.children.size);
        this.#take("]]");
      } else if (this.#take("[")) {
        table = this.#key(root);
        this.#take("]");
      } else this.#pair(table);
    }
    return root;
  }

  #pair(table: KeyPlace): void {
    const place = this.#key(table);
    this.#take("=");
    this.#value(place);
  }

  #key(table: KeyPlace): KeyPlace {
    let place = table;
    do {
      this.#read(BLANK);
      const part = this.#read(KEY_PART);
      const name = /^["']/.test(part) ? String(parse(`name = ${part}`).name) : part;
      // A header below an array of tables means its latest item.
      place = this.#child(place.children.get(place.children.size - 1) ?? place, name);
    } while (this.#take("."));
    return place;
  }

  #value(place: KeyPlace): void {
    if (this.#take("{")) {
      for (; !this.#take("}"); this.#take(",")) this.#pair(place);
    } else if (this.#take("[")) {
      for (; !this.#take("]"); this.#take(",")) this.#value(this.#child(place, place.children.size));
    } else this.#read(SCALAR);
  }

  #child(parent: KeyPlace, step: string | number): KeyPlace {
    const child = parent.children.get(step) ?? { line: this.#line, children: new Map() };
    parent.children.set(step, child);
    return child;
  }

  #take(mark: string): boolean {
    this.#read(BLANK);
    if (!this.#text.startsWith(mark, this.#at)) return false;
    this.#at += mark.length;
    return true;
  }

  #read(pattern: RegExp): string {
    pattern.lastIndex = this.#at;
    const token = pattern.exec(this.#text)?.[0];
    if (token === undefined) throw new Error(`The TOML index lost its place at line ${this.#line}.`);
    this.#at += token.length;
    this.#line += token.split("\n").length - 1;
    return token;
  }
}
