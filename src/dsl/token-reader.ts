import { Lexer, SyntaxFault, type Token } from "./lexer.ts";
import type { Place } from "./syntax.ts";

// Together these bound the height of the tree, so whatever walks it may recurse.
const MAX_NESTING = 64;
const MAX_CHAIN = 256;

const CLOSERS = { "{": "}", "(": ")", "[": "]", "<": ">" };

/** A cursor over a file's tokens, with the limits and the wording that every part of the parser shares. */
export class TokenReader {
  readonly #lexer: Lexer;
  readonly #ahead: Token[] = [];
  #nesting = 0;
  #chain = 0;
  tokensRead = 0;

  constructor(text: string) {
    this.#lexer = new Lexer(text);
  }

  peek(offset = 0): Token {
    while (this.#ahead.length <= offset) this.#ahead.push(this.#lexer.next());
    return this.#ahead[offset] as Token;
  }

  next(): Token {
    this.tokensRead++;
    return this.#ahead.shift() ?? this.#lexer.next();
  }

  place(): Place {
    const { line, column } = this.peek();
    return { line, column };
  }

  /** The word or punctuation ahead; empty for anything else, so a string never passes for a keyword. */
  spelling(offset = 0): string {
    const { kind, text } = this.peek(offset);
    return kind === "word" || kind === "mark" ? text : "";
  }

  at(spelling: string, offset = 0): boolean {
    return this.spelling(offset) === spelling;
  }

  /** Whether `name:` or `name =` is ahead. */
  atKey(offset = 0): boolean {
    const { kind } = this.peek(offset);
    return (kind === "word" || kind === "string") && (this.at(":", offset + 1) || this.at("=", offset + 1));
  }

  take(spelling: string): boolean {
    const found = this.at(spelling);
    if (found) this.next();
    return found;
  }

  expect(spelling: string, purpose: string): void {
    if (!this.take(spelling)) this.fail(`"${spelling}" ${purpose}`);
  }

  word(expected: string): string {
    if (this.peek().kind !== "word") this.fail(expected);
    return this.next().text;
  }

  /** A word, or words joined by `::`. */
  path(expected: string): string {
    let path = this.word(expected);
    while (this.take("::")) path += `::${this.word('a name after "::"')}`;
    return path;
  }

  fail(expected: string, advice = ""): never {
    throw new SyntaxFault(this.place(), `Expected ${expected}, but found ${describe(this.peek())}.${advice}`);
  }

  /** Reads items up to the closing bracket. Commas between them are needed only where `commas` says so. */
  list<Item>(
    open: keyof typeof CLOSERS,
    what: string,
    commas: "required" | "optional",
    item: () => Item,
  ): Item[] {
    const { line } = this.peek();
    const close = CLOSERS[open];
    this.expect(open, `to open ${what}`);
    return this.nested(() => {
      const items: Item[] = [];
      while (!this.take(close)) {
        if (this.peek().kind === "end") this.fail(`"${close}" to close ${what} from line ${line}`);
        items.push(item());
        if (commas === "optional") while (this.take(",") || this.take(";"));
        else if (!this.take(",") && !this.at(close))
          this.fail(`"," or "${close}" in ${what} from line ${line}`);
      }
      return items;
    });
  }

  nested<Result>(read: () => Result): Result {
    if (++this.#nesting > MAX_NESTING)
      throw new SyntaxFault(
        this.place(),
        `Expected at most ${MAX_NESTING} levels of nesting. Flatten this part.`,
      );
    const result = read();
    this.#nesting--;
    return result;
  }

  /** Reads `a + b + c` or `a.b.c`. Each link makes the tree taller with no nesting in the text. */
  chain<Node>(first: () => Node, extend: (left: Node) => Node | undefined): Node {
    const outer = this.#chain;
    this.#chain = 0;
    let node = first();
    for (let longer = extend(node); longer; longer = extend(node)) {
      node = longer;
      if (++this.#chain > MAX_CHAIN)
        throw new SyntaxFault(
          this.place(),
          `Expected at most ${MAX_CHAIN} operators in a row. Split this expression.`,
        );
    }
    this.#chain = Math.max(outer, this.#chain);
    return node;
  }
}

function describe({ kind, text }: Token): string {
  if (kind === "end") return "the end of the file";
  // A string or a number may be a secret, so it is not repeated.
  return kind === "word" || kind === "mark" ? `"${text.slice(0, 60)}"` : `a ${kind}`;
}
