import { didYouMean } from "../protocol/suggest.ts";
import { isLimit, LIMIT_KEYS, readLimits } from "./agent-limits.ts";
import type { AgentDeclaration } from "./declarations.ts";
import { type Findings, listNames } from "./findings.ts";
import type { AgentSyntax, FileSyntax, Section } from "./parse-file.ts";
import { isRestriction, unenforcedSetting } from "./restrictions.ts";
import { entriesOf, textOf } from "./setting-values.ts";
import type { PolicyBlock, Setting } from "./syntax.ts";

const PROMPT_SECTIONS = new Set(["capabilities", "memory", "executor"]);
/** Limits that go by another name inside a `resources` or `security` block. */
const ALIASES = new Map([
  ["resources.memory", "max_memory_mb"],
  ["resources.network", "network_policy"],
  ["resources.timeout", "timeout"],
  ["resources.max_memory_mb", "max_memory_mb"],
  ["resources.max_cpu_cores", "max_cpu_cores"],
  ["security.tier", "sandbox"],
]);

/** What a file declares outside its agents applies to each of them. */
export function declareAgent(
  agent: AgentSyntax,
  file: FileSyntax,
  isScript: boolean,
  findings: Findings,
): AgentDeclaration {
  const sections = [...file.sections, ...agent.sections];
  const groups = [agent.attributes, ...sections.map(attributesOf)].map((group) =>
    group.flatMap(unfoldSecurity),
  );
  const unread = groups.flat().filter((setting) => !isLimit(setting));
  const restricts = ({ key }: Setting): boolean => isRestriction(key);
  const policies = [...file.policies, ...agent.policies];
  const functions = [...file.functions, ...agent.functions];
  refuseRepeats("policy", policies, findings);
  refuseRepeats("function", functions, findings);
  const descriptions = [agent.attributes, metadataOf(agent.sections), metadataOf(file.sections)].flat();
  const declaration: AgentDeclaration = {
    name: agent.name,
    file: findings.file,
    line: agent.line,
    description: textOf(descriptions.find(({ key }) => key === "description")?.value),
    parameters: agent.parameters,
    ...readLimits(groups, findings),
    policies: [
      ...policies,
      ...sections.filter(({ keyword }) => keyword === "constraints").map(constraintsPolicy),
    ],
    constraints: unread.filter(restricts).map(unenforcedSetting),
    body: agent.body,
    functions: new Map(functions.map((declared) => [declared.name, declared])),
  };
  const prose = unread.filter((setting) => !restricts(setting));
  for (const setting of prose) warnOfMisspeltLimit(setting, findings);
  warnOfLimitsInBody(agent, findings);
  const proseSections = sections
    .map(({ keyword }) => keyword)
    .filter((keyword) => PROMPT_SECTIONS.has(keyword));
  const hasIdleCode = !isScript && (agent.body.length > 0 || functions.length > 0);
  noteEnforcement(declaration, [...prose.map(({ key }) => key), ...proseSections], hasIdleCode, findings);
  return declaration;
}

function metadataOf(sections: Section[]): Setting[] {
  return sections.flatMap(({ keyword, settings }) => (keyword === "metadata" ? settings : []));
}

function attributesOf({ keyword, settings }: Section): Setting[] {
  if (keyword === "with") return settings;
  return keyword === "resources" || keyword === "security" ? qualified(keyword, settings) : [];
}

/** `security = { tier: ... }` says what the block `security { tier: ... }` does. */
function unfoldSecurity(setting: Setting): Setting[] {
  const entries = setting.key === "security" ? entriesOf(setting) : undefined;
  return entries ? qualified("security", entries) : [setting];
}

function qualified(block: string, settings: Setting[]): Setting[] {
  return settings.map((setting) => {
    const key = `${block}.${setting.key}`;
    return { ...setting, key: ALIASES.get(key) ?? key };
  });
}

/** `deny_capabilities: [...]` is a `deny` rule by another name. */
function constraintsPolicy({ settings, line, column }: Section): PolicyBlock {
  const block: PolicyBlock = { name: "constraints", rules: [], others: [], line, column };
  for (const setting of settings) {
    const { key, value: subject, line, column } = setting;
    if ((key === "deny_capabilities" || key === "deny") && subject)
      block.rules.push({ effect: "deny", subject, line, column });
    else block.others.push(setting);
  }
  return block;
}

export function refuseRepeats(
  what: string,
  items: readonly { name: string; line: number }[],
  findings: Findings,
): void {
  const firstLines = new Map<string, number>();
  for (const item of items) {
    const first = firstLines.get(item.name);
    if (first === undefined) firstLines.set(item.name, item.line);
    else
      findings.add(
        "error",
        "duplicate_name",
        item,
        `The ${what} "${item.name}" is already declared on line ${first}. Rename or remove one.`,
      );
  }
}

function warnOfMisspeltLimit(setting: Setting, findings: Findings): void {
  if (findings.isFull("warning")) return;
  const { key } = setting;
  const advice = didYouMean(
    key,
    LIMIT_KEYS.filter((limit) => limit[0] === key[0]?.toLowerCase()),
  );
  if (advice) findings.add("warning", "unknown_attribute", setting, `"${key}" sets no limit.${advice}`);
}

function warnOfLimitsInBody({ parameters, body }: AgentSyntax, findings: Findings): void {
  const variables = new Set(parameters);
  for (const statement of body) {
    if (statement.kind === "let") variables.add(statement.name);
    if (statement.kind !== "assign" || statement.target.kind !== "name") continue;
    const { name } = statement.target;
    if (!LIMIT_KEYS.includes(name) || variables.has(name)) continue;
    const message = `"${name}" sets no limit here: inside the body it is a variable. Put it between "with" and "{", or declare it with let.`;
    findings.add("warning", "unknown_attribute", statement, message);
  }
}

function noteEnforcement(
  agent: AgentDeclaration,
  prose: string[],
  hasIdleCode: boolean,
  findings: Findings,
): void {
  const enforced = [
    agent.sandbox && "sandbox",
    agent.timeoutMs && "timeout",
    agent.maxMemoryMb && "max_memory_mb",
    agent.maxCpuCores && "max_cpu_cores",
    agent.deniesNetwork && "network_policy",
    agent.policies.some(({ rules }) => rules.some(({ effect }) => effect === "allow" || effect === "deny")) &&
      "allow and deny rules on tools, topics and the model",
  ].filter((name) => typeof name === "string");
  const text = [listNames(prose), hasIdleCode ? 'the body (unless mode = "script")' : ""]
    .filter(Boolean)
    .join(", ");
  if (!text) return;
  const message = `Agent ${agent.name}. Enforced: ${enforced.join(", ") || "nothing from this file"}. Only prompt text: ${text}.`;
  findings.add("note", "enforcement", agent, message);
}
