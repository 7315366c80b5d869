import { limitOf } from "../gate/limits.ts";
import type { DailyGrant } from "../gate/run-log.ts";
import type { FailureReason } from "../problems/failure-reasons.ts";
import type { Json } from "../protocol/json.ts";
import { toNanoUsd, toUsd } from "../protocol/money.ts";
import { unlessEmpty } from "../providers/answer-text.ts";
import { historyFor } from "../providers/handover.ts";
import type {
  Author,
  Exchange,
  ModelFailure,
  ModelOutcome,
  ModelReply,
  ModelRequest,
  Pricer,
  Provider,
  Usage,
} from "../providers/provider.ts";
import { INLINE_BYTES } from "../system/pool/heavy-job.ts";
import type { Run } from "./context.ts";
import type { Opening } from "./converse.ts";
import { reserveForToday } from "./daily.ts";
import { failRun, type Interruption } from "./ending.ts";
import { askInTurn } from "./fallback.ts";
import { BYTES_PER_TOKEN, estimateTokens } from "./prompt-size.ts";
import { askWithinWindow } from "./within-window.ts";

const MAX_PROVIDER_MESSAGE_LENGTH = 500;
const LEAST_OUTPUT_TOKENS = 16;

interface Reservation {
  promptTokens: number;
  outputTokens: number;
  daily?: DailyGrant;
  pricer?: Pricer;
}

/** Gets and records one model reply, within the run's budgets, retrying what time can mend. */
export async function infer(
  run: Run,
  turn: number,
  opening: Opening,
  history: Exchange[],
): Promise<ModelReply> {
  const { system, user, tools, outputSchema } = opening;
  return askInTurn(run, opening, (candidate, patienceMs) =>
    askWithinWindow(
      run,
      turn,
      candidate,
      { system, user, tools, history },
      async ({ prompt, outputTokens }) => {
        const { provider, model } = candidate;
        const author = { provider: provider.name, format: provider.format, model };
        const question = { ...prompt, model, outputSchema, history: historyFor(author, prompt.history) };
        const pricer = await provider.pricerFor?.(model);
        const reservation = await reserve(run, estimateTokens(question), pricer);
        const request = { ...question, maxOutputTokens: Math.min(reservation.outputTokens, outputTokens) };
        const endSpan = run.trace?.modelCalled(provider.name, request);
        const outcome = unlessEmpty(await attempt(run, provider, request, patienceMs), request);
        const recorded = settle(run, { turn, ...author }, reservation, outcome);
        endSpan?.(recorded);
        if (recorded.ok) return recorded;
        return { failure: recorded.failure, giveUp: asEnding(run, recorded.failure, reservation) };
      },
    ),
  );
}

async function attempt(
  { control, clock }: Run,
  provider: Provider,
  request: ModelRequest,
  patienceMs: number | undefined,
): Promise<ModelOutcome> {
  if (patienceMs === undefined) return provider.complete(request, control.signal);
  const patience = new AbortController();
  const giveUp = (): void => patience.abort();
  const callOff = clock.after(patienceMs, giveUp);
  if (control.signal.aborted) giveUp();
  control.signal.addEventListener("abort", giveUp);
  try {
    return await provider.complete(request, patience.signal);
  } finally {
    callOff();
    control.signal.removeEventListener("abort", giveUp);
  }
}

/** Ends the run before a large message is stored, where that alone is more than the run may spend. */
export function requireBudgetFor({ rules }: Run, message: string): void {
  const bytes = Buffer.byteLength(message);
  const tokens = Math.ceil(bytes / BYTES_PER_TOKEN);
  const limit = limitOf(rules(), "max_total_tokens");
  if (bytes <= INLINE_BYTES || tokens <= limit) return;
  const detail = `The input alone needs about ${tokens} tokens, and max_total_tokens is ${limit}. Send less, or trim it with payload_fields.`;
  throw failRun("budget_exhausted", detail);
}

async function reserve(run: Run, promptTokens: number, pricer: Pricer | undefined): Promise<Reservation> {
  const { rules, log } = run;
  const max_total_tokens = limitOf(rules(), "max_total_tokens");
  const max_output_tokens = limitOf(rules(), "max_output_tokens");
  const available = max_total_tokens - log.state.usedTokens - log.state.uncertainTokens;
  const least = promptTokens + Math.min(LEAST_OUTPUT_TOKENS, max_output_tokens);
  if (available < least) {
    const left = `${Math.max(0, available)} of the run's ${max_total_tokens} are left`;
    throw failRun("budget_exhausted", `The next model call needs about ${least} tokens, and ${left}.`);
  }
  const wanted = Math.min(available, promptTokens + max_output_tokens);
  const daily = await reserveForToday(run, { promptTokens, least, wanted }, pricer);
  return { promptTokens, outputTokens: (daily?.tokens ?? wanted) - promptTokens, daily, pricer };
}

function settle(
  run: Run,
  call: Author & { turn: number },
  reservation: Reservation,
  raw: ModelOutcome,
): ModelOutcome {
  const outcome = run.services.redactor.json(raw as unknown as Json) as unknown as ModelOutcome;
  const reserved = reservation.promptTokens + reservation.outputTokens;
  const usage: Usage | undefined = outcome.ok ? outcome.reply.usage : outcome.failure.usage;
  const uncertain = !usage && (outcome.ok || outcome.failure.mayHaveSpent) ? reserved : 0;
  const exactCost = usage && (reservation.pricer?.(usage) ?? usage.cost_usd);
  const cost_usd = exactCost && toUsd(toNanoUsd(exactCost));
  if (outcome.ok)
    run.log.record({ type: "model_replied", ...call, reply: outcome.reply, reserved, cost_usd });
  else {
    const { kind, detail, providerMessage } = outcome.failure;
    run.log.record({
      type: "model_failed",
      ...call,
      kind,
      detail,
      // Cut only now, since the redactor would not know half a secret.
      provider_message: providerMessage?.slice(0, MAX_PROVIDER_MESSAGE_LENGTH).toWellFormed(),
      usage,
      uncertain,
      cost_usd,
    });
  }
  // Charging the day for each attempt that an outage swallows would keep the agent down long after it.
  const isOutage = !outcome.ok && outcome.failure.kind === "unavailable" && !run.control.signal.aborted;
  if (usage) reservation.daily?.settle(usage.prompt_tokens + usage.completion_tokens);
  else if (isOutage || uncertain === 0) reservation.daily?.settle(0);
  return outcome;
}

function asEnding(
  { rules }: Run,
  { kind, detail }: ModelFailure,
  { outputTokens }: Reservation,
): Interruption {
  if (kind === "truncated" && outputTokens < limitOf(rules(), "max_output_tokens")) {
    return failRun(
      "budget_exhausted",
      `The token budget left ${outputTokens} for the model's reply, which was cut off.`,
    );
  }
  const reasons: Partial<Record<typeof kind, FailureReason>> = {
    truncated: "model_truncated",
    refused: "model_refused",
  };
  return failRun(reasons[kind] ?? "provider_error", detail);
}
