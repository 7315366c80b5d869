import type { Candidate } from "../project/providers.ts";
import type { ModelLimits } from "../providers/provider.ts";
import { unusableFailure } from "../providers/wire-format.ts";
import type { Run } from "./context.ts";
import { ContextWindow, type Fitted } from "./context-window.ts";
import type { Tried } from "./fallback.ts";
import { bytesOf, type Prompt, warnOfUndercount } from "./prompt-size.ts";

const MOST_REFUSALS = 6;
const MOST_EMPTY_REPLIES = 3;

/** Asks one model, and asks again at once where it refuses the request's size or says nothing. */
export async function askWithinWindow(
  run: Run,
  turn: number,
  candidate: Candidate,
  whole: Prompt,
  ask: (fitted: Fitted) => Promise<Tried>,
): Promise<Tried> {
  const window = windowOf(run, candidate);
  let sent = window.fit(turn, whole);
  let emptyReplies = 0;
  for (let refusals = 0; sent.outputTokens > 0 && refusals < MOST_REFUSALS; ) {
    await run.waits.forModelCall();
    const tried = await ask(sent);
    if ("reply" in tried) {
      warnOfUndercount(run, turn, sent.prompt, tried.reply.usage);
      return tried;
    }
    const { kind, limits, usage } = tried.failure;
    // Raising max_output_tokens would not help a reply that the window cut off.
    if (kind === "truncated" && sent.isOutputNarrowed && (usage?.completion_tokens ?? 0) >= sent.outputTokens)
      break;
    if (kind === "too_long") {
      refusals++;
      window.learn(sent, limits);
      const refused = sent;
      sent = window.fit(turn, whole);
      if (!asksLess(sent, refused, limits)) break;
    } else if (kind !== "empty" || ++emptyReplies === MOST_EMPTY_REPLIES) return tried;
    run.control.signal.throwIfAborted();
    await run.waits.forTurn();
  }
  const failure = { ...unusableFailure("too_long"), mayHaveSpent: false };
  return { failure, giveUp: window.exceeded(sent.prompt) };
}

/** Less room for the reply is no use where the prompt alone is over the window. */
function asksLess(
  next: Fitted,
  refused: Fitted,
  { promptTokens = 0, contextTokens }: ModelLimits = {},
): boolean {
  if (bytesOf(next.prompt) < bytesOf(refused.prompt)) return true;
  return (
    next.outputTokens < refused.outputTokens && promptTokens < (contextTokens ?? Number.POSITIVE_INFINITY)
  );
}

function windowOf(run: Run, { provider, model }: Candidate): ContextWindow {
  const key = `${provider.name} ${model}`;
  const window = run.windows.get(key) ?? new ContextWindow(run);
  run.windows.set(key, window);
  return window;
}
