import type { Condition, Reading } from "./condition.ts";
import type { InlineAction, InlineDecision, InlinePolicy, InlineScope, Plan, Rule } from "./inline-policy.ts";
import { bareTopic, type Selector } from "./selector.ts";

export interface Block {
  allows: Rule[];
  denies: Rule[];
}

const NO_SCOPE: InlineScope = { input: null, principal: "", context: {} };
const DESCRIPTIONS = { llm: "use of the model", tool: "this tool call", publish: "publishing to this topic" };

export function createPolicy(blocks: Block[]): InlinePolicy {
  const selectorsOf = (rules: Rule[]): Selector[] => rules.flatMap(({ selectors }) => selectors);
  const namesOf = (kind: string, selectors: Selector[]): Set<string> =>
    new Set(
      selectors.flatMap((selector) => (selector.kind === kind && "name" in selector ? [selector.name] : [])),
    );
  const topics = namesOf("topic", selectorsOf(blocks.flatMap(({ allows }) => allows)));
  const tools = namesOf("tool", selectorsOf(blocks.flatMap(({ allows, denies }) => [...allows, ...denies])));
  const plans = new Map<string, Plan>();

  /** Tools that no rule names share one plan, so outside names cannot grow the cache. */
  function planFor(action: InlineAction): Plan {
    let key: string = action.kind;
    if (action.kind === "publish") key += ` ${action.topic}`;
    if (action.kind === "tool" && tools.has(action.name)) key += ` ${action.name}`;
    const plan = plans.get(key) ?? makePlan(blocks, action);
    plans.set(key, plan);
    return plan;
  }

  return {
    topics: [...topics],
    planFor,
    couldAllow(name: string): boolean {
      const { denies, hurdles } = planFor({ kind: "tool", name });
      const could = (outcome: boolean, rule: Rule): boolean => couldGive(outcome, rule.condition, name);
      return (
        denies.every((rule) => could(false, rule)) &&
        hurdles.every(({ candidates }) => candidates.some((rule) => could(true, rule)))
      );
    },
    decide(proposed: InlineAction, scope: InlineScope): InlineDecision {
      const action =
        proposed.kind === "publish" ? { ...proposed, topic: bareTopic(proposed.topic) } : proposed;
      if (action.kind === "publish" && !topics.has(action.topic))
        return { allowed: false, rules: [], reason: "No allow rule of the agent names this topic." };
      const toolName = action.kind === "tool" ? action.name : undefined;
      return follow(planFor(action), action, { scope: () => scope, toolName });
    },
  };
}

function makePlan(blocks: Block[], action: InlineAction): Plan {
  const plan: Plan = { denies: [], hurdles: [] };
  for (const { allows, denies } of blocks) {
    plan.denies.push(...denies.flatMap((rule) => narrow(rule, action)));
    const governing = allows.filter(({ selectors }) =>
      selectors.some((selector) => governs(selector, action)),
    );
    if (governing.length === 0) continue;
    plan.hurdles.push({
      governing: governing.map(({ id }) => id),
      candidates: governing.flatMap((rule) => narrow(rule, action)),
    });
  }
  return plan;
}

/** The rule as it applies to this action, if it does. A vague selector leaves it unevaluable, unless it is false. */
function narrow(rule: Rule, action: InlineAction): Rule[] {
  const matching = rule.selectors.filter((selector) => matches(selector, action));
  if (matching.length === 0) return [];
  if (matching.some(({ isVague }) => !isVague)) return [rule];
  const condition: Condition = (reading) => (rule.condition(reading) === false ? false : undefined);
  return [{ ...rule, condition, isVague: true }];
}

/** Whether an `allow` with this selector makes its block demand a match for the action. */
function governs(selector: Selector, action: InlineAction): boolean {
  if (action.kind === "tool") return !["llm", "topic", "every-topic"].includes(selector.kind);
  return (selector.kind === "llm" || selector.kind === "topic") && matches(selector, action);
}

function matches(selector: Selector, action: InlineAction): boolean {
  switch (selector.kind) {
    case "llm":
      return action.kind === "llm";
    case "everything":
      return action.kind !== "llm";
    case "every-tool":
      return action.kind === "tool";
    case "every-topic":
      return action.kind === "publish";
    case "tool":
      return action.kind === "tool" && action.name === selector.name;
    case "topic":
      return action.kind === "publish" && action.topic === selector.name;
    default:
      return false;
  }
}

function follow({ denies, hurdles }: Plan, action: InlineAction, reading: Reading): InlineDecision {
  const what = DESCRIPTIONS[action.kind];
  for (const { id, condition } of denies) {
    const holds = condition(reading);
    if (holds === false) continue;
    const why = holds ? "" : ", because its condition cannot be evaluated";
    return { allowed: false, rules: [id], reason: `The agent's rule ${id} refuses ${what}${why}.` };
  }
  const rules: string[] = [];
  for (const { governing, candidates } of hurdles) {
    const granting = candidates.find(({ condition }) => condition(reading) === true);
    if (granting) {
      rules.push(granting.id);
      continue;
    }
    const [first] = candidates;
    if (!first)
      return {
        allowed: false,
        rules: governing,
        reason: "No allow rule of the agent's policy names this tool.",
      };
    const why = first.condition(reading) === false ? "does not hold" : "cannot be evaluated";
    const reason = `No rule of the agent allows ${what}: the condition of ${first.id} ${why}.`;
    return { allowed: false, rules: candidates.map(({ id }) => id), reason };
  }
  return { allowed: true, rules };
}

/** A condition that never looks at its scope always gives the same answer. */
function couldGive(outcome: boolean, condition: Condition, toolName: string): boolean {
  let depends = false;
  const scope = (): InlineScope => {
    depends = true;
    return NO_SCOPE;
  };
  return condition({ scope, toolName }) === outcome || depends;
}
