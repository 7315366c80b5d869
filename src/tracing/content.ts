// Prompts, answers, arguments and results, in the shapes of the GenAI conventions.
import type { Span } from "@opentelemetry/api";
import { stringifyJson } from "../protocol/json.ts";
import type { ModelReply, ModelRequest } from "../providers/provider.ts";
import type { Redactor } from "../secrets/redactor.ts";

/** A full queue of spans then holds under 200 MB. */
const MAX_TEXT_LENGTH = 16_384;

/** Sets an attribute that holds content, if that was asked for. `content` is only then called. */
export type RecordContent = (span: Span, attribute: string, content: () => unknown) => void;

export function contentRecorder(capturesContent: boolean, redactor: Redactor): RecordContent {
  return (span, attribute, content) => {
    if (!capturesContent || !span.isRecording()) return;
    const value = content();
    const text = typeof value === "string" ? value : stringifyJson(value);
    // Cut with room to spare first, since the redactor would not know half a secret.
    const redacted = redactor.text(text.slice(0, 2 * MAX_TEXT_LENGTH));
    span.setAttribute(`gen_ai.${attribute}`, redacted.slice(0, MAX_TEXT_LENGTH).toWellFormed());
  };
}

export const textParts = (content: string): object[] => [{ type: "text", content }];

/** Only what is new in this request: the rest is on the spans before it. */
export function inputMessages({ user, history }: ModelRequest): object[] {
  const last = history.at(-1);
  if (!last) return [{ role: "user", parts: textParts(user) }];
  const parts = last.results.map(({ id, content }) => ({
    type: "tool_call_response",
    id,
    response: content,
  }));
  return [
    ...(parts.length > 0 ? [{ role: "tool", parts }] : []),
    ...(last.correction ? [{ role: "user", parts: textParts(last.correction) }] : []),
  ];
}

export function outputMessages(reply: ModelReply): object[] {
  const parts = reply.content.map((block) =>
    block.type === "text"
      ? { type: "text", content: block.text }
      : { type: "tool_call", id: block.id, name: block.name, arguments: block.input },
  );
  return [{ role: "assistant", parts, finish_reason: finishReasonOf(reply) }];
}

export function finishReasonOf({ stop_reason }: ModelReply): string {
  return { end_turn: "stop", tool_use: "tool_call", pause_turn: "pause_turn" }[stop_reason];
}
