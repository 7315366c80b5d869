// The gate's `judge`, for every call of one tool or topic at once.
import { mentionsOf, touches } from "../policy/cedar/expression.ts";
import type { Use } from "../policy/cedar/uses.ts";
import type { Agent } from "../project/agent.ts";
import { bindingsOf } from "../project/bindings.ts";
import { forecastCedar } from "./cedar.ts";
import type { Entrance } from "./entrances.ts";
import { forecastInline } from "./inline.ts";
import { type HeldLabels, type Subject, scopeOf } from "./scope.ts";
import { ALWAYS, allOf, type Forecast, NEVER } from "./ways.ts";

/** What policy says of a call before anyone is asked, and once a person has approved it. */
export interface Prospect {
  unasked: Forecast;
  approved: Forecast;
}

/** The tools that the settings leave to policy on this route, and the topics that the agent's rules name. */
export function subjectsOf(agent: Agent, { facts }: Entrance): Subject[] {
  const tools = [...agent.tools.values()].filter(
    (tool) =>
      !(agent.declaration.deniesNetwork && tool.network) &&
      [...bindingsOf(agent.settings, tool).values()].every(
        (bound) => !("fact" in bound) || Object.hasOwn(facts, bound.fact),
      ),
  );
  return [
    ...tools.map((tool) => ({ kind: "tool" as const, name: tool.name, tool })),
    ...agent.inline.topics.map((topic) => ({ kind: "publish" as const, topic })),
  ];
}

export function prospectsOf(
  agent: Agent,
  entrance: Entrance,
  subject: Subject,
): (labels: HeldLabels) => Prospect {
  const tool = subject.kind === "tool" ? subject.tool : undefined;
  const uses = agent.toolbox.cedar.consulted(agent.name, subject);
  const plan = agent.inline.planFor(subject);
  const forecaster = (approved: boolean): ((labels: HeldLabels) => Forecast) => {
    const scope = scopeOf(agent, entrance, subject, approved);
    // An agent's own rules are shown neither the day's totals nor the labels.
    const { day: _day, ...context } = scope.context;
    const inline = forecastInline(plan, { ...scope, context }, tool?.name);
    const manifest = tool?.requiresApproval
      ? [{ name: tool.file, grants: false, passes: approved ? ALWAYS : NEVER }]
      : [];
    return (labels) => {
      const cedar = forecastCedar(uses, { ...scope.context, labels }, tool !== undefined);
      return {
        allows: allOf([inline.allows, cedar.allows, ...manifest.map(({ passes }) => passes)]),
        rules: [...inline.rules, ...cedar.rules, ...manifest],
      };
    };
  };
  const [unasked, approved] = [forecaster(false), forecaster(true)];
  const prospectWith = (labels: HeldLabels): Prospect => ({
    unasked: unasked(labels),
    approved: approved(labels),
  });
  if (uses.some(readsLabels)) return prospectWith;
  const only = prospectWith([]);
  return () => only;
}

function readsLabels({ remainder }: Use): boolean {
  return mentionsOf(remainder).accesses.some((access) => touches(access, ["context", "labels"]));
}

export function isReachable({ unasked, approved }: Prospect): boolean {
  return unasked.allows.length + approved.allows.length > 0;
}
