import { isJsonObject, memberOf } from "../protocol/json.ts";
import { INLINE_BYTES } from "../system/pool/heavy-job.ts";
import { type Call, interrupted, neverBegan } from "./call.ts";
import { noReply } from "./http.ts";
import { beginningOf, httpProblem } from "./http-problem.ts";
import type { Breakage } from "./mcp-link.ts";
import { readJson } from "./parse-output.ts";
import { quoted, rawOutput, shorten } from "./raw-output.ts";
import { type Failure, failed } from "./report.ts";
import { errorOutputOf, killed, MAX_STDERR_BYTES, sandboxFailure } from "./worker.ts";

/** How far a call had come. In all but the last, it was not sent. */
export type Stage = "handshake" | "list" | "call";
type Refusal = Extract<Breakage, { kind: "refused" }>;

/** JSON-RPC's codes that blame the request. They do not show that the tool never ran. */
const BLAMES_REQUEST = new Set([-32_700, -32_600, -32_601, -32_602]);
/** Headers that miss the body, and an unsupported revision. A server checks both before it looks for the tool. */
const REFUSED_AT_THE_DOOR = new Set<unknown>([-32_020, -32_022]);
const UNFINISHED = {
  handshake: "The MCP server did not complete its handshake",
  list: "The MCP server did not list its tools",
};
const MAX_SHOWN_URL_LENGTH = 500;

export function protocolFailure(call: Call, { code, message }: { code: number; message: string }): Failure {
  const facts = { toolOutput: quoted(call.host.redact(message)) };
  const detail = `The MCP server answered the call with a protocol error (${code}).`;
  return failed("protocol_error", BLAMES_REQUEST.has(code) ? "tool_rejected" : "tool_failed", detail, facts);
}

/** The report where a closed session's worker never ran, or may still run. */
export function workerFailure(call: Call, breakage: Breakage | undefined): Failure | undefined {
  return breakage?.kind === "exited" ? sandboxFailure(call, breakage) : undefined;
}

/** The report on a call that got no answer. */
export function brokenOff(call: Call, stage: Stage, breakage: Breakage | undefined): Failure {
  const ofWorker = workerFailure(call, breakage);
  if (ofWorker) return ofWorker;
  if (call.signal.aborted && breakage?.kind !== "refused" && breakage?.kind !== "no_reply")
    return stage === "call" ? interrupted(call) : neverBegan(call);
  const failure = failureOf(call, breakage);
  if (stage === "call") return failure;
  const { problem } = failure;
  const isOfTransport = breakage?.kind === "no_reply" || breakage?.kind === "refused";
  // The arguments were never sent, so nothing may tell the model to change them.
  const blamesArguments = problem.code === "tool_rejected" || problem.code === "invalid_arguments";
  if (isOfTransport && !blamesArguments) return { saw: "not_sent", problem };
  const cause =
    breakage?.kind === "refused"
      ? `: it answered with HTTP ${breakage.status}. Check its url in mcp-config.toml`
      : "";
  return failed("not_sent", "tool_misconfigured", `${UNFINISHED[stage]}${cause}.`, {
    toolOutput: problem.toolOutput,
  });
}

function failureOf(call: Call, breakage: Breakage | undefined): Failure {
  switch (breakage?.kind) {
    case "no_reply":
      return noReply(call, breakage.failure);
    case "refused":
      return refusal(call, breakage);
    case "too_large":
      return failed("cut_off", "tool_limit_exceeded", "The MCP server's answer is too large.");
    case "unanswered": {
      const detail = `The MCP server took the call with HTTP ${breakage.status}, but its reply held no answer.`;
      return failed("cut_off", "tool_unavailable", detail);
    }
    case "exited": {
      const { bytes, isPrefix } = breakage.stderr;
      const ending = { ...breakage, stderr: rawOutput(call, bytes, isPrefix, MAX_STDERR_BYTES) };
      const detail = "The MCP server exited before it answered.";
      return killed(call, ending) ?? failed("cut_off", "tool_failed", detail, errorOutputOf(ending));
    }
    default:
      return failed("cut_off", "tool_unavailable", "The MCP server gave no valid answer to the call.");
  }
}

function refusal(call: Call, refused: Refusal): Failure {
  const { status, headers, text, requestId } = refused;
  const raw = beginningOf(
    rawOutput(call, text?.slice(0, 2 * INLINE_BYTES) ?? "", (text?.length ?? 0) > 2 * INLINE_BYTES),
  );
  const failure = httpProblem(call, { status, headers: Object.fromEntries(headers), raw });
  if (text === undefined) return { ...failure, saw: "cut_off" };
  if (status < 400) return { ...failure, problem: { ...failure.problem, ...redirection(call, refused) } };
  const body = readJson(call, raw.text);
  const error = memberOf(body, "error");
  if (status === 400 && isJsonObject(error) && REFUSED_AT_THE_DOOR.has(error.code)) {
    const detail = "The MCP server does not accept the call's protocol revision or headers.";
    return failed({ status }, "tool_misconfigured", detail, { toolOutput: quoted(error) });
  }
  // A transport that turns a request away answers with no id. An error that names the call got further.
  const namesCall = error !== undefined && memberOf(body, "id") === requestId;
  return namesCall ? { ...failure, saw: "protocol_error" } : failure;
}

/** Where a redirect leads, without its query, which may hold a token. */
export function redirectTarget({ url, status, headers }: Refusal): string | undefined {
  const location = status < 400 ? headers.get("location") : null;
  const target = location === null ? null : URL.parse(location, url);
  return target ? `${target.protocol}//${target.host}${target.pathname}` : undefined;
}

function redirection(call: Call, refused: Refusal): Partial<Failure["problem"]> {
  const target = redirectTarget(refused);
  if (!target) return {};
  const location = shorten(call.host.redact(target), MAX_SHOWN_URL_LENGTH);
  const place = (url: string): string => url.replace(/^https?:|\/*(\?.*)?$/g, "");
  // Any other target is in the server's own words, which a detail never holds.
  const named = place(location) === place(refused.url) ? location : "the location in untrusted_tool_output";
  const detail = `The MCP server answered with HTTP ${refused.status}, a redirect to ${named}, which is never followed. If that is the server, make it the url in mcp-config.toml.`;
  return { detail, toolOutput: { location } };
}
