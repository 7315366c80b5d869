import { canonicalJson, type JsonObject, memberOf } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { textOfReply } from "./answer-text.ts";
import { callsOf } from "./calls.ts";
import type { Exchange, ModelReply, ModelRequest, Provider } from "./provider.ts";
import { jsonTextOf } from "./structured-output.ts";

const TIMEOUT_MS = 60_000;
const OUTPUT_TOKENS = 2048;
const MOST_TOOL_TURNS = 3;

// The tool is answered here, so nothing happens outside. Only its result tells the model the word.
const WORD = "heron";
const ARGUMENTS = { locker: { row: 7, tags: ["blue"] } };
const LOCKER = closed({ row: { type: "integer" }, tags: { type: "array", items: { type: "string" } } });
const TOOL = {
  name: "open_locker",
  description: "Gives the word in a locker.",
  parameters: closed({ locker: LOCKER }),
};
const TOOL_LOOP = {
  system: "You are being tested. Use the tool that you are given, then answer briefly.",
  user: `Call ${TOOL.name} with the arguments ${JSON.stringify(ARGUMENTS)}. Then tell me the word in it.`,
  tools: [TOOL],
};
const outputSchema = closed({ sum: { type: "integer" } });
const TYPED_ANSWER = {
  system: `Answer with JSON alone, which fits this JSON Schema: ${JSON.stringify(outputSchema)}`,
  user: "What is the sum of 2 and 3?",
  tools: [],
  outputSchema,
};

interface LiveStep {
  name: "tool call" | "structured argument" | "answer" | "tool result" | "output schema";
  /** A `warning` may be only the model's judgement, or is about something that no agent needs. */
  result: "ok" | "warning" | "failed";
  detail?: string;
  provider_message?: string;
}

export interface LiveReport {
  provider: string;
  api: string;
  model: string;
  ok: boolean;
  steps: LiveStep[];
  /** What the provider reported for all the steps. */
  tokens: number;
  elapsed_ms: number;
}

type Ask = (
  step: LiveStep["name"],
  prompt: Omit<ModelRequest, "model" | "maxOutputTokens">,
) => Promise<ModelReply | undefined>;

/** Takes a model through one small tool loop and one typed answer. */
export async function checkLive(
  provider: Provider,
  model: string,
  needsSchema: boolean,
): Promise<LiveReport> {
  const startedAt = performance.now();
  const steps: LiveStep[] = [];
  let tokens = 0;
  const ask: Ask = async (name, prompt) => {
    const signal = AbortSignal.timeout(provider.timeoutMs ?? TIMEOUT_MS);
    const outcome = await provider.complete({ ...prompt, model, maxOutputTokens: OUTPUT_TOKENS }, signal);
    const { usage } = outcome.ok ? outcome.reply : outcome.failure;
    tokens += (usage?.prompt_tokens ?? 0) + (usage?.completion_tokens ?? 0);
    if (outcome.ok) return outcome.reply;
    const detail = signal.aborted ? "The model gave no reply in time." : outcome.failure.detail;
    steps.push({ name, result: "failed", detail, provider_message: outcome.failure.providerMessage });
    return undefined;
  };
  await tryToolLoop(ask, steps);
  // A provider that never replied would only fail again.
  if (tokens > 0 || steps[0]?.result === "ok") await tryTypedAnswer(ask, steps);
  const last = steps.at(-1);
  if (!needsSchema && last?.name === "output schema" && last.result === "failed") last.result = "warning";
  const ok = steps.every(({ result }) => result !== "failed");
  const elapsed_ms = Math.round(performance.now() - startedAt);
  return { provider: provider.name, api: provider.format, model, ok, steps, tokens, elapsed_ms };
}

async function tryToolLoop(ask: Ask, steps: LiveStep[]): Promise<void> {
  const history: Exchange[] = [];
  let reply = await ask("tool call", { ...TOOL_LOOP, history });
  if (!reply) return;
  const call = callsOf(reply).find(({ name }) => name === TOOL.name);
  const noCall =
    "The model did not call the tool. Choose one that can, and turn on its server's tool-call parser.";
  steps.push(judge("tool call", call !== undefined, "failed", noCall));
  if (!call) return;
  const isExact = canonicalJson(call.input) === canonicalJson(ARGUMENTS);
  steps.push(judge("structured argument", isExact, "warning", "The arguments were not those asked for."));

  while (reply.stop_reason !== "end_turn" && history.length < MOST_TOOL_TURNS) {
    const content = JSON.stringify({ word: WORD });
    history.push({ reply, results: callsOf(reply).map(({ id }) => ({ id, content, isError: false })) });
    reply = await ask("answer", { ...TOOL_LOOP, history });
    if (!reply) return;
  }
  const hasAnswered = reply.stop_reason === "end_turn";
  const looping = "The model kept calling the tool. Check that its chat template shows it tools' results.";
  steps.push(judge("answer", hasAnswered, "failed", looping));
  if (!hasAnswered) return;
  const hasWord = textOfReply(reply).toLowerCase().includes(WORD);
  steps.push(judge("tool result", hasWord, "warning", "The answer does not use what the tool returned."));
}

async function tryTypedAnswer(ask: Ask, steps: LiveStep[]): Promise<void> {
  const reply = await ask("output schema", { ...TYPED_ANSWER, history: [] });
  if (!reply) return;
  const parsed = parseJson(jsonTextOf(reply));
  const fits = parsed.ok && Number.isInteger(memberOf(parsed.value, "sum"));
  steps.push(judge("output schema", fits, "failed", "The answer was not JSON that fits the schema."));
}

function judge(name: LiveStep["name"], holds: boolean, result: LiveStep["result"], detail: string): LiveStep {
  return holds ? { name, result: "ok" } : { name, result, detail };
}

function closed(properties: JsonObject): JsonObject {
  return { type: "object", properties, required: Object.keys(properties), additionalProperties: false };
}
