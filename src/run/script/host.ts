import type { CompactProblem } from "../../problems/problem.ts";
import type { Json, JsonObject, JsonText } from "../../protocol/json.ts";

/** A script's only way out. Whatever a method throws passes through the script uncaught. */
export interface ScriptHost {
  /** Argument names of each callable tool in position order, for positional calls. */
  tools: ReadonlyMap<string, readonly string[]>;
  /** `publish(topic, message)` arrives as the tool `publish`, with the topic as the script wrote it. */
  callTool(
    name: string,
    args: JsonObject,
  ): Promise<{ ok: true; value: Json | JsonText } | { ok: false; problem: CompactProblem }>;
  reason(prompt: string): Promise<string>;
  /** An ISO time, which the host journals so that a resumed run sees it again. */
  now(): string;
  /** `level` is `debug`, `info`, `warn` or `error`. The message may hold outside text, secrets included. */
  log(level: string, message: string): void;
  signal: AbortSignal;
}

export type ScriptFailureReason = "script_error" | "script_limit" | "policy_denied" | "tool_failed";

/** `detail` names the line, and holds no text from a caller, model or tool. */
export type ScriptResult =
  { ok: true; value: Json } | { ok: false; reason: ScriptFailureReason; detail: string };
