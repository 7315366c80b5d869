// Sums up one tool or topic over every stage of a route.
import { TOPIC_PREFIX } from "../gate/prepare.ts";
import type { Agent } from "../project/agent.ts";
import { bindingsOf } from "../project/bindings.ts";
import type { ApprovalNeed, ArgumentExposure, CallExposure } from "../protocol/exposure.ts";
import type { Prospect } from "./forecast.ts";
import type { Subject } from "./scope.ts";
import { type Assumption, covers, type Way, type Ways } from "./ways.ts";

export type StagedProspect = Prospect & { labels: string[] };

function nameOf(subject: Subject): string {
  return subject.kind === "tool" ? subject.name : TOPIC_PREFIX + subject.topic;
}

export function exposureOfCall(agent: Agent, subject: Subject, stages: StagedProspect[]): CallExposure {
  const tool = subject.kind === "tool" ? subject.tool : undefined;
  const unasked = stages.flatMap((stage) => stage.unasked.allows);
  const all = [...unasked, ...stages.flatMap((stage) => stage.approved.allows)];
  const asking = stages.filter((stage) => allowsMore(stage.approved.allows, stage.unasked.allows));
  const approval: ApprovalNeed = unasked.length === 0 ? "always" : asking.length > 0 ? "sometimes" : "never";
  const bindings = tool && bindingsOf(agent.settings, tool);
  const exposureOfArgument = (name: string): ArgumentExposure => {
    const bound_to = bindings?.get(name);
    const [alone, atMost] = [limitsOn(name, unasked), limitsOn(name, all)];
    const controlBy = (limits: string[]) => (bound_to ? "bound" : limits.length > 0 ? "limited" : "free");
    return {
      name,
      without_person: approval === "always" ? null : controlBy(alone),
      with_person: controlBy(atMost),
      bound_to,
      limited_by: unique([...alone, ...atMost]),
    };
  };
  return {
    name: nameOf(subject),
    kind: tool ? "tool" : "topic",
    outbound: tool?.outbound ?? true,
    returns: [...(tool?.returns ?? [])],
    approval,
    asked_by: unique(asking.flatMap(askersIn)),
    permitted_by: unique(
      stages
        .flatMap((stage) => [...stage.unasked.rules, ...stage.approved.rules])
        .flatMap(({ name, grants, passes }) => (grants && passes.length > 0 ? name : [])),
    ),
    stopped_by_labels: approval === "always" ? [] : stoppingLabels(stages),
    arguments: (tool?.arguments.map(({ name }) => name) ?? ["message"]).map(exposureOfArgument),
  };
}

function unique(names: string[]): string[] {
  return [...new Set(names)];
}

function allowsMore(wider: Ways, narrower: Ways): boolean {
  return wider.some((way) => !covers(narrower, way));
}

function askersIn({ unasked, approved }: Prospect): string[] {
  return approved.rules.flatMap(({ name, passes }, at) =>
    allowsMore(passes, unasked.rules[at]?.passes ?? []) ? name : [],
  );
}

/**
 * The policies that test an argument, unless every value of it passes in one way or another. Only a test that
 * reads no other argument counts, because the model chooses those too.
 */
function limitsOn(name: string, ways: Ways): string[] {
  const isOwn = ({ test }: Assumption): boolean => test.arguments.length === 1 && test.arguments[0] === name;
  const own = ways.map((way) => [...way.values()].filter(isOwn));
  const whenGiven = own
    .filter((assumptions) => !assumptions.some(({ test, holds }) => test.isPresence && !holds))
    .map(
      (assumptions): Way =>
        new Map(assumptions.flatMap((each) => (each.test.isPresence ? [] : [[each.test.id, each]]))),
    );
  return covers(whenGiven, new Map()) ? [] : unique(own.flat().map(({ test }) => test.rule));
}

/** The smallest sets of labels from which on, whatever else is gathered, no call passes unasked. */
function stoppingLabels(stages: StagedProspect[]): string[][] {
  const isWithin = (part: string[], whole: string[]): boolean => part.every((label) => whole.includes(label));
  const open = stages.filter(({ unasked }) => unasked.allows.length > 0);
  const stopping = stages
    .map(({ labels }) => labels)
    .filter((labels) => !open.some((stage) => isWithin(labels, stage.labels)));
  return stopping.filter((labels) => !stopping.some((other) => other !== labels && isWithin(other, labels)));
}
