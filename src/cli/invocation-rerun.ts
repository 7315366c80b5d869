import { loadProject } from "../project/load.ts";
import { stringifyJson } from "../protocol/json.ts";
import {
  type ComparedCall,
  type Comparison,
  compare,
  endingsDiffer,
  type Fate,
  type ShownEnding,
} from "../rehearsal/comparison.ts";
import { shown } from "../rehearsal/difference.ts";
import { readPastRun } from "../rehearsal/past-run.ts";
import { type Answerer, rerun } from "../rehearsal/rerun.ts";
import { visible } from "../system/visible.ts";
import { uuidArgument } from "./arguments.ts";
import { type CommonOptions, counted, printJson, unwrap } from "./output.ts";
import { withStorage } from "./with-storage.ts";

const ANSWERS: Record<Answerer, string> = {
  tool: "read again",
  original: "not sent: it got the original's answer",
  stub: "not sent: it got a stub",
};

export async function rerunInvocation(options: CommonOptions & { id: string }): Promise<number> {
  const key = uuidArgument("--id", options.id);
  const original = unwrap(await withStorage(options.project, (storage) => readPastRun(storage, key)));
  const project = await loadProject({ dir: options.project, env: process.env });
  const comparison = compare(original, await rerun(project, original));
  if (options.json) printJson(comparison);
  else for (const line of describe(comparison)) console.log(visible(line));
  return 0;
}

function* describe({
  rehearsal_of,
  differs,
  calls,
  original,
  rehearsed,
  tokens,
}: Comparison): Generator<string> {
  yield* [
    `REHEARSAL of the run ${rehearsal_of}, under today's project`,
    "- the original   + the rehearsal",
    "",
  ];
  for (const call of calls) yield* describeCall(call);
  if (endingsDiffer(original, rehearsed))
    yield* [`- ${describeEnding(original)}`, `+ ${describeEnding(rehearsed)}`];
  else yield `  ${describeEnding(rehearsed)}`;
  yield "";
  yield differs ? "The rehearsal differs from the original." : "The rehearsal did what the original did.";
  yield `It was no real run: nothing was stored, and no write was sent. The model used ${counted(tokens, "token")}.`;
}

function* describeCall({
  tool,
  arguments: args,
  differs,
  original,
  rehearsed,
}: ComparedCall): Generator<string> {
  const call = `${tool} ${shown(args)}`;
  if (differs && original) yield `- ${call}: ${describeFate(original)}`;
  if (!rehearsed) return;
  const { answered_by, verdict } = rehearsed;
  const fate = verdict && !original?.verdict ? { ...rehearsed, verdict: "taken as approved" } : rehearsed;
  yield `${differs ? "+" : " "} ${call}: ${describeFate(fate)}${answered_by ? ` (${ANSWERS[answered_by]})` : ""}`;
}

function describeFate({ decision, policies, verdict, code, results }: Fate): string {
  const by = decision !== "allow" && policies.length > 0 ? ` by ${policies.join(" and ")}` : "";
  return [decision + by, verdict, code, results !== undefined && `gave ${shown(results)}`]
    .filter(Boolean)
    .join(", ");
}

/** An answer is given whole, since its wording is often what a rehearsal is for. */
function describeEnding({ ending, reason, detail, response }: ShownEnding): string {
  return `${ending}${reason ? ` (${reason})` : ""}: ${detail ?? stringifyJson(response)}`;
}
