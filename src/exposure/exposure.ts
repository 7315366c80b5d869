// The most that a wholly obedient model could do. It may overstate, and never understates.
import type { Agent } from "../project/agent.ts";
import type { Layout } from "../project/project.ts";
import type { AgentExposure, CallExposure, Exposure, Meeting, RouteExposure } from "../protocol/exposure.ts";
import { listed } from "../protocol/exposure-text.ts";
import { exposureOfCall, type StagedProspect } from "./calls.ts";
import { type Entrance, entrancesOf } from "./entrances.ts";
import { isReachable, type Prospect, prospectsOf, subjectsOf } from "./forecast.ts";
import { MEETING_LABELS, stagesOf } from "./stages.ts";

// A project never changes, and a reload makes new agents.
const known = new WeakMap<Agent, AgentExposure>();

export function exposureOf(layout: Layout, only?: Agent): Exposure {
  const chosen = only ? [only] : [...layout.agents.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  const agents = chosen.map((agent) => exposureOfAgent(layout, agent));
  return { ok: agents.every(({ routes }) => routes.every(({ meeting }) => meeting === null)), agents };
}

export function exposureOfAgent(layout: Layout, agent: Agent): AgentExposure {
  const exposure = known.get(agent) ?? {
    agent: agent.name,
    routes: entrancesOf(layout, agent).map((entrance) => exposureOfRoute(agent, entrance)),
  };
  known.set(agent, exposure);
  return exposure;
}

function exposureOfRoute(agent: Agent, entrance: Entrance): RouteExposure {
  const subjects = subjectsOf(agent, entrance);
  const stages = stagesOf(
    entrance,
    subjects.map((subject) => ({
      returns: subject.kind === "tool" ? subject.tool.returns : [],
      prospectWith: prospectsOf(agent, entrance, subject),
    })),
  );
  const calls: CallExposure[] = [];
  const exits: string[] = [];
  for (const [at, subject] of subjects.entries()) {
    const staged = stages.map(({ labels, prospects }) => ({ labels, ...(prospects[at] as Prospect) }));
    if (!staged.some(isReachable)) continue;
    const call = exposureOfCall(agent, subject, staged);
    calls.push(call);
    if (call.outbound && staged.some(isUnguarded)) exits.push(call.name);
  }
  const { route, caller, labels } = entrance;
  return {
    route,
    caller,
    labels: [...labels],
    may_hold: [...new Set([...labels, ...calls.flatMap(({ returns }) => returns)])].sort(),
    calls,
    meeting: exits.length > 0 ? meetingOf(entrance, calls, exits) : null,
  };
}

/** A read that a person approved still counts: they were not asked about where its result goes. */
function isUnguarded({ labels, unasked }: StagedProspect): boolean {
  return unasked.allows.length > 0 && MEETING_LABELS.every((label) => labels.includes(label));
}

function meetingOf({ caller, labels }: Entrance, calls: CallExposure[], outbound: string[]): Meeting {
  const sourcesOf = (label: string): string[] => [
    ...(labels.includes(label) ? [caller] : []),
    ...calls.filter(({ returns }) => returns.includes(label)).map(({ name }) => name),
  ];
  const [untrusted, secret] = [sourcesOf("untrusted"), sourcesOf("private")];
  const exits = listed(outbound);
  return {
    untrusted,
    private: secret,
    outbound,
    detail: `Untrusted input from ${listed(untrusted, "or")} can tell the model to take private data from ${listed(secret, "or")} and send it out through ${listed(outbound, "or")}, with nobody asked.`,
    next_action: `Add the rule below to policies/, so that a person is asked before ${exits} once a run has read both. Or keep ${exits} from this route. Where a tool cannot carry data to an outsider, set outbound = false in its [tool] table.`,
  };
}
