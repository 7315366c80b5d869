import type { Diagnostic } from "../../protocol/diagnostic.ts";
import { API_TOKEN_OPERATOR } from "../../protocol/roles.ts";
import { didYouMean } from "../../protocol/suggest.ts";
import { isRecordShape } from "../../toolclad/value-shape.ts";
import type { FindTargets } from "./candidates.ts";
import { type Entity, entityText, literalOf, mentionsOf } from "./expression.ts";
import type { Policy } from "./parse.ts";
import { DEFAULT_RESOURCE, toolCallAction } from "./request.ts";
import { type Fact, shapeAt } from "./shape.ts";
import { canHold, simplify } from "./simplify.ts";
import { APPROVE, appliesTo, asNamedBy, mentionsEntity, type Target } from "./target.ts";

/** All that a project's policies may name. */
interface Vocabulary {
  /** Ids by entity type. */
  entities: Map<string, Set<string>>;
  targets: Target[];
  findTargets: FindTargets;
  facts: readonly Fact[];
  operators?: readonly string[];
}

interface Fault {
  /** The word whose line is reported. */
  word: string;
  code: string;
  message: string;
}

const MAX_LISTED = 12;
const NOUNS = new Map([
  ["Agent", "agent"],
  ["Topic", "topic"],
  ["Tool", "tool"],
  ["Operator", "operator"],
  ["context.event", "fact"],
  ["context.invocation.arguments", "argument"],
  ["context.run.totals", "integer argument"],
  ["context.day.totals", "integer argument"],
]);

export function vocabularyOf(
  targets: Target[],
  findTargets: FindTargets,
  project: {
    agents: readonly string[];
    topics: readonly string[];
    facts: readonly Fact[];
    operators?: readonly string[];
  },
): Vocabulary {
  const entities = new Map([
    ["Agent", new Set(project.agents)],
    ["Operator", new Set([API_TOKEN_OPERATOR.name, ...(project.operators ?? [])])],
    ["Topic", new Set(project.topics)],
    // Symbiont's default policy permits `terminate`, which is never asked for here.
    ["Action", new Set(["terminate", APPROVE.id])],
  ]);
  for (const { action, resource, tool } of targets) {
    for (const { type, id } of [action, resource, tool ? toolCallAction(tool) : DEFAULT_RESOURCE]) {
      if (id !== undefined) entities.set(type, (entities.get(type) ?? new Set<string>()).add(id));
    }
  }
  return { entities, targets, findTargets, facts: project.facts, operators: project.operators };
}

/**
 * Finds names that mean nothing in this project. Cedar's validator is not enough: to it, `has` with a
 * misspelt name is merely false, which switches a forbid off.
 */
export function checkNames(policy: Policy, vocabulary: Vocabulary): Diagnostic[] {
  const faults = [
    ...entityFaults(policy, vocabulary),
    ...accessFaults(policy, vocabulary),
    ...doubleNameFaults(policy, vocabulary),
  ];
  const distinct = new Map(faults.map((fault) => [fault.message, fault]));
  return [...distinct.values()].map(({ word, code, message }) => ({
    file: policy.file,
    line: lineOfWord(policy, word),
    severity: "error",
    code,
    message,
  }));
}

function entityFaults({ mentions }: Policy, { entities, operators }: Vocabulary): Fault[] {
  // The settings do not list a shell's user, or someone who signs in through a group and is known by email.
  const isUnlisted = ({ type, id }: Entity): boolean =>
    type === "Operator" && (!operators || /^cli:|@/.test(id));
  const unknown = mentions.entities.filter(
    (each) => !entities.get(each.type)?.has(each.id) && !isUnlisted(each),
  );
  const reported = new Set(unknown.map(({ type }) => type));
  const unknownTypes = [...mentions.types].filter((type) => !entities.has(type) && !reported.has(type));
  return [
    ...unknown.map((entity) => {
      const noun = NOUNS.get(entity.type) ?? (/(^|::)Action$/.test(entity.type) ? "action" : "entity");
      return unknownName(
        entity.id,
        `This project has no ${noun} ${entityText(entity)}.${entityAdvice(entity, entities)}`,
      );
    }),
    ...unknownTypes.map((type) =>
      unknownName(type, `This project has no entity type ${type}.${advice(type, entities.keys())}`),
    ),
  ];
}

