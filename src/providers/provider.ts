import type { Json, JsonObject } from "../protocol/json.ts";

export interface ToolSchema {
  /** 1 to 64 letters, digits, underscores or hyphens. */
  name: string;
  description: string;
  /** A JSON Schema of type `object`. */
  parameters: JsonObject;
}

export type ContentBlock =
  | { type: "text"; text: string }
  /**
   * `malformed` is set, and `input` null, where the model's arguments were not JSON: it says what was wrong.
   * `unfinished` adds that they stop short.
   */
  | { type: "tool_use"; id: string; name: string; input: Json; malformed?: string; unfinished?: true };

export interface Usage {
  prompt_tokens: number;
  completion_tokens: number;
  /** The parts of `prompt_tokens` that were read from the provider's cache, and written to it. */
  cached_tokens?: number;
  cache_write_tokens?: number;
  /** What the provider says that it charged. */
  cost_usd?: number;
}

/** Gives the cost of one call in dollars. */
export type Pricer = (usage: Usage) => number;

/** Who gave a reply. */
export interface Author {
  provider: string;
  format: string;
  model: string;
  /** The reply dates from a release that sent no cache marks. */
  unmarked?: true;
}

export interface ModelReply {
  content: ContentBlock[];
  /** `pause_turn` asks for the conversation to be sent again as it stands. */
  stop_reason: "end_turn" | "tool_use" | "pause_turn";
  /** The provider's own message, which later requests send back unchanged. */
  message: Json;
  /** Absent where the provider reported none. */
  usage?: Usage;
}

export interface ToolResult {
  /** The `id` of the `tool_use` block that this answers. */
  id: string;
  content: string;
  isError: boolean;
}

/** One earlier reply, with a result for each of its calls, in order. */
export interface Exchange {
  reply: ModelReply;
  results: ToolResult[];
  author?: Author;
  /** A user message after the results, which says what is wrong with the answer. */
  correction?: string;
  /** Something before this reply has been shortened since, so a signature over it no longer holds. */
  followsEdit?: boolean;
}

export interface ModelRequest {
  model: string;
  system: string;
  user: string;
  tools: readonly ToolSchema[];
  history: readonly Exchange[];
  maxOutputTokens: number;
  /** What the final answer must fit. A provider may ignore it, since the run checks the answer itself. */
  outputSchema?: JsonObject;
}

/** What a provider says as it refuses a request for its size. */
export interface ModelLimits {
  contextTokens?: number;
  promptTokens?: number;
  outputTokens?: number;
}

export interface ModelFailure {
  /** Only `unavailable` can pass with time. */
  kind:
    | "unavailable"
    | "quota_exhausted"
    | "rejected"
    | "truncated"
    | "refused"
    | "invalid_reply"
    | "too_long"
    | "empty";
  /** A sentence of our own, safe to show a caller. */
  detail: string;
  /** What the provider said, for the log and the journal. Give it whole: the run redacts it, and then cuts it. */
  providerMessage?: string;
  retryAfterMs?: number;
  limits?: ModelLimits;
  usage?: Usage;
  /** Whether the provider may have spent tokens that it did not report. */
  mayHaveSpent: boolean;
}

export type ModelOutcome = { ok: true; reply: ModelReply } | { ok: false; failure: ModelFailure };

export interface Provider {
  /** Shown as `provider` in results. */
  readonly name: string;
  /** The wire format of `ModelReply.message`. */
  readonly format: string;
  readonly defaultModel: string;
  /** How long a call may take before the provider counts as unavailable. */
  readonly timeoutMs?: number;
  /** Resolves with nothing where the model's price is unknown. */
  pricerFor?(model: string): Promise<Pricer | undefined>;
  /** Makes one attempt. It resolves for every failure, and as `unavailable` once `signal` aborts. */
  complete(request: ModelRequest, signal: AbortSignal): Promise<ModelOutcome>;
}
