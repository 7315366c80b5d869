import { parse } from "node:path";
import type { AgentDeclaration, AgentFile } from "../dsl/declarations.ts";
import type { SourceText } from "../protocol/diagnostic.ts";
import type { AgentSettings } from "./settings.ts";
import type { Loading } from "./site.ts";

const AGENT_NAME = /^[A-Za-z_][\w-]{0,63}$/;

/** The files that an agent's settings name, each under its key. */
export interface AgentTexts {
  instructions?: SourceText;
  input_schema?: SourceText;
  output_schema?: SourceText;
}

export function readAgentTexts(name: string, settings: AgentSettings, loading: Loading): AgentTexts {
  const read = (key: keyof AgentTexts): AgentTexts => {
    const path = settings[key];
    if (path === undefined) return {};
    const { files, findings, placeOf } = loading;
    const reported = findings.all.length;
    const source = files.read(path);
    if (source?.text.trim()) return { [key]: source };
    if (findings.all.length === reported) {
      const fault = source ? "is empty. Write it" : "does not exist in the project's folder. Create it";
      const message = `agents.${name}.${key} names the file ${path}, which ${fault}, or correct the path.`;
      findings.error(placeOf(["agents", name, key]), source ? "invalid_value" : "missing_file", message);
    }
    return {};
  };
  return { ...read("instructions"), ...read("input_schema"), ...read("output_schema") };
}

/** An agent that has only instructions takes any input, and has no rules or limits of its own. */
export function declarationOfInstructions(name: string, file: string): AgentDeclaration {
  const nothing = { policies: [], constraints: [], body: [], functions: new Map(), deniesNetwork: false };
  return { name, file, line: 1, parameters: ["input"], ...nothing };
}

/** Declares each agent that has `instructions` or is a gateway, and is in no agent file. */
export function declareFromSettings(
  { site, findings, placeOf }: Loading,
  agentFiles: readonly AgentFile[],
): AgentDeclaration[] {
  const inFiles = agentFiles.flatMap(({ agents }) => agents);
  return Object.entries(site.settings.agents).flatMap(([name, { instructions, mode }]) => {
    const file = mode === "gateway" ? placeOf(["agents", name]).file : instructions;
    if (file === undefined || inFiles.some((agent) => agent.name === name)) return [];
    const refuse = (message: string): void =>
      findings.error(placeOf(["agents", name]), "invalid_value", message);
    if (!AGENT_NAME.test(name))
      refuse("An agent's name is up to 64 letters, digits, _ and -, and starts with a letter. Rename it.");
    if (mode === "script")
      refuse(`mode = "script" runs an agent's body, and no file in agents/ declares ${name}. Add one.`);
    // A route may name an agent by its file. A new agent of that name would take the route, without the file's rules.
    const namesake = inFiles.find((agent) => parse(agent.file).name === name);
    if (namesake) {
      refuse(
        `${namesake.file} declares ${namesake.name}, and not ${name}. Write [agents.${namesake.name}], or choose another name.`,
      );
    }
    return declarationOfInstructions(name, file);
  });
}