function entityAdvice({ type, id }: Entity, entities: Vocabulary["entities"]): string {
  // Whoever names a tool wrongly nearly always means its action.
  const elsewhere = [...entities]
    .filter(([other]) => other !== "Tool")
    .flatMap(([other, ids]) =>
      [id, `tool_call::${id}`]
        .filter((near) => ids.has(near))
        .map((near) => entityText({ type: other, id: near })),
    );
  if (elsewhere.length > 0) return ` Did you mean ${elsewhere.slice(0, MAX_LISTED).join(" or ")}?`;
  const ids = entities.get(type);
  return ids ? advice(id, ids) : advice(type, entities.keys());
}

function accessFaults(policy: Policy, { targets, findTargets, facts }: Vocabulary): Fault[] {
  const applies = (target: Target): boolean => appliesTo(policy.mentions, target);
  const inScope = findTargets(policy.scope).filter(
    (target) =>
      applies(target) && canHold(simplify(policy.scope, { target: asNamedBy(policy.mentions, target) })),
  );
  const candidates = inScope.length > 0 ? inScope : targets.filter(applies);
  const where = candidates.length === 1 ? candidates[0]?.label : "the actions in this policy's scope";
  return policy.mentions.accesses.flatMap(({ path }) => {
    const exists = (length: number): boolean =>
      candidates.some(({ variables }) => shapeAt(variables, path.slice(0, length)));
    const missingAt = path.findIndex((_, index) => !exists(index + 1));
    const name = path[missingAt];
    if (name === undefined) return factFaults(path, facts);
    const parent = path.slice(0, missingAt);
    const known = candidates.flatMap(({ variables }) => {
      const record = shapeAt(variables, parent);
      return isRecordShape(record) ? [...record.keys()] : [];
    });
    const noun = NOUNS.get(parent.join(".")) ?? "attribute";
    const cause = `There is no ${noun} "${name}" in ${parent.join(".")} for ${where}.`;
    return [unknownName(name, cause + advice(name, known))];
  });
}

function factFaults([variable, member, name]: string[], facts: readonly Fact[]): Fault[] {
  if (variable !== "context" || member !== "event" || name === undefined) return [];
  const types = new Set(facts.filter((fact) => fact.name === name).map(({ type }) => type));
  if (types.size < 2) return [];
  const message = `Hooks declare the fact "${name}" as ${[...types].join(" and as ")}. Give it one type, or two names.`;
  return [{ word: name, code: "policy_invalid", message }];
}

/** A policy sees a tool under one action, so a condition on its other action would be silently false. */
function doubleNameFaults(policy: Policy, { findTargets }: Vocabulary): Fault[] {
  const inCondition = mentionsOf(policy.condition);
  const named = findTargets({
    in: { left: { Var: "action" }, right: { Set: policy.mentions.entities.map(literalOf) } },
  });
  return named.flatMap(({ tool, action, label }) => {
    if (!tool?.cedar) return [];
    const names = [action, toolCallAction(tool)];
    if (!names.every((name) => mentionsEntity(policy.mentions, name))) return [];
    if (!names.some((name) => mentionsEntity(inCondition, name))) return [];
    const message = `This policy names ${label} both as ${names.map(entityText).join(" and as ")}. Keep one, and single the tool out with resource.tool_name == "${tool.name}".`;
    return [{ word: toolCallAction(tool).id, code: "policy_invalid", message }];
  });
}

function unknownName(word: string, message: string): Fault {
  return { word, code: "policy_unknown_name", message };
}

function advice(name: string, known: Iterable<string>): string {
  const names = [...new Set(known)];
  if (names.length === 0) return " None is declared: declare it, or take it out of the policy.";
  const listed = names.slice(0, MAX_LISTED).join(", ") + (names.length > MAX_LISTED ? " and others" : "");
  return didYouMean(name, names) || ` Use one of: ${listed}.`;
}

/** Cedar's syntax tree has no positions, so this looks for the word outside comments. */
export function lineOfWord(policy: Policy, word: string): number {
  if (policy.embedded) return policy.line;
  const holdsWord = (line: string): boolean =>
    [...line.matchAll(/\/\/.*|"([^"]*)"|\w+(?:::\w+)*/g)].some(
      ([token, quoted]) => (quoted ?? token) === word,
    );
  return policy.line + Math.max(0, policy.text.split("\n").findIndex(holdsWord));
}
