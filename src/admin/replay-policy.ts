import { labelsOf } from "../gate/basis.ts";
import { type Circumstances, type Judgement, judge } from "../gate/judge.ts";
import { prepare } from "../gate/prepare.ts";
import type { RunInput } from "../gate/run-log.ts";
import { tallyWith } from "../gate/tally.ts";
import type { Decided, JournalEvent, Ruling, Screened, Started } from "../journal/events.ts";
import { RunState } from "../journal/run-state.ts";
import type { Agent } from "../project/agent.ts";
import type { Json } from "../protocol/json.ts";
import type { ProvenRun } from "./export-checker.ts";

export interface Change {
  invocation_id: string;
  agent: string;
  /** `llm`, `respond`, or the name of the tool. */
  action: string;
  call?: string;
  arguments?: Json;
  /** Whether a person had approved the call by then. */
  approved?: boolean;
  was: Pick<Ruling, "decision" | "policies">;
  now: Judgement;
}

const refusal = (reason: string): Judgement => ({ decision: "deny", policies: [], reason });

/** Judges again, under today's `agents`, each decision that policy made in a run. It has no effect. */
export async function replayRun(
  run: ProvenRun,
  agents: ReadonlyMap<string, Agent>,
): Promise<{ decisions: number; changes: Change[] }> {
  const started = run.state.started as Started;
  const agent = agents.get(started.agent);
  const circumstances = agent && {
    agent,
    caller: started.caller,
    input: run.open<RunInput>(started.input),
    rules: () => [{ toolbox: agent.toolbox, agent }],
  };
  const state = new RunState();
  const changes: Change[] = [];
  let decisions = 0;
  for (const event of run.payloads.flatMap(({ events }) => events)) {
    state.apply(event, 0);
    if (!isByPolicy(event)) continue;
    decisions++;
    const now = circumstances
      ? await judgeAgain(event, state, { ...circumstances, labels: labelsOf(state, circumstances.rules()) })
      : refusal("The project no longer has this agent.");
    if (now.decision === event.decision) continue;
    const subject =
      event.type === "screened"
        ? { action: event.action }
        : {
            action: event.tool,
            call: event.call,
            arguments: event.arguments,
            approved: event.context?.has_human_approval,
          };
    const was = { decision: event.decision, policies: event.policies };
    changes.push({ invocation_id: started.invocation_id, agent: started.agent, ...subject, was, now });
  }
  return { decisions, changes };
}

/** A call with no context was refused before policy saw it, or by a person. */
function isByPolicy(event: JournalEvent): event is Screened | Decided {
  return event.type === "screened" || (event.type === "decided" && event.context !== undefined);
}

async function judgeAgain(
  event: Screened | Decided,
  state: RunState,
  circumstances: Circumstances,
): Promise<Judgement> {
  if (event.type === "screened") return judge({ kind: event.action }, circumstances, false);
  const call = prepare(
    circumstances.agent,
    { name: event.tool, input: event.arguments },
    circumstances.input.facts,
  );
  if (call.kind === "invalid") return refusal(call.problem.errors?.[0]?.message ?? call.problem.detail);
  const { has_human_approval = false, run, day } = event.context ?? {};
  if (call.kind !== "tool") return judge(call, circumstances, has_human_approval);
  // A total that no policy read was not recorded. The run's own calls are all that is known of it.
  const tally = run ?? tallyWith(state, call, state.calls.get(event.call)?.intent?.idempotency_key ?? "");
  return judge({ ...call, tally, day: day ?? tally }, circumstances, has_human_approval);
}
