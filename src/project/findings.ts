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
