import { isJsonObject, type Json, type JsonObject, memberOf } from "../protocol/json.ts";
import type { ContentBlock, ModelFailure, ModelOutcome, ModelRequest, Usage } from "./provider.ts";

/** How one API spells a request and its reply. */
export interface WireFormat {
  name: "chat" | "responses" | "anthropic";
  path: string;
  write(request: ModelRequest): object;
  /** Reads the body of a 2xx reply. */
  read(body: Json, request: ModelRequest): ModelOutcome;
  /** Another spelling of requests, where a server's complaint names a parameter that it does not take. */
  amendedFor?(complaint: string): WireFormat | undefined;
}

/** Asks Claude to cache a request up to here. */
export const CACHE_MARK = { cache_control: { type: "ephemeral" } } as const;

export function textAt(value: Json | undefined, name: string): string | undefined {
  const member = memberOf(value, name);
  return typeof member === "string" ? member : undefined;
}

export function objectsIn(list: Json | undefined): JsonObject[] {
  return Array.isArray(list) ? list.filter(isJsonObject) : [];
}

/** Text that every API accepts: some refuse an empty message, and some a lone surrogate. */
export function sendable(text: string): string {
  return /\S/.test(text) ? text.toWellFormed() : "(empty)";
}

export function replyOf(content: ContentBlock[], message: Json, usage: Usage | undefined): ModelOutcome {
  const stop_reason = content.some(({ type }) => type === "tool_use") ? "tool_use" : "end_turn";
  return { ok: true, reply: { content, stop_reason, message, ...(usage && { usage }) } };
}

const UNUSABLE = {
  truncated: ["truncated", "The model's reply was cut off by a token limit, so none of it was used."],
  refused: ["refused", "The model, or its provider's content filter, refused to answer."],
  too_long: [
    "too_long",
    "The prompt, with the room that was asked for a reply, is more than the model takes.",
  ],
  off_schema: ["empty", "The provider could not hold the model's reply to the output schema."],
  wrong_shape: ["invalid_reply", "The model provider's reply is not in the format of its API."],
  unknown_stop: ["invalid_reply", "The model stopped for a reason that does not mark a finished reply."],
  broken_call: [
    "invalid_reply",
    "The model's reply announces a tool call, but one is missing or has no name.",
  ],
  call_in_text: [
    "invalid_reply",
    "The model wrote a tool call as text, which means that its server lacks a tool-call parser for it.",
  ],
} satisfies Record<string, [ModelFailure["kind"], string]>;

export function unusableFailure(cause: keyof typeof UNUSABLE): Pick<ModelFailure, "kind" | "detail"> {
  const [kind, detail] = UNUSABLE[cause];
  return { kind, detail };
}

/** A reply that arrived but must not be acted on. */
export function unusable(
  cause: keyof typeof UNUSABLE,
  usage?: Usage,
  providerMessage?: string,
): ModelOutcome {
  return { ok: false, failure: { ...unusableFailure(cause), providerMessage, usage, mayHaveSpent: !usage } };
}
