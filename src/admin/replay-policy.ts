import { type Circumstances, type Judgement, judge } from "../gate/judge.ts";
import { prepare } from "../gate/prepare.ts";
import type { RunInput } from "../gate/run-log.ts";
import type { Decided, Ruling, Screened, Started } from "../journal/events.ts";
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
  const decisions = run.payloads
    .flatMap(({ events }) => events)
    // A call with no context was refused before policy saw it, or by a person.
    .filter(
      (event): event is Screened | Decided =>
        event.type === "screened" || (event.type === "decided" && event.context !== undefined),
    );
  const changes: Change[] = [];
  for (const event of decisions) {
    const now = circumstances
      ? await judgeAgain(event, circumstances)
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
  return { decisions: decisions.length, changes };
}

async function judgeAgain(event: Screened | Decided, circumstances: Circumstances): Promise<Judgement> {
  if (event.type === "screened") return judge({ kind: event.action }, circumstances, false);
  const call = prepare(
    circumstances.agent,
    { name: event.tool, input: event.arguments },
    circumstances.input.facts,
  );
  if (call.kind === "invalid") return refusal(call.problem.errors?.[0]?.message ?? call.problem.detail);
  const { has_human_approval = false, run: tally = { calls: 1, totals: {} } } = event.context ?? {};
  return judge(call.kind === "tool" ? { ...call, tally } : call, circumstances, has_human_approval);
}
