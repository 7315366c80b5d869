import { MAX_THREAD_KEY_BYTES, parseKey, uuidFromDigest } from "../protocol/ids.ts";
import { ABORTED, type Ask, exchange } from "./exchange.ts";
import type { Failed, Outcome, Problem } from "./outcome.ts";
import { pause } from "./pause.ts";
import type { Reply } from "./read-reply.ts";
import type { Settings } from "./settings.ts";

/** What `submit` and `cancel` give: the run's key once the server has stored the request, or the problem. */
export type Submission = { ok: true; key: string } | Failed;

const FIRST_POLL_MS = 100;
const LONGEST_BACKOFF_SECONDS = 30;
const JITTER = 0.2;
const MAY_HAVE_RUN = "An earlier attempt may have run, so never send this task under another key.";

/** One piece of work under one key, however many requests it takes. */
export class Task {
  readonly key: string;
  readonly #settings: Settings;
  /** Undefined for a run that was started elsewhere. */
  readonly #body: string | undefined;
  readonly #thread: string | undefined;
  /** The server has said that this key has a run, so from now on it is only read. */
  #isStarted: boolean;
  #mayHaveRun: boolean;
  readonly #madeItsKey: boolean;
  /** This task queued the key's run, and its result has yet to be handed over. */
  #isFresh = false;
  /** A request may have taken effect, though no reply said so. */
  #hasLostReply = false;

  constructor(settings: Settings, body: string | undefined, key?: string, thread?: string) {
    const parsed = key === undefined ? newKey() : parseKey(String(key));
    if (parsed === undefined) throw new TypeError("key must be a UUID: 32 hex digits in five groups.");
    if (thread !== undefined && !isThreadKey(thread))
      throw new TypeError(
        `thread must be text of 1 to ${MAX_THREAD_KEY_BYTES} bytes, with no control character, and no space at either end.`,
      );
    this.key = parsed;
    this.#thread = thread;
    this.#settings = settings;
    this.#body = body;
    this.#isStarted = body === undefined;
    this.#mayHaveRun = body === undefined;
    this.#madeItsKey = key === undefined;
  }

  /** Queues the run. A key that already has one counts as queued, unless that run went badly. */
  async submit(signal?: AbortSignal): Promise<Submission> {
    const reply = await this.#persist({ key: this.key, body: this.#body, detached: true, signal });
    const isRefused = reply.kind === "problem" && !isInProgress(reply);
    return isRefused ? this.failed(reply.problem) : { ok: true, key: this.key };
  }

  /** Asks that the run end. It may still be finishing a write when this returns. */
  async cancel(signal?: AbortSignal): Promise<Submission> {
    const { key } = this;
    const reply = await this.#persist({ key, cancels: true, signal });
    if (reply.kind !== "problem") return { ok: true, key };
    if (reply.problem.code !== "wrong_state" || !this.#hasLostReply) return this.failed(reply.problem);
    // What ended the run may be this very cancel, in the attempt whose reply was lost.
    const ending = await this.#persist({ key, signal });
    if (ending.kind !== "problem") return this.failed(reply.problem);
    if (ending.problem.reason === "cancelled") return { ok: true, key };
    return this.failed(ending.problem.invocation_id === key ? reply.problem : ending.problem);
  }

  /** Starts the run if need be, and follows it to its end. */
  async finish(detached: boolean | undefined, signal?: AbortSignal): Promise<Outcome> {
    const { key } = this;
    const ask = { key, body: this.#isStarted ? undefined : this.#body, detached, signal };
    // Under a key of its own, that holds even where the 202 is lost.
    this.#isFresh ||= detached === true && this.#madeItsKey && !this.#mayHaveRun;
    let reply = await this.#persist(ask);
    const endsAt = performance.now() + this.#settings.followSeconds * 1000;
    while (reply.kind === "accepted" || isInProgress(reply)) {
      this.#isStarted = true;
      this.#isFresh ||= reply.kind === "accepted";
      const waitMs = reply.kind === "problem" ? waitOf(reply.problem, 0) : FIRST_POLL_MS;
      if (reply.kind === "problem" && performance.now() + waitMs > endsAt) break;
      await pause(waitMs, signal);
      reply = await this.#persist({ key, signal }, endsAt);
    }
    const outcome: Outcome =
      reply.kind === "completed" ? { ok: true, key, ...reply.answer } : this.failed(reply.problem);
    return this.#handOver(outcome);
  }

  /** The server calls every stored result a replay, even one that a poll reads for the first time. */
  #handOver(outcome: Outcome): Outcome {
    const marked = outcome.ok ? [outcome, outcome.result] : [outcome.problem];
    if (!this.#isFresh || marked[0]?.replayed === undefined) return outcome;
    this.#isFresh = false;
    for (const part of marked) if (part) part.replayed = false;
    return outcome;
  }

  /** Repeats one request for as long as that can help and the bounds allow. */
  async #persist(ask: Ask, endsAt: number = Number.POSITIVE_INFINITY): Promise<Reply> {
    for (let attempt = 1; !ask.signal?.aborted; attempt++) {
      const reply = await exchange(this.#settings, { ...ask, thread: this.#thread });
      this.#mayHaveRun ||= reply.kind !== "problem" || reply.problem.effects !== "none";
      if (reply.kind !== "problem" || isInProgress(reply)) return reply;
      const waitMs = retryWaitOf(this.#settings, reply.problem, attempt);
      if (waitMs === undefined || performance.now() + waitMs > endsAt) return reply;
      this.#hasLostReply ||= reply.problem.effects !== "none";
      await pause(waitMs, ask.signal);
    }
    return this.#mayHaveRun ? ABORTED : { ...ABORTED, problem: { ...ABORTED.problem, effects: "none" } };
  }

  /** A refusal's `effects: "none"` is about that one request, unless it names the run. */
  failed(problem: Problem): Failed {
    const { key } = this;
    const isTooSure = this.#mayHaveRun && problem.effects === "none" && problem.invocation_id !== key;
    const doubt = { effects: "unknown", next_action: `${problem.next_action} ${MAY_HAVE_RUN}` } as const;
    return { ok: false, key, problem: { ...problem, ...(isTooSure && doubt) } };
  }
}

function isInProgress(reply: Reply): boolean {
  return reply.kind === "problem" && reply.problem.code === "in_progress" && reply.problem.retryable;
}

/** A header would lose the spaces, and so join two threads. */
function isThreadKey(thread: unknown): boolean {
  if (typeof thread !== "string" || /^ | $|[\p{Cc}\p{Cs}]/u.test(thread)) return false;
  return thread !== "" && new TextEncoder().encode(thread).length <= MAX_THREAD_KEY_BYTES;
}

/** How long to wait once `attempt` requests in a row have failed. Undefined where it is time to give up. */
export function retryWaitOf(
  { maxAttempts, maxWaitSeconds }: Settings,
  problem: Problem,
  attempt: number,
): number | undefined {
  const { retryable, retry_after_seconds = 0 } = problem;
  if (!retryable || attempt >= maxAttempts || retry_after_seconds > maxWaitSeconds) return undefined;
  return waitOf(problem, Math.min(2 ** (attempt - 1), LONGEST_BACKOFF_SECONDS, maxWaitSeconds));
}

/** Jitter only ever lengthens a wait. */
function waitOf({ retry_after_seconds = 0 }: Problem, atLeastSeconds: number): number {
  return Math.max(retry_after_seconds, atLeastSeconds) * 1000 * (1 + Math.random() * JITTER);
}

/** Browsers offer `randomUUID` only to secure pages. */
function newKey(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return uuidFromDigest(Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(""));
}
