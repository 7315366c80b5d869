import type { Project } from "../project/project.ts";
import { type Candidate, candidatesOf } from "../project/providers.ts";
import type { Json } from "../protocol/json.ts";
import { checkLive, type LiveReport } from "../providers/live-check.ts";
import { createRedactor } from "../secrets/redactor.ts";
import { SetupError } from "../system/setup-error.ts";
import { visible } from "../system/visible.ts";
import { counted } from "./output.ts";

const LONGEST_MESSAGE = 500;

/** Checks every provider with its own model, and with each that an agent asks of it. */
export async function checkProvidersLive(project: Project): Promise<LiveReport[]> {
  const wanted = new Map<string, Candidate & { needsSchema: boolean }>();
  const want = (candidate: Candidate, needsSchema: boolean): void => {
    const key = `${candidate.provider.name} ${candidate.provider.format} ${candidate.model}`;
    wanted.set(key, { ...candidate, needsSchema: needsSchema || wanted.get(key)?.needsSchema === true });
  };
  for (const { settings, outputSchema } of project.agents.values()) {
    for (const candidate of candidatesOf(project, settings))
      want(candidate, settings.mode === "reason" && outputSchema !== undefined);
  }
  for (const provider of [project.provider, ...project.providers.values()]) {
    const isUnused = provider && ![...wanted.values()].some((each) => each.provider === provider);
    if (isUnused) want({ provider, model: provider.defaultModel }, false);
  }
  if (wanted.size === 0)
    throw new SetupError(
      "No model provider is configured. Set a provider's key, or add a [providers] table.",
    );
  const reports = await Promise.all(
    Array.from(wanted.values(), ({ provider, model, needsSchema }) =>
      checkLive(provider, model, needsSchema),
    ),
  );
  // A provider may quote the key that it refuses.
  return createRedactor(project.knownSecrets).json(reports as unknown as Json) as unknown as LiveReport[];
}

export function printLiveReport({ provider, api, model, ok, steps, tokens, elapsed_ms }: LiveReport): void {
  const spent = `${(elapsed_ms / 1000).toFixed(1)} s, ${counted(tokens, "token")}`;
  const lines = [`${provider} (${api}, ${model}) ${ok ? "works" : "failed"}: ${spent}.`];
  for (const { name, result, detail, provider_message } of steps) {
    lines.push(`  ${result.padEnd(8)} ${name}${detail ? `: ${detail}` : ""}`);
    if (provider_message) lines.push(`${" ".repeat(11)}Cause: ${provider_message.slice(0, LONGEST_MESSAGE)}`);
  }
  console.log(`\n${lines.map(visible).join("\n")}`);
}
