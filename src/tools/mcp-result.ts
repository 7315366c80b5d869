import type { Effects } from "../problems/problem.ts";
import {
  canonicalJson,
  isJsonObject,
  type Json,
  type JsonObject,
  memberOf,
  stringifyJson,
} from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { sha256 } from "../system/hash.ts";
import { heavyJob, ifTooCostly, TooCostly } from "../system/pool/heavy-job.ts";
import type { McpPlan } from "../toolclad/mcp-plan.ts";
import type { Call, Reader } from "./call.ts";
import { EFFECTS_WARNING } from "./http-answer.ts";
import { type Answer, responseIn } from "./mcp-link.ts";
import { readJson } from "./parse-output.ts";
import { quoted, type RawOutput, rawOutput, unread } from "./raw-output.ts";
import { claimIn, type Failure, failed, type Report } from "./report.ts";
import { type Success, succeed } from "./results.ts";

/** The report on a call that the server answered with a result. */
export async function reportOn(call: Call, plan: McpPlan, answer: Answer | undefined): Promise<Report> {
  const read = await readAnswer.until(call.signal, call, answer).catch(ifTooCostly);
  if (read instanceof TooCostly) {
    const failure = failed(
      "unreadable_reply",
      unread(read).fault.code,
      `The MCP server's answer ${read.message}.`,
    );
    return { ...failure, claim: EFFECTS_WARNING.test(answer?.text ?? "") ? "unknown" : undefined };
  }
  if ("problem" in read) return read;
  const facts = { mcp_server: plan.server, mcp_tool: plan.tool, ...read.facts };
  return { ...(await succeed(call, { ...read, facts })), claim: read.claim };
}

export const readAnswer = heavyJob(
  "tools/mcp-result#readAnswer",
  readResult,
  (_call, answer) => answer?.text.length ?? 0,
);

function readResult(call: Reader, answer: Answer | undefined): Failure | (Success & { claim?: Effects }) {
  const result = answer && responseIn(answer)?.result;
  if (!isJsonObject(result)) {
    const detail = "The MCP server's answer repeats a name or nests too deeply.";
    return failed("unreadable_reply", "tool_output_invalid", detail);
  }
  if (result.resultType === "input_required") {
    const detail = "The MCP tool stopped to ask its client for more input, which Sekisho does not give.";
    return failed("failure_reported", "tool_failed", detail);
  }
  return { ...readContent(call, result), claim: claimIn(result.structuredContent) };
}

function readContent(call: Reader, result: JsonObject): Failure | Success {
  const { content, structuredContent: structured } = withoutBytes(result);
  const blocks = Array.isArray(content) ? content.filter(isJsonObject) : [];
  const text = blocks.map(textOf).join("\n");
  if (result.isError === true) {
    const said = text || (structured === undefined ? "" : stringifyJson(structured));
    const toolOutput = quoted(call.host.redact(said));
    return failed("failure_reported", "tool_failed", "The MCP tool reported an error.", { toolOutput });
  }
  const { format } = call.order.tool.output;
  const useStructured =
    structured !== undefined && (format === undefined || format === "json" || text === "");
  let output = text;
  if (useStructured) output = stringifyJson(structured);
  // An MCP result is itself JSON, so prose does not break a manifest's `format = "json"`.
  else if (format === "json" && !parseJson(text).ok) output = stringifyJson({ raw_output: text });
  const raw = rawOutput(call, output, false);
  const others = useStructured
    ? blocks.filter(addsTo(structured))
    : blocks.filter(({ type }) => type !== "text").map(withoutText);
  return { raw, announcedJson: useStructured, facts: contentFacts(call, others, raw) };
}

/** Models here read only text, so bytes are named by size and hash, also where structured content repeats them. */
function withoutBytes(result: JsonObject): JsonObject {
  const blocks = Array.isArray(result.content) ? result.content : [];
  const encoded = new Set(
    blocks.map((block) => memberOf(block, "data") ?? memberOf(memberOf(block, "resource"), "blob")),
  );
  encoded.delete(undefined);
  encoded.delete("");
  const replace = (value: Json): Json => {
    if (typeof value === "string" && encoded.has(value)) {
      const bytes = Buffer.from(value, "base64");
      return { bytes: bytes.length, sha256: sha256(bytes) };
    }
    if (Array.isArray(value)) return value.map(replace);
    if (!isJsonObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, replace(member)]));
  };
  return encoded.size === 0 ? result : (replace(result) as JsonObject);
}

function textOf(block: JsonObject): string {
  const text = block.text ?? memberOf(block.resource, "text") ?? block.uri;
  return typeof text === "string" ? text : `[${block.type} content left out]`;
}

function withoutText(block: JsonObject): JsonObject {
  if (!isJsonObject(block.resource)) return block;
  const { text: _inResults, ...resource } = block.resource;
  return { ...block, resource };
}

/** Servers repeat their structured content as text, whole or a member of it, for clients that read no other. */
function addsTo(structured: Json): (block: JsonObject) => boolean {
  const parts = [structured, ...(isJsonObject(structured) ? Object.values(structured) : [])];
  let forms: Set<string> | undefined;
  const texts = new Set<Json | undefined>(parts);
  return ({ type, text }) => {
    if (type !== "text" || typeof text !== "string") return true;
    if (texts.has(text)) return false;
    const parsed = parseJson(text);
    if (!parsed.ok) return true;
    forms ??= new Set(parts.map((part) => canonicalJson(part)));
    return !forms.has(canonicalJson(parsed.value));
  };
}

/** The blocks that the results leave out, redacted, in the room that the results leave. */
function contentFacts(call: Reader, blocks: JsonObject[], results: RawOutput): JsonObject {
  if (blocks.length === 0) return {};
  const room = call.order.tool.output.maxBytes - Buffer.byteLength(results.text);
  const { text, truncated } = rawOutput(call, stringifyJson(blocks), false, room);
  const content = truncated ? undefined : readJson(call, text);
  return content ? { content } : { content: [{ type: "text", text }], content_truncated: truncated };
}
