import { limitOf } from "../gate/limits.ts";
import type { DailyGrant } from "../gate/run-log.ts";
import type { FailureReason } from "../problems/failure-reasons.ts";
import { type Json, stringifyJson } from "../protocol/json.ts";
import type {
  Exchange,
  ModelFailure,
  ModelOutcome,
  ModelReply,
  ModelRequest,
  Provider,
  Usage,
} from "../providers/provider.ts";
import type { Run } from "./context.ts";
import type { Opening } from "./converse.ts";
import { failRun, type Interruption } from "./ending.ts";
import { todaysCandidates } from "./fallback.ts";

// Generous for English and about right for other scripts, so that an estimate errs on the high side.
const MAX_PROVIDER_MESSAGE_LENGTH = 500;
const BYTES_PER_TOKEN = 3;
const LEAST_OUTPUT_TOKENS = 16;

type Question = Omit<ModelRequest, "maxOutputTokens">;

interface Reservation {
  promptTokens: number;
  outputTokens: number;
  daily?: DailyGrant;
}

/** Gets and records one model reply, within the run's budgets, retrying what time can mend. */
export async function infer(
  run: Run,
  turn: number,
  opening: Opening,
  history: Exchange[],
): Promise<ModelReply> {
  const { log, control, waits } = run;
  const { model, system, user, tools } = opening;
  const question = { model, system, user, tools, history };
  const promptTokens = estimateTokens(question);
  for (let tries = 1; ; tries++) {
    await log.commit();
    await waits.forTurn();
    const [{ provider }] = await todaysCandidates(run);
    const { name, format } = opening.provider;
    if (provider.name !== name || provider.format !== format)
      throw failRun("provider_error", `The run began with ${name}, and another provider is configured now.`);
    const reservation = await reserve(run, promptTokens);
    const outcome = await attempt(run, provider, { ...question, maxOutputTokens: reservation.outputTokens });
    const recorded = settle(run, turn, reservation, outcome);
    if (recorded.ok) return recorded.reply;
    control.signal.throwIfAborted();

    const giveUp = asEnding(run, recorded.failure, reservation);
    if (recorded.failure.kind !== "unavailable") throw giveUp;
    await waits.throughOutage({ giveUp, tries, retryAfterMs: recorded.failure.retryAfterMs });
  }
}

async function attempt(
  { control, waits, clock }: Run,
  provider: Provider,
  request: ModelRequest,
): Promise<ModelOutcome> {
  if (waits.modelPatienceMs === undefined) return provider.complete(request, control.signal);
  const patience = new AbortController();
  const giveUp = (): void => patience.abort();
  const callOff = clock.after(waits.modelPatienceMs, giveUp);
  if (control.signal.aborted) giveUp();
  control.signal.addEventListener("abort", giveUp);
  try {
    return await provider.complete(request, patience.signal);
  } finally {
    callOff();
    control.signal.removeEventListener("abort", giveUp);
  }
}

function estimateTokens({ system, user, tools, history }: Question): number {
  const exchanges = history.map(({ reply, results }) => [reply.message, results]);
  const bytes =
    Buffer.byteLength(system) +
    Buffer.byteLength(user) +
    Buffer.byteLength(stringifyJson([tools, exchanges]));
  return Math.ceil(bytes / BYTES_PER_TOKEN);
}

async function reserve({ agent, rules, log }: Run, promptTokens: number): Promise<Reservation> {
  const max_total_tokens = limitOf(rules(), "max_total_tokens");
  const max_output_tokens = limitOf(rules(), "max_output_tokens");
  const available = max_total_tokens - log.state.usedTokens - log.state.uncertainTokens;
  const least = promptTokens + Math.min(LEAST_OUTPUT_TOKENS, max_output_tokens);
  if (available < least) {
    const left = `${Math.max(0, available)} of the run's ${max_total_tokens} are left`;
    throw failRun("budget_exhausted", `The next model call needs about ${least} tokens, and ${left}.`);
  }
  const wanted = Math.min(available, promptTokens + max_output_tokens);
  // The allowance is the agent's and not the run's, so today's setting holds.
  const limit = (rules().at(-1)?.agent ?? agent).settings.daily_tokens;
  if (limit === undefined) return { promptTokens, outputTokens: wanted - promptTokens };
  const daily = await log.reserveDailyTokens({ least, wanted, limit });
  if (daily) return { promptTokens, outputTokens: daily.tokens - promptTokens, daily };
  throw failRun(
    "budget_exhausted",
    `The agent's daily_tokens of ${limit} are spent or reserved until 00:00 UTC.`,
  );
}

function settle(run: Run, turn: number, reservation: Reservation, raw: ModelOutcome): ModelOutcome {
  const outcome = run.services.redactor.json(raw as unknown as Json) as unknown as ModelOutcome;
  const reserved = reservation.promptTokens + reservation.outputTokens;
  const usage: Usage | undefined = outcome.ok ? outcome.reply.usage : outcome.failure.usage;
  const uncertain = !usage && (outcome.ok || outcome.failure.mayHaveSpent) ? reserved : 0;
  if (outcome.ok) run.log.record({ type: "model_replied", turn, reply: outcome.reply, reserved });
  else {
    const { kind, detail, providerMessage } = outcome.failure;
    run.log.record({
      type: "model_failed",
      turn,
      kind,
      detail,
      // Cut only now, since the redactor would not know half a secret.
      provider_message: providerMessage?.slice(0, MAX_PROVIDER_MESSAGE_LENGTH).toWellFormed(),
      usage,
      uncertain,
    });
  }
  // Charging the day for each attempt that an outage swallows would keep the agent down long after it.
  const isOutage = !outcome.ok && outcome.failure.kind === "unavailable" && !run.control.signal.aborted;
  reservation.daily?.settle(usage ? usage.prompt_tokens + usage.completion_tokens : isOutage ? 0 : uncertain);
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
