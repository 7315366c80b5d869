import type { ModelOutcome, ModelReply, ModelRequest } from "./provider.ts";

/** How open models mark their reasoning, which a server with no parser for it leaves in the text. */
const REASONING_MARKS = [
  ["<think>", "</think>"],
  ["<thought>", "</thought>"],
  ["[THINK]", "[/THINK]"],
  ["◁think▷", "◁/think▷"],
] as const;
/** Some chat templates write the opening mark themselves, so only this shows. */
const LONE_CLOSING_MARK = /^<\/think>$/m;

export function textOfReply({ content }: ModelReply): string {
  return content.map((block) => (block.type === "text" ? block.text : "")).join("");
}

/** Takes reasoning out of a reply's text. `message` stays whole. */
export function answerOnly(reply: ModelReply): ModelReply {
  const whole = textOfReply(reply);
  const text = withoutReasoning(whole);
  if (text === whole) return reply;
  const calls = reply.content.filter(({ type }) => type !== "text");
  return { ...reply, content: text ? [{ type: "text", text }, ...calls] : calls };
}

function withoutReasoning(text: string): string {
  const start = text.trimStart();
  const closing = REASONING_MARKS.find(([opening]) => start.startsWith(opening))?.[1];
  if (closing) {
    const end = start.indexOf(closing);
    return end < 0 ? "" : start.slice(end + closing.length).trimStart();
  }
  const lone = LONE_CLOSING_MARK.exec(text);
  if (!lone || text.lastIndexOf("<think>", lone.index) >= 0) return text;
  return text.slice(lone.index + lone[0].length).trimStart();
}

/** Fails a first reply that holds nothing. After a tool's result, a model may well have nothing to add. */
export function unlessEmpty(outcome: ModelOutcome, { history }: ModelRequest): ModelOutcome {
  if (!outcome.ok || history.length > 0) return outcome;
  const { stop_reason, usage } = outcome.reply;
  if (stop_reason !== "end_turn" || textOfReply(outcome.reply).trim() !== "") return outcome;
  // A model that is still starting generates no token, and time mends that. One that chose silence may do so again.
  const kind = usage?.completion_tokens === 0 ? "unavailable" : "empty";
  const detail = "The model's first reply held no answer and no tool call.";
  return { ok: false, failure: { kind, detail, usage, mayHaveSpent: !usage } };
}
