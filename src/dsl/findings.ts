import type { Diagnostic } from "../protocol/diagnostic.ts";

type Where = { line: number; column?: number };

const MAX_PER_SEVERITY = 100;
const MAX_NAMES = 8;

/** Collects one file's diagnostics, each once. */
export class Findings {
  readonly file: string;
  readonly #found = new Map<string, Diagnostic>();
  readonly #counts = { error: 0, warning: 0, note: 0 };

  constructor(file: string) {
    this.file = file;
  }

  add(severity: Diagnostic["severity"], code: string, { line, column }: Where, message: string): void {
    const key = `${line}:${column}:${message}`;
    if (this.#found.has(key) || this.isFull(severity)) return;
    this.#counts[severity]++;
    this.#found.set(key, {
      file: this.file,
      line,
      ...(column !== undefined && { column }),
      severity,
      code,
      message,
    });
  }

  isFull(severity: Diagnostic["severity"]): boolean {
    return this.#counts[severity] >= MAX_PER_SEVERITY;
  }

  list(): Diagnostic[] {
    return [...this.#found.values()].sort((left, right) => left.line - right.line);
  }
}

/** `a, b, c`, without repeats and cut short where the list is long. */
export function listNames(names: Iterable<string>): string {
  const distinct = [...new Set(names)];
  const rest = distinct.length - MAX_NAMES;
  return distinct.slice(0, MAX_NAMES).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}
