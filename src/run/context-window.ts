import { limitOf, todaysSettings } from "../gate/limits.ts";
import type { ModelLimits } from "../providers/provider.ts";
import type { Run } from "./context.ts";
import { failRun, type Interruption } from "./ending.ts";
import { bytesOf, credibleCount, describeLargestPart, type Prompt } from "./prompt-size.ts";
import { chooseCuts, shortenedHistory } from "./shorten.ts";

/** The share of the window that is kept for the reply, unless `max_output_tokens` is less. */
const REPLY_SHARE = 0.25;
/** Shortening spoils a provider's cache, so it makes room for several turns at once. */
const SHORTEN_TO = 0.7;
/** How far an estimate of tokens may be off, either way. */
const MARGIN = 0.25;

/** A prompt as it is sent, and the most that the model may write after it: 0 where it cannot fit. */
export interface Fitted {
  prompt: Prompt;
  outputTokens: number;
  /** The window leaves less for the reply than the limits on output do. */
  isOutputNarrowed?: boolean;
}

/** What a run knows of how much one model takes: from `context_tokens`, and from the model's refusals. */
export class ContextWindow {
  readonly #run: Run;
  #statedTokens = Number.POSITIVE_INFINITY;
  #statedOutputTokens = Number.POSITIVE_INFINITY;
  #tokensPerByte = 1 / 3;
  #hasRefused = false;

  constructor(run: Run) {
    this.#run = run;
  }

  get #tokens(): number {
    const { agent, rules } = this.#run;
    // The window belongs to today's model server, and not to the run.
    const { context_tokens = Number.POSITIVE_INFINITY } = todaysSettings(rules(), agent);
    return Math.min(context_tokens, this.#statedTokens);
  }

  /** About how much text it takes. */
  get bytes(): number {
    return this.#tokens / this.#tokensPerByte;
  }

  /** Shortens tool results where the prompt nears the window, and records that. */
  fit(turn: number, whole: Prompt): Fitted {
    const { log, rules } = this.#run;
    const mostOutput = Math.min(limitOf(rules(), "max_output_tokens"), this.#statedOutputTokens);
    const window = this.#tokens;
    let prompt = this.#asSent(turn, whole);
    if (window === Number.POSITIVE_INFINITY) return { prompt, outputTokens: mostOutput };

    const room = window - Math.min(mostOutput, window * REPLY_SHARE);
    const tokensOf = this.#estimator(turn, whole);
    const bytesOver = (tokens: number): number => (tokensOf(prompt) - tokens) / this.#tokensPerByte;
    if (tokensOf(prompt) > room) {
      const savings = { neededBytes: bytesOver(room), wantedBytes: bytesOver(room * SHORTEN_TO) };
      const kept_bytes = chooseCuts(prompt.history, turn - whole.history.length, savings);
      if (Object.keys(kept_bytes).length > 0) {
        log.record({ type: "shortened", turn, kept_bytes, context_tokens: window });
        prompt = this.#asSent(turn, whole);
      }
    }
    const tokens = tokensOf(prompt);
    if (tokens * (1 - MARGIN) >= window) return { prompt, outputTokens: 0 };
    // Where the estimate leaves nothing, the server's own count decides.
    const left = Math.max(window - tokens * (1 + MARGIN), (window - tokens) / 2, window / 32);
    return {
      prompt,
      outputTokens: Math.min(mostOutput, Math.ceil(left)),
      isOutputNarrowed: left < mostOutput,
    };
  }

  /** Learns from a refusal of `sent`, so that the next `fit` asks for less. */
  learn(sent: Fitted, { contextTokens, promptTokens = 0, outputTokens }: ModelLimits = {}): void {
    if (outputTokens && outputTokens < sent.outputTokens) {
      this.#statedOutputTokens = outputTokens;
      return;
    }
    const bytes = bytesOf(sent.prompt);
    // The request was fitted to this very window, so the estimate was low.
    if (contextTokens && contextTokens >= this.#tokens) this.#tokensPerByte *= 1 + MARGIN;
    this.#tokensPerByte = Math.max(this.#tokensPerByte, promptTokens / bytes);
    this.#statedTokens = contextTokens ?? Math.floor(bytes * this.#tokensPerByte * (1 - MARGIN));
    this.#hasRefused = true;
  }

  exceeded(prompt: Prompt): Interruption {
    const size = Number.isFinite(this.#tokens) ? `, of about ${this.#tokens} tokens` : "";
    const detail = `The prompt and a reply do not fit the model's context window${size}.`;
    return failRun("context_exceeded", `${detail} ${describeLargestPart(prompt)}`);
  }

  #asSent(turn: number, whole: Prompt): Prompt {
    const shortenings = this.#run.log.state.shortenings.filter((each) => each.turn <= turn);
    return { ...whole, history: shortenedHistory(whole.history, turn - whole.history.length, shortenings) };
  }

  /** Starts from what the server counted of the previous prompt, so that only the difference is guessed. */
  #estimator(turn: number, whole: Prompt): (prompt: Prompt) => number {
    const previous = this.#asSent(turn - 1, { ...whole, history: whole.history.slice(0, -1) });
    const last = whole.history.at(-1);
    // That count took in thread history which is no longer sent.
    const counted = last?.followsEdit ? undefined : credibleCount(previous, last?.reply.usage);
    const error = counted === undefined ? 0 : counted - bytesOf(previous) * this.#tokensPerByte;
    const correction = this.#hasRefused ? Math.max(0, error) : error;
    return (prompt) => bytesOf(prompt) * this.#tokensPerByte + correction;
  }
}
