import { type JsonObject, JsonText, stringifyJson } from "../protocol/json.ts";
import { sha256 } from "../system/hash.ts";
import type { Call } from "./call.ts";
import { captureOutput } from "./evidence.ts";
import { runParser } from "./parser-program.ts";
import { quoted, type RawOutput } from "./raw-output.ts";
import { type Results, readResults } from "./read-results.ts";
import { type Failure, failed, type Report } from "./report.ts";

/** What a backend has in hand after a call that succeeded. */
export interface Success {
  raw: RawOutput;
  /** Whether the other side called its output JSON. */
  announcedJson?: boolean;
  /** The backend's members of the envelope. */
  facts?: JsonObject;
}

/** Captures, parses and checks the output of a call that succeeded, and wraps it in its envelope. */
export async function succeed(call: Call, success: Success): Promise<Report> {
  const { raw, facts } = success;
  const { name, output } = call.order.tool;
  if (raw.fault)
    return failed("succeeded", raw.fault.code, `The tool succeeded, but its output ${raw.fault.words}.`);
  const durationMs = call.host.clock.now() - call.startedAtMs;
  const outputFile = output.capture ? await captureOutput(call, raw) : undefined;
  if (outputFile === null) {
    const detail = "The tool succeeded, but its evidence could not be saved.";
    return failed("succeeded", "tool_misconfigured", detail, { toolOutput: quoted(raw.text) });
  }
  const parsed = await resultsOf(call, success);
  if ("problem" in parsed) return parsed;
  const { results, brokenRule } = parsed;
  if (brokenRule) return unusable(raw, `breaks the manifest's schema at ${brokenRule}`);
  if (!output.envelope) {
    const isCutText = raw.truncated && !output.parserProgram;
    return {
      saw: "succeeded",
      output: isCutText ? { output_truncated: true, raw_output: raw.text } : results,
    };
  }
  const envelope = {
    status: "success",
    scan_id: call.scanId,
    tool: name,
    ...facts,
    duration_ms: durationMs,
    timestamp: new Date(call.startedAtMs).toISOString(),
    output_hash: `sha256:${raw.notText?.sha256 ?? sha256(raw.text)}`,
    output_truncated: raw.truncated,
    ...(outputFile && { output_file: outputFile }),
  };
  if (!(results instanceof JsonText)) return { saw: "succeeded", output: { ...envelope, results } };
  return { saw: "succeeded", output: new JsonText(stringifyJson({ ...envelope, results })) };
}

async function resultsOf(call: Call, { raw, announcedJson }: Success): Promise<Results | Failure> {
  const { format, parserProgram, maxBytes, brokenRule } = call.order.tool.output;
  const needsParsing = parserProgram || (format && format !== "text");
  if (raw.notText) {
    return needsParsing
      ? unusable(raw, "is not text in its declared charset, or in UTF-8 where it declares none")
      : { results: { not_text: raw.notText }, brokenRule: brokenRule?.({ not_text: raw.notText }) };
  }
  if (raw.truncated && needsParsing) {
    const detail = `The tool succeeded, but its output broke off or passed ${maxBytes} bytes, so it cannot be parsed.`;
    return failed("succeeded", "tool_limit_exceeded", detail, { toolOutput: quoted(raw.text) });
  }
  if (parserProgram) return runParser(call, parserProgram, raw);
  const parsed = await readResults(
    call,
    raw.text,
    format ?? (announcedJson && !raw.truncated ? "json or text" : "text"),
  );
  return "fault" in parsed ? unusable(raw, parsed.fault) : parsed;
}

function unusable(raw: RawOutput, fault: string): Failure {
  const facts = { toolOutput: quoted(raw.text) };
  return failed("succeeded", "tool_output_invalid", `The tool succeeded, but its output ${fault}.`, facts);
}
