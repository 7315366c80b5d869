import type { Diagnostic } from "../protocol/diagnostic.ts";

export interface Place {
  file: string;
  line: number;
}

/** Collects what is wrong with a project, so that all of it is reported at once. */
export class Findings {
  readonly all: Diagnostic[] = [];

  add(diagnostics: readonly Diagnostic[]): void {
    for (const diagnostic of diagnostics) this.all.push(diagnostic);
  }

  /** Adds what holds for one agent, and not for others that share its file. */
  addFor(agent: string, diagnostics: readonly Diagnostic[]): void {
    for (const diagnostic of diagnostics) this.all.push({ ...diagnostic, agent });
  }

  /** By file and line. A name that seems unknown may only be in a file that could not be read. */
  listed(): Diagnostic[] {
    const broken = this.all.find(
      ({ code, file }) => code === "syntax_error" && /^(agents|tools)\//.test(file),
    );
    const explain = (found: Diagnostic): Diagnostic =>
      broken && /unknown_(agent|tool|name|topic|label)$/.test(found.code)
        ? {
            ...found,
            message: `${found.message} Correct ${broken.file} first, since it may declare this name.`,
          }
        : found;
    return this.all.map(explain).sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line);
  }

  report(severity: Diagnostic["severity"], { file, line }: Place, code: string, message: string): void {
    this.all.push({ file, line, severity, code, message });
  }

  error(place: Place, code: string, message: string): void {
    this.report("error", place, code, message);
  }

  warn(place: Place, code: string, message: string): void {
    this.report("warning", place, code, message);
  }
}
