import type { AgentDeclaration } from "../../dsl/declarations.ts";
import { Findings, listNames } from "../../dsl/findings.ts";
import type { Expression, PolicyBlock, PolicyRule, Unenforced } from "../../dsl/syntax.ts";
import { memberOf } from "../../protocol/json.ts";
import { didYouMean } from "../../protocol/suggest.ts";
import { portable } from "../../system/pool/crossing.ts";
import { type Condition, compileCondition, type Names, negate } from "./condition.ts";
import { type Block, createPolicy } from "./decide.ts";
import type { CompiledInlinePolicy, InlinePolicy, Rule } from "./inline-policy.ts";
import { bareTopic, type Selector, selectorsOf } from "./selector.ts";

const MAX_RULES = 128;
const MAX_TOPICS_COMPARED = 50;
const EFFECTS = ["allow", "deny", "require", "audit"];

type Declared = Pick<AgentDeclaration, "name" | "file" | "parameters" | "policies" | "constraints">;

interface Compilation {
  parameters: readonly string[];
  tools: ReadonlySet<string>;
  findings: Findings;
  unenforced: Unenforced[];
}

/** `toolNames` is every tool of the project: a `deny` on any other name is reported as unenforced. */
export function compileInlinePolicy(agent: Declared, toolNames: readonly string[]): CompiledInlinePolicy {
  const findings = new Findings(agent.file);
  const unenforced = [...agent.constraints];
  const compilation = { parameters: agent.parameters, tools: new Set(toolNames), findings, unenforced };
  const excess = agent.policies.flatMap(({ rules }) => rules)[MAX_RULES];
  if (excess) {
    const message = `The agent ${agent.name} has over ${MAX_RULES} rules. Merge rules into lists, or move some to Cedar.`;
    findings.add("error", "too_many_rules", excess, message);
  }
  const blocks = excess
    ? [refuseAll(excess)]
    : agent.policies.map((block) => compileBlock(block, compilation));
  unenforced.sort((left, right) => left.line - right.line);
  const policy = createPolicy(blocks);
  warnOfMisspeltTopics(agent.policies, policy.topics, compilation);
  portable(policy, "policy/inline/compile#copyOfPolicy", () => {
    const { name, file, parameters, policies } = agent;
    return [{ name, file, parameters, policies, constraints: [] } satisfies Declared, toolNames];
  });
  return { policy, unenforced, diagnostics: findings.list() };
}

export function copyOfPolicy(agent: Declared, toolNames: readonly string[]): InlinePolicy {
  return compileInlinePolicy(agent, toolNames).policy;
}

/** A topic that no `allow` names is refused anyway, so a `deny` on a near miss leaves the real one open. */
function warnOfMisspeltTopics(
  blocks: PolicyBlock[],
  allowed: string[],
  { tools, findings }: Compilation,
): void {
  const denied = blocks
    .flatMap(({ rules }) => rules.filter(({ effect }) => effect === "deny"))
    .flatMap((rule) =>
      selectorsOf(rule.subject, tools).flatMap((selector) =>
        selector.kind === "topic" ? { rule, topic: selector.name } : [],
      ),
    );
  for (const { rule, topic } of denied.slice(0, MAX_TOPICS_COMPARED)) {
    if (allowed.includes(topic)) continue;
    const advice = didYouMean(bareTopic(topic.toLowerCase()), allowed.slice(0, MAX_TOPICS_COMPARED));
    const message = `This deny has no effect, since no allow names the topic "${topic}".${advice}`;
    if (advice) findings.add("warning", "unknown_topic", rule, message);
  }
}

function refuseAll({ line }: PolicyRule): Block {
  const selectors: Selector[] = [{ kind: "everything" }, { kind: "llm" }];
  return { allows: [], denies: [{ id: `too_many_rules:${line}`, selectors, condition: () => true }] };
}

function compileBlock({ name, rules, others, ...place }: PolicyBlock, compilation: Compilation): Block {
  if (rules.length + others.length === 0)
    compilation.findings.add(
      "error",
      "empty_policy",
      place,
      `The policy ${name} is empty. Add a rule, or remove it.`,
    );
  for (const { key, line } of others) {
    const advice = didYouMean(key, key.length < 9 && !EFFECTS.includes(key) ? EFFECTS : []);
    compilation.unenforced.push({
      line,
      message: `"${key}" in ${name} is not a rule, and is not enforced.${advice || " Say it with allow or deny, or remove it."}`,
    });
  }
  const block: Block = { allows: [], denies: [] };
  for (const rule of rules) {
    const id = `${name}:${rule.line}`;
    if (rule.effect === "require") block.denies.push(...compileRequirement(rule, id, compilation));
    else if (rule.effect !== "audit")
      block[rule.effect === "allow" ? "allows" : "denies"].push(compileRule(rule, id, compilation));
  }
  return block;
}

