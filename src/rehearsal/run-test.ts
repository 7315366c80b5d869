import { dirname, join } from "node:path";
import { ProjectFiles } from "../project/files.ts";
import { Findings } from "../project/findings.ts";
import { isGateway } from "../project/load-mcp.ts";
import type { RehearsedLayout } from "../project/load-rules.ts";
import { candidatesOf, type Providers } from "../project/providers.ts";
import { type Test, testSchema } from "../project/test-file.ts";
import type { Diagnostic, SourceText } from "../protocol/diagnostic.ts";
import { readCalls } from "../providers/calls.ts";
import { readToml } from "../system/toml.ts";
import { arrivalOf, unknownName } from "./arrival.ts";
import { Difference } from "./difference.ts";
import { checkArrival, checkCalls, checkEnding, checkRest } from "./expectations.ts";
import { Playback } from "./playback.ts";
import type { Arrival } from "./rehearse.ts";

export interface Fault extends Pick<Diagnostic, "file" | "line" | "message"> {
  details?: string[];
}

export interface Bench {
  dir: string;
  layout: RehearsedLayout;
  /** The providers that take the model's turns, in place of the steps. */
  live?: Providers;
}

/** Gives all that is wrong with a test's file, or else its first difference. It passes where there is nothing. */
export async function runTest(bench: Bench, source: SourceText): Promise<Fault[]> {
  const { value: test, diagnostics, lineOf } = readToml(source, testSchema);
  if (!test) return diagnostics;
  try {
    await play(bench, withPayload(test, bench.dir, source.file));
    return [];
  } catch (error) {
    if (!(error instanceof Difference)) throw error;
    return [{ file: source.file, line: lineOf(error.path), message: error.message, details: error.details }];
  }
}

function withPayload(test: Test, dir: string, testFile: string): Test {
  if (test.payload_file === undefined) return test;
  const file = join(dirname(testFile), test.payload_file);
  const findings = new Findings();
  const source = new ProjectFiles(dir, findings).read(file);
  if (source) return { ...test, payload: source.text };
  const cause = findings.all[0]?.message ?? "It does not exist. Give its path from the test's own folder.";
  throw new Difference(["payload_file"], `${file} cannot be used. ${cause}`);
}

async function play({ layout, live }: Bench, test: Test): Promise<void> {
  const nowMs = [test.now ?? []].flat()[0]?.getTime() ?? Date.now();
  const playback = new Playback(layout, test, nowMs, live);
  const arrival = arrivalOf(layout, test, nowMs);
  if ("kind" in arrival) {
    checkEnding(test, arrival, playback, false);
    checkArrival(test, { input: { payload: null } });
    return checkRest(test, playback, arrival);
  }
  requireRunnable({ layout, live }, test, arrival);
  checkArrival(test, arrival);
  // A stand-in that cannot go on is usually the result of an earlier difference, which is the one to show.
  const checked = async <Result>(playing: Promise<Result>): Promise<Result> => {
    const result = await playing.catch((error) => {
      if (error instanceof Difference) checkCalls(playback, true);
      throw error;
    });
    checkCalls(playback, false);
    return result;
  };
  if (isGateway(arrival.agent)) {
    await checked(playSession(playback, test, arrival));
    return checkRest(test, playback);
  }
  const ending = await checked(playback.play(arrival));
  checkEnding(test, ending, playback, live !== undefined);
  checkRest(test, playback, ending);
}

function requireRunnable({ layout, live }: Omit<Bench, "dir">, { earlier }: Test, { agent }: Arrival): void {
  const { name, settings, toolbox } = agent;
  if (layout.unenforced.get(name)?.length && !settings.accept_unenforced)
    throw new Difference([], `The agent ${name} has rules that cannot be enforced. Run sekisho check.`);
  if (live && settings.mode === "reason" && candidatesOf(live, settings).length === 0)
    throw new Difference([], `--live needs a model for ${name}, and no provider is configured. Set its key.`);
  for (const [key, tools] of [
    ["day", Object.keys(earlier.day ?? {})],
    ["session", Object.keys(earlier.session ?? {})],
    ["in_doubt", earlier.in_doubt ?? []],
  ] as const) {
    const unknown = tools.find((tool) => !toolbox.tools.has(tool));
    if (unknown) throw unknownName(["earlier", key, unknown], "tool", unknown, toolbox.tools.keys());
  }
  if (earlier.session && !isGateway(agent))
    throw new Difference(["earlier", "session"], `Only a gateway agent has a session, and ${name} is none.`);
}

/** Each step is a run of its own, as each of a client's calls is. */
async function playSession(playback: Playback, test: Test, arrival: Arrival): Promise<void> {
  const { labels: _, ...ofEnding } = test.expect;
  const [key] = Object.keys(ofEnding);
  if (key === "ending" && ofEnding.ending === "refused")
    throw new Difference(["expect", key], `The caller ${arrival.caller} is not refused.`);
  const misplaced = key ? ["expect", key] : test.input === undefined ? undefined : ["input"];
  if (misplaced || playback.callSteps.length === 0)
    throw new Difference(
      misplaced ?? [],
      "A gateway agent has no input and no ending. Give its calls as steps.",
    );
  for (const { step } of playback.callSteps) {
    const [call] = readCalls([{ id: undefined, name: step.call, arguments: step.arguments }], 0);
    const payload = { tool: step.call ?? "", arguments: call?.input ?? null };
    await playback.play({ ...arrival, input: { ...arrival.input, payload } });
  }
}
