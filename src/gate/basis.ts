// What a decision rests on beside the call itself: the run's labels, and its tool's totals. The store is asked
// only for what a policy reads.
import type { RunState } from "../journal/run-state.ts";
import type { CedarRequest } from "../policy/cedar/request.ts";
import type { Premise, Shared, SharedQuery } from "../store/operations/shared.ts";
import type { Rules } from "./judge.ts";
import type { RunInput } from "./run-log.ts";
import {
  type CountedCall,
  isCounted,
  sharedTally,
  sumsOf,
  type Tally,
  tallyWith,
  together,
} from "./tally.ts";

export interface Question {
  agent: string;
  action: CedarRequest["action"];
  /** Present where the action concerns a tool's call. */
  proposed?: { call: CountedCall; idempotencyKey: string };
  rules: readonly Rules[];
  state: RunState;
  input: RunInput;
  /** The labels of its thread or session are already among the run's own, as they were a moment ago. */
  hasInherited: boolean;
}

export interface Basis {
  labels: string[];
  run?: Tally;
  day?: Tally;
  /** Whether `labels` has those of the thread or session. */
  hasInherited: boolean;
  /** Present where another run could change what was read, before the intent is stored. */
  premise?: Premise;
}

export async function basisOf(
  question: Question,
  read: (query: SharedQuery) => Promise<Shared>,
): Promise<Basis> {
  const { agent, action, proposed, rules, state, input, hasInherited } = question;
  const { session, thread } = state.started ?? {};
  const isRead = (member: "labels" | "run" | "day"): boolean =>
    rules.some(({ toolbox }) => toolbox.cedar.reads(agent, action, member));
  const hasOwnRules = (): boolean => rules.some((each) => each.agent?.declaration.policies.length);

  // A thread's earlier runs have settled, while a session's other calls may be under way.
  const scope = session ?? (input.thread?.history ? thread : undefined);
  const checksLabels = session !== undefined && isRead("labels");
  const wantsLabels =
    scope !== undefined && (checksLabels || (!hasInherited && (isRead("labels") || returnsLabels(rules))));
  const counter = proposed && { agent, tool: proposed.call.name };
  const query: SharedQuery = {
    day: counter && isRead("day") ? counter : undefined,
    session:
      counter && session !== undefined && (isRead("run") || hasOwnRules())
        ? { ...counter, id: session }
        : undefined,
    labels: wantsLabels ? { scope } : undefined,
  };
  const shared = query.day || query.session || query.labels ? await read(query) : {};
  const labels = labelsOf(state, rules, shared.labels);
  const basis: Basis = { labels, hasInherited: hasInherited || wantsLabels };
  if (!proposed) return basis;

  const { call, idempotencyKey } = proposed;
  const isRepeat = isCounted(state, idempotencyKey);
  basis.day = shared.day && sharedTally(shared.day, call, isRepeat);
  basis.run =
    session === undefined
      ? tallyWith(state, call, idempotencyKey)
      : shared.session && sharedTally(shared.session, call, isRepeat);
  if (!query.day && !query.session && !checksLabels) return basis;
  const added = isRepeat ? new Map() : sumsOf(call, "intent");
  basis.premise = {
    query: { ...query, labels: checksLabels ? query.labels : undefined },
    expected: {
      day: shared.day && together(shared.day, added),
      session: shared.session && together(shared.session, added),
      labels,
    },
  };
  return basis;
}

/** A label that a deploy has given a tool holds for what the run had already read from it. */
export function labelsOf(state: RunState, rules: readonly Rules[], inherited: string[] = []): string[] {
  const labels = new Set([...state.labels, ...inherited]);
  for (const { decided, outcome } of state.calls.values()) {
    if (outcome) for (const label of returnedBy(decided.tool, rules)) labels.add(label);
  }
  return [...labels].sort();
}

export function returnedBy(tool: string, rules: readonly Rules[]): string[] {
  return [...new Set(rules.flatMap(({ toolbox }) => toolbox.tools.get(tool)?.returns ?? []))];
}

/** In a project that labels its tools, a run shows what it inherited even before a policy reads that. */
function returnsLabels(rules: readonly Rules[]): boolean {
  return rules.some(({ toolbox }) => [...toolbox.tools.values()].some(({ returns }) => returns.length > 0));
}

/** The journal leaves out an empty list of labels. */
export function ifAny(labels: string[]): string[] | undefined {
  return labels.length > 0 ? labels : undefined;
}
