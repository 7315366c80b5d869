import type { Json, JsonText } from "../protocol/json.ts";
import { closedIfLarge } from "../system/large-json.ts";
import { heavyJob, ifTooCostly } from "../system/pool/heavy-job.ts";
import type { OutputFormat, OutputPlan } from "../toolclad/output-plan.ts";
import type { Call, Reader } from "./call.ts";
import { parseOutput, readJson } from "./parse-output.ts";
import { unread } from "./raw-output.ts";
import { type Failure, failed } from "./report.ts";

export interface Results {
  results: Json | JsonText;
  /** The rule of the manifest's schema that they break. */
  brokenRule?: string;
}

type Format = OutputFormat | "json or text";

const COST_PER_BYTE: Partial<Record<Format, number>> = { text: 0, csv: 4, xml: 4 };

export const resultsJob = heavyJob(
  "tools/read-results#resultsJob",
  async (
    call: Reader,
    text: string,
    format: Format,
    ruleBrokenBy: OutputPlan["brokenRule"],
  ): Promise<Results | { fault: string }> => {
    const parsed = format === "json or text" ? jsonOrText(call, text) : await parseOutput(call, text, format);
    if ("fault" in parsed) return parsed;
    const results = format === "text" ? parsed.results : closedIfLarge(parsed.results);
    return { results, brokenRule: ruleBrokenBy?.(parsed.results) };
  },
  (_call, text, format, ruleBrokenBy) =>
    text.length * ((COST_PER_BYTE[format] ?? 1) + (ruleBrokenBy?.costPerByte ?? 0)),
);

function jsonOrText(call: Reader, text: string): { results: Json } {
  const json = readJson(call, text);
  return { results: json === undefined ? { raw_output: text } : json };
}

/** Parses and checks redacted text, within the call's time. `fault` continues the words "its output". */
export function readResults(
  call: Call,
  text: string,
  format: Format,
): Promise<Results | { fault: string } | Failure> {
  return resultsJob
    .until(call.signal, call, text, format, call.order.tool.output.brokenRule)
    .catch((error) => {
      const { code, words } = unread(ifTooCostly(error)).fault;
      return failed("succeeded", code, `The tool succeeded, but its output ${words}.`);
    });
}
