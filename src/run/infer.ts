import type { FailureReason } from "../problems/failure-reasons.ts";
import { type Json, stringifyJson } from "../protocol/json.ts";
import type {
  ModelFailure,
  ModelOutcome,
  ModelReply,
  ModelRequest,
  Provider,
  Usage,
} from "../providers/provider.ts";
import { Stopper } from "../system/stopper.ts";
import type { DailyGrant, Run } from "./context.ts";
import { failure, type Interruption, outage } from "./ending.ts";

// Generous for English and about right for other scripts, so that an estimate errs on the high side.
const MAX_PROVIDER_MESSAGE_LENGTH = 500;
const BYTES_PER_TOKEN = 3;
const LEAST_OUTPUT_TOKENS = 16;
const LEAST_PATIENCE_MS = 240_000;
const RETRY_WAITS_MS = [500, 1000, 2000];

type Question = Omit<ModelRequest, "maxOutputTokens">;

interface Reservation {
  promptTokens: number;
  outputTokens: number;
  daily?: DailyGrant;
}

/** Gets and records one model reply, within the run's budgets, retrying what time can mend. */
export async function infer(
  run: Run,
  provider: Provider,
  turn: number,
  question: Question,
): Promise<ModelReply> {
  const { log, control, started } = run;
  const promptTokens = estimateTokens(question);
  const retryWaitsMs = [...RETRY_WAITS_MS];
  for (;;) {
    await log.commit();
    control.signal.throwIfAborted();
    const reservation = await reserve(run, promptTokens);
    const outcome = await attempt(run, provider, { maxOutputTokens: reservation.outputTokens, ...question });
    const recorded = await settle(run, turn, reservation, outcome);
    if (recorded.ok) return recorded.reply;
    control.signal.throwIfAborted();

    const { kind, retryAfterMs } = recorded.failure;
    const giveUp = asEnding(run, recorded.failure, reservation);
    if (kind !== "unavailable") throw giveUp;
    if (started.detached) throw outage(log.state.outageSinceMs, giveUp, retryAfterMs);
    const backoffMs = retryWaitsMs.shift();
    const waitMs = retryAfterMs ?? (backoffMs ?? 0) * (0.75 + Math.random() / 2);
    if (backoffMs === undefined || waitMs >= control.remainingMs) throw giveUp;
    await control.pause(waitMs);
  }
}

/** A provider that hangs is an outage too, so a detached run gives an attempt up before its own time is over. */
async function attempt(
  { agent, started, control }: Run,
  provider: Provider,
  request: ModelRequest,
): Promise<ModelOutcome> {
  if (!started.detached) return provider.complete(request, control.signal);
  const patience = new Stopper();
  const giveUp = (): void => patience.abort();
  const timer = setTimeout(giveUp, Math.max(LEAST_PATIENCE_MS, agent.timeoutMs * 0.8));
  if (control.signal.aborted) giveUp();
  control.signal.addEventListener("abort", giveUp);
  try {
    return await provider.complete(request, patience);
  } finally {
    clearTimeout(timer);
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

async function reserve({ agent, rules, log, services }: Run, promptTokens: number): Promise<Reservation> {
  const { max_total_tokens, max_output_tokens } = agent.settings;
  const available = max_total_tokens - log.state.usedTokens - log.state.uncertainTokens;
  const least = promptTokens + Math.min(LEAST_OUTPUT_TOKENS, max_output_tokens);
  if (available < least) {
    const left = `${Math.max(0, available)} of the run's ${max_total_tokens} are left`;
    throw failure("budget_exhausted", `The next model call needs about ${least} tokens, and ${left}.`);
  }
  const wanted = Math.min(available, promptTokens + max_output_tokens);
  // The allowance is the agent's and not the run's, so today's setting holds.
  const limit = (rules.at(-1)?.agent ?? agent).settings.daily_tokens;
  if (limit === undefined) return { promptTokens, outputTokens: wanted - promptTokens };
  const daily = await services.reserveDailyTokens(agent.name, { least, wanted, limit });
  if (daily) return { promptTokens, outputTokens: daily.tokens - promptTokens, daily };
  throw failure(
    "budget_exhausted",
    `The agent's daily_tokens of ${limit} are spent or reserved until 00:00 UTC.`,
  );
}

async function settle(
  run: Run,
  turn: number,
  reservation: Reservation,
  raw: ModelOutcome,
): Promise<ModelOutcome> {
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
  await reservation.daily?.settle(
    usage ? usage.prompt_tokens + usage.completion_tokens : isOutage ? 0 : uncertain,
  );
  return outcome;
}

function asEnding(
  { agent }: Run,
  { kind, detail }: ModelFailure,
  { outputTokens }: Reservation,
): Interruption {
  if (kind === "truncated" && outputTokens < agent.settings.max_output_tokens) {
    return failure(
      "budget_exhausted",
      `The token budget left ${outputTokens} for the model's reply, which was cut off.`,
    );
  }
  const reasons: Partial<Record<typeof kind, FailureReason>> = {
    truncated: "model_truncated",
    refused: "model_refused",
  };
  return failure(reasons[kind] ?? "provider_error", detail);
}
