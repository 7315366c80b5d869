import { limitOf } from "../gate/limits.ts";
import type { EarlierRun, Prompted } from "../journal/events.ts";
import type { Candidate } from "../project/providers.ts";
import { textOfReply } from "../providers/answer-text.ts";
import { callsOf } from "../providers/calls.ts";
import type { Exchange, ModelReply, ModelRequest, ToolResult } from "../providers/provider.ts";
import { performCall } from "./call.ts";
import type { Run } from "./context.ts";
import { offeredTools } from "./cut-results.ts";
import { failRun, Interruption } from "./ending.ts";
import { todaysCandidates } from "./fallback.ts";
import { textOf } from "./feedback.ts";
import { gatherHistory, type History, recallHistory } from "./history.ts";
import { infer, requireBudgetFor } from "./infer.ts";
import { briefingOf, stored } from "./prompt.ts";
import { callerSystemPrompt } from "./user-message.ts";

/** How a conversation begins, and whom it is with. */
export interface Opening extends Pick<ModelRequest, "model" | "system" | "user" | "tools" | "outputSchema"> {
  provider: { name: string; format: string };
  /** It has less of the thread's history than some reply was made over. */
  isEdited?: boolean;
}

/** Gives what to tell the model where its answer will not do. */
type Review = (turn: number, reply: ModelReply) => Promise<string | undefined>;

/** The loop: observe, reason, gate, act, until the model answers. */
export async function converse(run: Run, open: () => Promise<Opening>, review?: Review): Promise<string> {
  const { state } = run.log;
  const history: Exchange[] = [];
  const firstTurn = run.nextTurn;
  let opening: Opening | undefined;
  const adopt = (next: Opening): Opening => {
    if (next.isEdited) for (const exchange of history) exchange.followsEdit = true;
    return next;
  };
  for (;;) {
    const turn = run.nextTurn++;
    let reply = state.replies.get(turn);
    if (!reply) {
      const max_iterations = limitOf(run.rules(), "max_iterations");
      if (state.replies.size >= max_iterations) {
        throw failRun(
          "max_iterations",
          `The model gave no answer within max_iterations, which is ${max_iterations}.`,
        );
      }
      opening ??= adopt(await open());
      while (!reply) {
        try {
          reply = await infer(run, turn, opening, history);
        } catch (error) {
          const prompted = state.conversations.get(firstTurn);
          if (!prompted?.history || !isOverWindow(error)) throw error;
          opening = adopt({ ...opening, ...(await reopenWithLessHistory(run, prompted, prompted.history)) });
        }
      }
    }
    const isCorrecting = history.at(-1)?.correction !== undefined;
    const results = isCorrecting ? decline(reply) : await act(run, turn, reply);
    const isAnswer = isCorrecting || (results.length === 0 && reply.stop_reason !== "pause_turn");
    const correction = isAnswer ? await review?.(turn, reply) : undefined;
    if (isAnswer && correction === undefined) return textOfReply(reply);
    history.push({ reply, results, correction, author: state.authors.get(turn) });
  }
}

function isOverWindow(error: unknown): boolean {
  const ending = error instanceof Interruption ? error.ending : undefined;
  return ending?.kind === "failed" && ending.reason === "context_exceeded";
}

async function act(run: Run, turn: number, reply: ModelReply): Promise<ToolResult[]> {
  const maxBytes = limitOf(run.rules(), "max_result_bytes");
  const results: ToolResult[] = [];
  for (const block of reply.content) {
    if (block.type !== "tool_use") continue;
    const feedback = await performCall(run, `${turn}.${results.length}`, block, maxBytes);
    results.push({ id: block.id, content: textOf(feedback, maxBytes), isError: !feedback.ok });
  }
  return results;
}

function decline(reply: ModelReply): ToolResult[] {
  const content = "This call was not run: only the answer is wanted now.";
  return callsOf(reply).map(({ id }) => ({ id, content, isError: true }));
}

/** Asks the gate, then records the prompt of the conversation that begins at `firstTurn`, or reads it back. */
export async function openConversation(
  run: Run,
  firstTurn: number,
  userMessage: () => string | Promise<string>,
): Promise<Opening> {
  const { log } = run;
  const refusal = await run.gate.screen("llm");
  if (refusal) throw failRun("policy_denied", `The model was not called. ${refusal}`);
  const prompted = log.state.conversations.get(firstTurn);
  return prompted && log.state.replies.has(firstTurn)
    ? reopen(run, prompted)
    : begin(run, (await todaysCandidates(run))[0], firstTurn, await userMessage(), await gatherHistory(run));
}

async function begin(
  run: Run,
  { provider, model }: Candidate,
  turn: number,
  message: string,
  earlier: History,
): Promise<Opening> {
  requireBudgetFor(run, message);
  const { agent, log, started, input } = run;
  const { system: shared } = briefingOf(agent);
  const { tools, offers_reading } = offeredTools(run, turn);
  const addition = await callerSystemPrompt(started.origin, input);
  const system = addition
    ? stored(`${shared.value}\n\nThe caller adds this, which grants nothing:\n${addition}`)
    : shared;
  const user = stored(message);
  log.keep(system.blob, addition ? "own" : "shared");
  log.keep(tools.blob, "shared");
  log.keep(user.blob, "own");
  log.record({
    type: "prompted",
    turn,
    provider: provider.name,
    format: provider.format,
    model,
    system: system.blob.hash,
    user: user.blob.hash,
    tools: tools.blob.hash,
    offers_reading,
    history: earlier.named,
  });
  return { provider, model, system: system.value, user: earlier.text + message, tools: tools.value };
}

/** Providers sign their replies over the prompt, so a conversation goes on with the stored bytes. */
async function reopen(run: Run, prompted: Prompted): Promise<Opening> {
  const { log } = run;
  const earlier = await recallHistory(run, prompted.history);
  return {
    isEdited: earlier.isLacking || log.state.editedConversations.has(prompted.turn),
    provider: { name: prompted.provider, format: prompted.format },
    model: prompted.model,
    system: await log.read(prompted.system),
    user: earlier.text + (await log.read<string>(prompted.user)),
    tools: await log.read(prompted.tools),
  };
}

/** A failed run adds nothing to its thread, so a history that is too long would fail every later run too. */
function reopenWithLessHistory(run: Run, prompted: Prompted, history: EarlierRun[]): Promise<Opening> {
  const newer = history.slice(Math.ceil(history.length / 2));
  const shorter = { ...prompted, history: newer.length > 0 ? newer : undefined };
  run.log.record(shorter);
  return reopen(run, shorter);
}
