import { type Diagnostic, hasErrors } from "../protocol/diagnostic.ts";
import { formatKeyPath } from "../system/shape.ts";
import type { TomlFile } from "../system/toml.ts";
import type { KeyPath } from "../system/toml-lines.ts";

/** Collects the diagnostics of one TOML file. Each `rule` continues the name of the key at `path`. */
export class Findings {
  readonly diagnostics: Diagnostic[];
  readonly #file: string;
  readonly #lineOf: (path: KeyPath) => number;

  constructor(file: string, { diagnostics, lineOf }: TomlFile<unknown>) {
    this.diagnostics = [...diagnostics];
    this.#file = file;
    this.#lineOf = lineOf;
  }

  get failed(): boolean {
    return hasErrors(this.diagnostics);
  }

  error(path: KeyPath, code: string, rule: string): void {
    this.#add("error", path, code, rule);
  }

  warn(path: KeyPath, code: string, rule: string): void {
    this.#add("warning", path, code, rule);
  }

  note(path: KeyPath, code: string, rule: string): void {
    this.#add("note", path, code, rule);
  }

  #add(severity: Diagnostic["severity"], path: KeyPath, code: string, rule: string): void {
    const message = `${formatKeyPath(path)} ${rule}`;
    this.diagnostics.push({ file: this.#file, line: this.#lineOf(path), severity, code, message });
  }
}
