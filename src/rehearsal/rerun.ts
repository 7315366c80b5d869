// A past run's input under today's project. It is given no store, and makes only reads that nobody must approve.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { refusalToRun } from "../admission/calls.ts";
import { checkInputSchema } from "../admission/validate-input.ts";
import type { CallOrder } from "../gate/authorized-call.ts";
import type { Verdict } from "../gate/run-log.ts";
import type { CallRecord } from "../journal/run-state.ts";
import { openOutlets } from "../lifecycle/outlets.ts";
import { toolProblem } from "../problems/tool-problems.ts";
import { isGateway } from "../project/load-mcp.ts";
import type { Project } from "../project/project.ts";
import type { Json } from "../protocol/json.ts";
import type { FinalEnding } from "../run/ending.ts";
import { OUTSIDE_THE_POOL } from "../sandbox/probe.ts";
import { createGrowingRedactor } from "../secrets/growing-redactor.ts";
import { systemClock } from "../system/clock.ts";
import { SetupError } from "../system/setup-error.ts";
import type { ToolOutcome } from "../tools/effects.ts";
import { labelled } from "./arrival.ts";
import { MemoryLog, Past } from "./memory-log.ts";
import type { PastRun } from "./past-run.ts";
import { type Arrival, rehearse, type Stage } from "./rehearse.ts";

/** Where a call's answer came from. */
export type Answerer = "tool" | "original" | "stub";

export interface Rerun {
  log: MemoryLog;
  ending: FinalEnding;
  /** By call. */
  answerers: Map<string, Answerer>;
}

export async function rerun(project: Project, original: PastRun): Promise<Rerun> {
  const arrival = arrivalOf(project, original);
  const clock = systemClock;
  const past = new Past(original.earlier);
  const log: MemoryLog = new MemoryLog(past, clock, async ({ call }): Promise<Verdict> => {
    // Nobody is asked. What a person would say of a new call is unknown, and a yes shows more of the run.
    const { verdict = "approved", approver, reason } = twinOf(original, log, call)?.approval ?? {};
    return { verdict, approver, reason };
  });
  const redactor = createGrowingRedactor(project.knownSecrets);
  const evidenceDir = await mkdtemp(join(tmpdir(), "sekisho-rehearsal-"));
  const outlets = openOutlets(project, {
    ledger: OUTSIDE_THE_POOL,
    redactor,
    clock,
    callbacks: {},
    evidenceDir,
  });
  const answerers = new Map<string, Answerer>();
  const dispatch: Stage["dispatcher"]["dispatch"] = async (authorized, signal) => {
    const id = log.callUnderWay;
    const { decided, intent, approvalRequest } = log.state.calls.get(id) as CallRecord;
    // A callback lives in the program that embeds the server.
    const isHere = project.toolbox.tools.get(decided.tool)?.backend !== "callback";
    if (intent?.effect === "read" && !approvalRequest && isHere) {
      answerers.set(id, "tool");
      return outlets.dispatcher.dispatch(authorized, signal);
    }
    const twin = twinOf(original, log, id);
    answerers.set(id, twin?.intent ? "original" : "stub");
    return twin?.intent ? answerOf(original, twin) : markedStub(authorized.redeem());
  };
  try {
    const { history } = original;
    const stage = { log, past, clock, history, redactor, providers: project, dispatcher: { dispatch } };
    return { log, answerers, ending: await rehearse(arrival, stage) };
  } finally {
    await outlets.dispatcher.close();
    await outlets.egress.close();
    await rm(evidenceDir, { recursive: true, force: true });
  }
}

function arrivalOf(project: Project, { started, input }: PastRun): Arrival {
  const { origin, caller } = started;
  const agent = project.agents.get(started.agent);
  if (!agent || isGateway(agent) !== (started.mode === "gateway"))
    throw new SetupError(
      `The project no longer has the agent ${started.agent}, as this run knew it. Put it back.`,
    );
  const isCalled = origin !== "hook" && origin !== "schedule";
  const misfit = isCalled ? checkInputSchema(agent, input.payload as Json) : undefined;
  const refusal =
    misfit?.errors?.map(({ message }) => message).join(" ") ?? refusalToRun(project, agent)?.detail;
  if (refusal)
    throw new SetupError(`Today's project refuses this input, so nothing was rehearsed. ${refusal}`);
  return labelled(project, { agent, origin, caller, input });
}

/** The original's call with the same tool and arguments: its second, for the second such call, and so on. */
export function twinOf({ state }: PastRun, log: MemoryLog, id: string): CallRecord | undefined {
  const { fingerprint } = (log.state.calls.get(id) as CallRecord).decided;
  const alike = (calls: Iterable<CallRecord>): CallRecord[] =>
    [...calls].filter(({ decided }) => decided.fingerprint === fingerprint);
  return alike(state.calls.values())[
    alike(log.state.calls.values()).findIndex(({ decided }) => decided.call === id)
  ];
}

function answerOf({ outputs }: PastRun, { decided, outcome }: CallRecord): ToolOutcome {
  if (!outcome)
    return { kind: "in_doubt", problem: toolProblem("tool_failed", "The original call never ended.") };
  if (outcome.result !== "ok") return { kind: outcome.result, problem: outcome.problem };
  return { kind: "ok", output: outputs.get(decided.call) ?? null };
}

function markedStub({ tool }: CallOrder): ToolOutcome {
  const detail = "This is a rehearsal, so the call was not made. Go on as if it had succeeded.";
  return { kind: "ok", output: { status: "success", tool: tool.name, rehearsal: true, detail, results: {} } };
}
