/** One finding about a project file, as `sekisho check` lists it. */
export interface Diagnostic {
  /** Relative to the project folder. */
  file: string;
  line: number;
  column?: number;
  /** An `error` stops startup. A `note` only says how something was read. */
  severity: "error" | "warning" | "note";
  /** Stable; `syntax_error` for a file that cannot be parsed. */
  code: string;
  /** Full sentences: the cause, then the fix. */
  message: string;
  /** Where it is about one agent's rules, and not about others that share the file. */
  agent?: string;
}

/** A project file's path, relative to the project folder, and its decoded text. */
export interface SourceText {
  file: string;
  text: string;
}

export function hasErrors(diagnostics: readonly Diagnostic[]): boolean {
  return diagnostics.some((diagnostic) => diagnostic.severity === "error");
}

export function formatDiagnostic({ file, line, column, severity, code, message }: Diagnostic): string {
  return `${file}:${line}${column === undefined ? "" : `:${column}`}: ${severity} [${code}] ${message}`;
}
