import { visible } from "../system/visible.ts";
import type { Fault } from "./run-test.ts";

export interface TestResult {
  file: string;
  seconds: number;
  faults: Fault[];
}

export function linesOf({ file, line, message, details = [] }: Fault): string[] {
  return [`${file}:${line}: ${message}`, ...details.map((detail) => `  ${detail}`)].map(visible);
}

/** JUnit XML, as CI systems read it. */
export function junitOf(results: TestResult[]): string {
  const failures = results.filter(({ faults }) => faults.length > 0).length;
  const seconds = results.reduce((sum, result) => sum + result.seconds, 0);
  const totals = `name="sekisho" tests="${results.length}" failures="${failures}" errors="0" time="${seconds.toFixed(3)}"`;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites ${totals}>`,
    `  <testsuite ${totals}>`,
    ...results.map(caseOf),
    "  </testsuite>",
    "</testsuites>\n",
  ].join("\n");
}

function caseOf({ file, seconds, faults }: TestResult): string {
  const name = escaped(file);
  const opening = `    <testcase classname="sekisho" name="${name}" file="${name}" time="${seconds.toFixed(3)}"`;
  if (!faults[0]) return `${opening}/>`;
  const text = faults.flatMap(linesOf).map(escaped).join("\n");
  return `${opening}>\n      <failure message="${escaped(faults[0].message)}">${text}</failure>\n    </testcase>`;
}

/** XML has no spelling at all for most control characters, nor for the last two of the first plane. */
function escaped(text: string): string {
  return visible(text.toWellFormed())
    .replace(/[\ufffe\uffff]/g, "\ufffd")
    .replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
