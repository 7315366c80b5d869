import { codePointName } from "../system/visible.ts";
import type { Place } from "./syntax.ts";

export interface Token extends Place {
  kind: "word" | "mark" | "string" | "number" | "secret" | "end";
  /** A string's content, a number's digits, a secret's reference, or else the spelling. */
  text: string;
  /** What follows a number's digits, as in `30s` and `60.seconds`. */
  unit?: string;
  startsLine: boolean;
}

/** Ends the parse of a file. It never leaves this folder. */
export class SyntaxFault extends Error {
  readonly place: Place;

  constructor(place: Place, message: string) {
    super(message);
    this.place = place;
  }
}

const MAX_NUMBER_LENGTH = 100;
const MAX_WORD_LENGTH = 128;
const SPACE = /\s+|(?:\/\/|#)[^\n]*/y;
const SECRET = /(?:vault|env|file):\/\/[\w\-/.]+/y;
const VARIABLE = /\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})/y;
const WORD = /[A-Za-z_]\w*/y;
const NUMBER = /(\d[\d_]*(?:\.\d[\d_]*)?)(?:\.?([A-Za-z]\w*))?/y;
const MARK = /::|->|=>|&&|\|\||\.\.|[=!<>+\-*/%]=|[{}()[\]<>=!+\-*/%,;:.|?]/y;
const ESCAPE = /\\(?:u([0-9a-fA-F]{4})|u\{(10[0-9a-fA-F]{4}|[0-9a-fA-F]{1,5})\}|([nrt0"'\\/]))/g;
const CONTROL_ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t", 0: "\0" };

export class Lexer {
  readonly #text: string;
  #at = 0;
  #line = 1;
  #lineStart = 0;

  constructor(text: string) {
    // A string that spans lines must hold the same text however the file was saved.
    this.#text = text.replace(/\r\n?/g, "\n");
  }

  next(): Token {
    const previousLine = this.#line;
    while (this.#take(SPACE) || this.#skipBlockComment());
    const { line, column } = this.#place();
    const { kind, text, unit } = this.#read({ line, column });
    return { kind, text, unit, line, column, startsLine: line > previousLine };
  }

  #read(place: Place): Pick<Token, "kind" | "text" | "unit"> {
    if (this.#at >= this.#text.length) return { kind: "end", text: "" };
    if (this.#text[this.#at] === '"') return { kind: "string", text: this.#string(place) };
    const secret = this.#take(SECRET);
    if (secret) return { kind: "secret", text: secret[0] };
    const word = this.#take(WORD);
    if (word && word[0].length > MAX_WORD_LENGTH)
      throw new SyntaxFault(place, `Expected a name of at most ${MAX_WORD_LENGTH} characters.`);
    if (word) return { kind: "word", text: word[0] };
    const mark = this.#take(MARK);
    if (mark) return { kind: "mark", text: mark[0] };
    const variable = this.#take(VARIABLE);
    if (variable) return { kind: "secret", text: `env://${variable[1] ?? variable[2]}` };
    const [, digits, unit] = this.#take(NUMBER) ?? [];
    if (digits === undefined) throw new SyntaxFault(place, this.#strayCharacter());
    if (digits.length > MAX_NUMBER_LENGTH)
      throw new SyntaxFault(place, `Expected a number of at most ${MAX_NUMBER_LENGTH} digits.`);
    return { kind: "number", text: digits.replaceAll("_", "").replace(/^0+(?=\d)/, ""), unit };
  }

  #strayCharacter(): string {
    const code = this.#text.codePointAt(this.#at) ?? 0;
    const character = String.fromCodePoint(code);
    const hex = codePointName(code);
    const found = /\p{C}/u.test(character) ? hex : `${character} (${hex})`;
    const fix = "'`‘’“”".includes(character)
      ? 'Write text in straight double quotes (").'
      : "Remove or quote it.";
    return `Expected a name, a value or punctuation, but found ${found}. ${fix}`;
  }

  #string(place: Place): string {
    const quote = this.#text.startsWith('"""', this.#at) ? '"""' : '"';
    const start = this.#at + quote.length;
    let end = start;
    while (!this.#text.startsWith(quote, end)) {
      if (end >= this.#text.length)
        throw new SyntaxFault(place, `Expected a closing ${quote} for the string that starts here.`);
      end += this.#text[end] === "\\" ? 2 : 1;
    }
    this.#moveTo(end + quote.length);
    // An unknown escape keeps its backslash, as patterns such as "\d+" need.
    return this.#text.slice(start, end).replace(ESCAPE, (_, short, long, letter) => {
      if (letter !== undefined) return CONTROL_ESCAPES[letter] ?? letter;
      return String.fromCodePoint(Number.parseInt(short ?? long, 16));
    });
  }

  #skipBlockComment(): boolean {
    if (!this.#text.startsWith("/*", this.#at)) return false;
    const end = this.#text.indexOf("*/", this.#at + 2);
    if (end < 0) throw new SyntaxFault(this.#place(), "Expected */ to close the comment that starts here.");
    this.#moveTo(end + 2);
    return true;
  }

  #take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.#at;
    const match = pattern.exec(this.#text);
    if (match) this.#moveTo(pattern.lastIndex);
    return match;
  }

  #moveTo(end: number): void {
    while (this.#at < end) {
      if (this.#text[this.#at++] !== "\n") continue;
      this.#line++;
      this.#lineStart = this.#at;
    }
  }

  #place(): Place {
    return { line: this.#line, column: this.#at - this.#lineStart + 1 };
  }
}
