import type { Expression, Unenforced } from "../../dsl/syntax.ts";
import type { Diagnostic } from "../../protocol/diagnostic.ts";
import type { Json, JsonObject } from "../../protocol/json.ts";
import type { Condition, Names } from "./condition.ts";
import type { Selector } from "./selector.ts";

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

export interface Rule {
  /** `block:line`. */
  id: string;
  selectors: Selector[];
  condition: Condition;
  /** What `condition` was compiled from. Absent where it reads nothing of a call. */
  written?: { names: Names; condition?: Expression; required?: Expression[] };
  /** It narrows the action in a way that cannot be tested, so its condition is never true. */
  isVague?: boolean;
}

/** The rules that bear on one action. */
export interface Plan {
  denies: Rule[];
  /** One for each block whose allows govern the action. One of its `candidates` must hold. */
  hurdles: { governing: string[]; candidates: Rule[] }[];
}

export interface InlinePolicy {
  /** The bare names of the topics that an `allow` names. */
  topics: string[];
  /** False where no input could get a call to this tool through. */
  couldAllow(toolName: string): boolean;
  /** A topic must be bare. */
  planFor(action: InlineAction): Plan;
  decide(action: InlineAction, scope: InlineScope): InlineDecision;
}

export interface CompiledInlinePolicy {
  policy: InlinePolicy;
  unenforced: Unenforced[];
  diagnostics: Diagnostic[];
}
