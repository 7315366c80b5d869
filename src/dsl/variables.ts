/** Variables by block. The check at load and the interpreter share it, so they agree on what a name means. */
export class Variables<Value> {
  readonly #own = new Map<string, Value>();
  readonly #outer: Variables<Value> | undefined;

  constructor(outer?: Variables<Value>) {
    this.#outer = outer;
  }

  get(name: string): Value | undefined {
    return this.#own.has(name) ? this.#own.get(name) : this.#outer?.get(name);
  }

  /** `let`: the variable lasts to the end of this block. */
  declare(name: string, value: Value): void {
    this.#own.set(name, value);
  }

  /** With no `let` in sight, the variable lasts to the end of the body or function. */
  assign(name: string, value: Value): void {
    if (this.#outer && !this.#own.has(name)) this.#outer.assign(name, value);
    else this.#own.set(name, value);
  }

  names(): string[] {
    return [...this.#own.keys(), ...(this.#outer?.names() ?? [])];
  }
}
