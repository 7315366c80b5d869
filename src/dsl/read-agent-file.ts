import { basename, extname } from "node:path";
import type { SourceText } from "../protocol/diagnostic.ts";
import type { AgentFile } from "./declarations.ts";
import { declareAgent, refuseRepeats } from "./declare-agent.ts";
import { Findings, listNames } from "./findings.ts";
import { SyntaxFault } from "./lexer.ts";
import { emptyAgent, type FileSyntax, parseFile, type Section } from "./parse-file.ts";
import { readSchedule, readWebhook, type TriggerContext } from "./triggers.ts";

const MAX_FILE_BYTES = 1024 * 1024;
const START = { line: 1, column: 1 };

/**
 * A file with a syntax error declares nothing. After any other error, the rest is still declared.
 * `scripts` names the agents whose bodies run, and changes only what the notes say.
 */
export function readAgentFile(source: SourceText, scripts: readonly string[] = []): AgentFile {
  const findings = new Findings(source.file);
  const syntax = parse(source.text, findings);
  const result: AgentFile = { agents: [], webhooks: [], schedules: [], diagnostics: [] };
  if (syntax) declareAll(syntax, scripts, result, findings);
  return { ...result, diagnostics: findings.list() };
}

function parse(text: string, findings: Findings): FileSyntax | undefined {
  try {
    if (Buffer.byteLength(text) > MAX_FILE_BYTES)
      throw new SyntaxFault(START, "Expected a file of at most 1 MiB. Split or shorten it.");
    return parseFile(text);
  } catch (error) {
    if (!(error instanceof SyntaxFault)) throw error;
    findings.add("error", "syntax_error", error.place, error.message);
    return undefined;
  }
}

function declareAll(
  syntax: FileSyntax,
  scripts: readonly string[],
  result: AgentFile,
  findings: Findings,
): void {
  if (syntax.agents.length === 0) explainMissingAgent(syntax, findings);
  refuseRepeats("agent", syntax.agents, findings);
  const agents = syntax.agents.map((agent) =>
    declareAgent(agent, syntax, scripts.includes(agent.name), findings),
  );
  result.agents = agents;
  readTriggers(syntax.sections, { findings, agents }, result);
  for (const [index, { sections }] of syntax.agents.entries())
    readTriggers(sections, { findings, agents, owner: agents[index] }, result);
  refuseRepeats("schedule", result.schedules, findings);
}

/** Top-level `with` or `capabilities` makes the file itself an agent. Anything else has no effect alone. */
function explainMissingAgent(syntax: FileSyntax, findings: Findings): void {
  const has = (...keywords: string[]): boolean =>
    syntax.sections.some(({ keyword }) => keywords.includes(keyword));
  const [policy] = syntax.policies;
  if (has("with", "capabilities")) {
    const name = basename(findings.file, extname(findings.file));
    syntax.agents.push(emptyAgent(name, START));
    findings.add(
      "note",
      "implicit_agent",
      START,
      `This file has no agent block, so all of it is read as the agent ${name}.`,
    );
  } else if (policy) {
    const names = listNames(syntax.policies.map(({ name }) => name));
    const message = `Nothing enforces ${names}: a policy governs only the agents in its own file, and this file has none. Move it into an agent's file, or write it in Cedar.`;
    findings.add("warning", "no_agent", policy, message);
  } else if (!has("webhook", "schedule", "channel"))
    findings.add(
      "warning",
      "no_agent",
      START,
      "This file declares no agent, so it has no effect. Add agent NAME { ... }, or remove the file.",
    );
}

function readTriggers(sections: Section[], context: TriggerContext, result: AgentFile): void {
  for (const section of sections) {
    const webhook = section.keyword === "webhook" && readWebhook(section, context);
    if (webhook) result.webhooks.push(webhook);
    const schedule = section.keyword === "schedule" && readSchedule(section, context);
    if (schedule) result.schedules.push(schedule);
    if (section.keyword === "channel") {
      const message =
        "Channels are not served, so this block and its policies have no effect. Receive chat events with a webhook block.";
      context.findings.add("warning", "ignored_block", section, message);
    }
  }
}
