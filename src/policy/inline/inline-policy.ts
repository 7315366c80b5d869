import type { Unenforced } from "../../dsl/syntax.ts";
import type { Diagnostic } from "../../protocol/diagnostic.ts";
import type { Json, JsonObject } from "../../protocol/json.ts";

/** A topic may be bare (`alerts`) or in full (`topic://alerts`). */
export type InlineAction =
  { kind: "llm" } | { kind: "tool"; name: string } | { kind: "publish"; topic: string };

export interface InlineScope {
  input: Json;
  principal: string;
  /** The proposed call, with its `arguments`. Absent before inference. */
  invocation?: JsonObject;
  context: JsonObject;
}

export interface InlineDecision {
  allowed: boolean;
  /** The deciding rules, as `block:line`. */
  rules: string[];
  /** Present on a refusal. It holds no text from a caller, model or tool. */
  reason?: string;
}

export interface InlinePolicy {
  /** The bare names of the topics that an `allow` names. */
  topics: string[];
  /** False where no input could get a call to this tool through. */
  couldAllow(toolName: string): boolean;
  decide(action: InlineAction, scope: InlineScope): InlineDecision;
}

export interface CompiledInlinePolicy {
  policy: InlinePolicy;
  unenforced: Unenforced[];
  diagnostics: Diagnostic[];
}