function compileRule(rule: PolicyRule, id: string, compilation: Compilation): Rule {
  const selectors = selectorsOf(rule.subject, compilation.tools);
  reportUnknownNames(rule, selectors, compilation);
  const names: Names = {
    parameters: compilation.parameters,
    arguments: new Set(selectors.flatMap(({ placeholders }) => placeholders ?? [])),
    tool: selectors.some(({ kind }) => kind === "every-tool"),
  };
  const { condition, flaws } = conditionOf(rule, names);
  if (selectors.some(({ isVague }) => isVague))
    flaws.push(
      "The values between its parentheses cannot be tested; use a condition on invocation.arguments.",
    );
  if (flaws.length > 0 && selectors.some(({ kind }) => kind !== "unknown")) {
    const outcome = rule.effect === "allow" ? "grants nothing" : "refuses the action";
    const message = `This ${rule.effect} ${outcome} whenever it reaches a part that cannot be evaluated. ${flaws[0]}`;
    compilation.findings.add("warning", "unevaluable_rule", rule, message);
  }
  if (rule.effect === "allow" && selectors.some(({ kind }) => kind === "every-topic")) {
    const message =
      'This allow grants no topic. Name each one in full, as in allow: publish("topic://alerts").';
    compilation.findings.add("warning", "unknown_tool", rule, message);
  }
  const written = hasStrayTail(rule) ? undefined : { names, condition: rule.condition };
  return { id, selectors, condition, written };
}

function hasStrayTail(rule: PolicyRule): rule is PolicyRule & { tail: string } {
  return rule.tail !== undefined && rule.tail !== "always";
}

function conditionOf(rule: PolicyRule, names: Names): { condition: Condition; flaws: string[] } {
  if (hasStrayTail(rule))
    return {
      condition: () => undefined,
      flaws: [`"${rule.tail.slice(0, 60)}" has no meaning here; write a condition with "if".`],
    };
  return rule.condition ? compileCondition(rule.condition, names) : { condition: () => true, flaws: [] };
}

function reportUnknownNames(rule: PolicyRule, selectors: Selector[], compilation: Compilation): void {
  const names = selectors.flatMap((selector) => (selector.kind === "unknown" ? [selector.name] : []));
  if (names[0] === undefined) return;
  const fix = didYouMean(names[0], compilation.tools) || " Name a tool, or remove it.";
  const cause = `names no tool of this project: ${listNames(names)}.${fix}`;
  if (rule.effect === "allow")
    compilation.findings.add("warning", "unknown_tool", rule, `This allow grants nothing where it ${cause}`);
  else
    compilation.unenforced.push({ line: rule.line, message: `This deny is not enforced where it ${cause}` });
}

/** A requirement that can be evaluated is a `deny` on every tool and topic for when it does not hold. */
function compileRequirement(rule: PolicyRule, id: string, compilation: Compilation): Rule[] {
  const names: Names = { parameters: compilation.parameters, arguments: new Set(), tool: false };
  const applies = conditionOf(rule, names);
  const items = rule.subject.kind === "array" ? rule.subject.items : [rule.subject];
  const tests = items.map((item) => ({ item, ...requirementOf(item, names) }));
  const flawed = tests.filter(({ flaws }) => flaws.length + applies.flaws.length > 0);
  if (flawed.length > 0) {
    const keys = flawed.flatMap(({ item }) =>
      item.kind === "record" ? item.fields.map(({ name }) => name) : [],
    );
    const cause =
      keys.length > 0 ? `Nothing here checks ${listNames(keys)}.` : (flawed[0]?.flaws[0] ?? applies.flaws[0]);
    const message = `This require is not enforced. ${cause} Write it as a condition or in Cedar, or remove it.`;
    compilation.unenforced.push({ line: rule.line, message });
  }
  const sound = tests.filter(({ flaws }) => flaws.length + applies.flaws.length === 0);
  if (sound.length === 0) return [];
  const condition: Condition = (reading) => {
    const applied = applies.condition(reading);
    if (applied === false) return false;
    const results = sound.map((test) => test.condition(reading));
    return results.includes(false) ? applied : negate(results.includes(undefined) ? undefined : true);
  };
  const written = { names, condition: rule.condition, required: sound.map(({ item }) => item) };
  return [{ id, selectors: [{ kind: "everything" }], condition, written }];
}

export function requirementOf(item: Expression, names: Names): { condition: Condition; flaws: string[] } {
  if (item.kind !== "name" || item.name !== "human_approval") return compileCondition(item, names);
  return {
    condition: (reading) => memberOf(reading.scope().context, "has_human_approval") === true,
    flaws: [],
  };
}
