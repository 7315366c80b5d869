import { didYouMean } from "../protocol/suggest.ts";
import type {
  AgentDeclaration,
  ScheduleDeclaration,
  WebhookDeclaration,
  WebhookFilter,
} from "./declarations.ts";
import { type Findings, listNames } from "./findings.ts";
import type { Section } from "./parse-file.ts";
import { constantOf, entriesOf, SectionReader, textOf } from "./setting-values.ts";
import type { Setting } from "./syntax.ts";

export interface TriggerContext {
  findings: Findings;
  agents: readonly AgentDeclaration[];
  /** The agent inside which the block is written. */
  owner?: AgentDeclaration;
}

const FILTER_FORM = 'filter { json_path "$.type"  equals "created" }';
const ISO_TIME = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d:\d\d)$/;

export function readWebhook(section: Section, context: TriggerContext): WebhookDeclaration | undefined {
  const reader = new SectionReader(section, context.findings);
  const agent = readAgentName(reader, context);
  const name = reader.text("name") ?? section.name;
  const path = reader.text("path");
  if (!path?.startsWith("/"))
    reader.refuse('A webhook needs a path that starts with "/", such as path "/hooks/orders".', "path");
  const provider = reader.text("provider")?.toLowerCase() ?? "custom";
  const secret = readSecret(reader);
  const filter: WebhookFilter[] = [];
  for (const setting of reader.all("filter")) {
    const tests = readFilter(setting);
    const message = `This filter cannot be applied, so every event would start a run. Name the field to test, as in ${FILTER_FORM}; "contains" works too.`;
    if (tests) filter.push(...tests);
    else reportUnhonoured(reader, setting, message, agent, context);
  }
  warnOfUnknownKeys(reader, section, context.findings);
  if (!reader.isValid || !agent || !path) return undefined;
  return { name, file: context.findings.file, line: section.line, path, provider, secret, agent, filter };
}

function readSecret(reader: SectionReader): string | undefined {
  const value = reader.one("secret")?.value;
  if (value?.kind === "secret") return value.reference;
  if (value?.kind !== "name") return reader.text("secret")?.replace(/^\$\{([A-Za-z_]\w*)\}$/, "env://$1");
  // A variable's name taken for the secret itself would be a key that anyone can guess.
  reader.refuse(
    "A bare word is not a secret. Write $NAME for an environment variable, or a quoted reference.",
    "secret",
  );
  return undefined;
}

function readFilter(setting: Setting): WebhookFilter[] | undefined {
  const entries = entriesOf(setting) ?? [];
  const [path, secondPath] = entries.filter(({ key }) => key === "json_path");
  const json_path = textOf(path?.value);
  if (!json_path || secondPath || entries.length < 2 || entries.length > 3) return undefined;
  const tests: WebhookFilter[] = [];
  for (const { key, value } of entries.filter((entry) => entry !== path)) {
    const operand = constantOf(value);
    if (key === "equals" && operand !== undefined) tests.push({ json_path, equals: operand });
    else if (key === "contains" && typeof operand === "string") tests.push({ json_path, contains: operand });
    else return undefined;
  }
  return tests;
}

export function readSchedule(section: Section, context: TriggerContext): ScheduleDeclaration | undefined {
  const reader = new SectionReader(section, context.findings);
  const agent = readAgentName(reader, context);
  const name = reader.text("name") ?? section.name ?? agent;
  const when = readOccurrence(reader);
  const timezone = reader.text("timezone") ?? "UTC";
  if (!isTimezone(timezone))
    reader.refuse('"timezone" must be an IANA name, such as "Asia/Tokyo".', "timezone");
  const enabled = reader.flag("enabled") ?? true;
  const prompt = reader.text("prompt");
  const inputSetting = reader.one("input");
  const input = constantOf(inputSetting?.value);
  if (inputSetting && input === undefined)
    reader.refuse('"input" must be plain data, such as input: { region: "eu" }.', "input");
  for (const setting of reader.all("policy")) {
    const message =
      "A schedule's own policy is not enforced. Move its rules into the agent's policy, or remove it.";
    reportUnhonoured(reader, setting, message, agent, context);
  }
  warnOfUnknownKeys(reader, section, context.findings);
  if (!reader.isValid || !agent || !name || !when) return undefined;
  return {
    name,
    file: context.findings.file,
    line: section.line,
    agent,
    ...when,
    timezone,
    enabled,
    prompt,
    input,
  };
}

function readOccurrence(reader: SectionReader): { cron: string } | { at: string } | undefined {
  const [cron, at, once] = [reader.text("cron"), reader.text("at"), reader.flag("one_shot")];
  if (cron && once)
    reader.refuse('"one_shot" does not work with "cron". Give the one time as "at".', "one_shot");
  else if (cron && !at) return { cron };
  else if (!at || cron) reader.refuse('A schedule needs either "cron" or "at", and not both.');
  else if (isExactTime(at)) return { at: new Date(at).toISOString() };
  else reader.refuse('"at" must be a real time with its offset, such as "2030-01-31T09:00:00Z".', "at");
  return undefined;
}

function isExactTime(text: string): boolean {
  const day = ISO_TIME.exec(text)?.[1];
  // Date rolls 30 February over into March, so the day is read back.
  return day !== undefined && !Number.isNaN(Date.parse(text)) && new Date(day).toISOString().startsWith(day);
}

function isTimezone(timeZone: string): boolean {
  try {
    return timeZone === "UTC" || Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}

function readAgentName(reader: SectionReader, { owner, agents }: TriggerContext): string | undefined {
  const name = reader.text("agent") ?? owner?.name ?? (agents.length === 1 ? agents[0]?.name : undefined);
  if (!name) reader.refuse('This block does not say which agent to run. Add agent "NAME".');
  return name;
}

/** A restriction that would be lost holds its agent back; with the agent in another file, it is an error. */
function reportUnhonoured(
  reader: SectionReader,
  setting: Setting,
  message: string,
  agentName: string | undefined,
  { agents }: TriggerContext,
): void {
  const agent = agents.find(({ name }) => name === agentName);
  if (agent) agent.constraints.push({ line: setting.line, message });
  else if (reader.isValid) reader.refuse(message, setting.key);
}

function warnOfUnknownKeys(reader: SectionReader, section: Section, findings: Findings): void {
  const { unknown, known } = reader.leftOver();
  const [first] = unknown;
  if (!first || findings.isFull("warning")) return;
  const advice = didYouMean(first.key, known) || " Remove them.";
  const message = `These keys of the ${section.keyword} have no effect: ${listNames(unknown.map(({ key }) => key))}.${advice}`;
  findings.add("warning", "ignored_key", first, message);
}
