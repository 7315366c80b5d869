import { basename } from "node:path";
import type { KeyPath } from "../system/toml-lines.ts";
import { type ArgumentSpec, isStructured } from "./argument-types.ts";
import { type CommandPart, type CommandPlan, executorVariable } from "./command-line.ts";
import { PartCompiler } from "./command-parts.ts";
import type { Findings } from "./findings.ts";
import type { CommandTable, Manifest } from "./manifest.ts";
import type { Style } from "./styles.ts";
import {
  type Placeholder,
  parseTemplate,
  placeholdersIn,
  secretPlaceholder,
  type Template,
} from "./template.ts";

const INTERPRETER =
  /^((ba|da|z|k|c|tc|fi|a)?sh|python[\d.]*|perl[\d.]*|ruby|node(js)?|deno|bun|php[\d.]*|lua[\d.]*|pwsh|[gm]?awk|env|xargs)$/;
const NETWORK_PROGRAMS = new Set("curl wget nmap nikto dig whois host nslookup ping ssh nc".split(" "));

export function compileCommand(
  manifest: Manifest,
  command: CommandTable,
  specs: ReadonlyMap<string, ArgumentSpec>,
  findings: Findings,
): { plan: CommandPlan; placeholders: Placeholder[] } {
  const compiler = new PartCompiler(manifest, command, specs, findings);
  const { words, path } = chooseWords(command, compiler, findings);
  const [program = "", ...rest] = words;
  checkProgram(manifest, program, path, findings);
  const parts = compiler.parts(rest, path);
  if (INTERPRETER.test(basename(program))) warnOfCodeArguments(parts, path, findings);
  const endOfOptions = command.end_of_options && placeEndOfOptions(parts, findings);
  const env = Object.entries(command.env).map(([name, text]): [string, Template] => [
    name,
    parseTemplate(text, (placeholder) => {
      const rule = `uses {${placeholder}}, but a variable may hold only text and {_secret:name}.`;
      const secret = secretPlaceholder(placeholder);
      if (!secret) findings.error(["command", "env", name], "unknown_placeholder", rule);
      return secret;
    }),
  ]);
  const credentialFiles = [...specs.values()].filter((spec) => spec.type === "credential_file");
  const reads = [
    ...compilePaths(manifest, "read", findings),
    ...credentialFiles.map(({ name }): Template => [{ kind: "argument", name }]),
  ];
  const creates = compilePaths(manifest, "create", findings);
  const isExecutor = command.executor !== undefined;
  if (isExecutor && new Set([...specs.keys()].map(executorVariable)).size < specs.size) {
    findings.error(
      ["args"],
      "invalid_value",
      "has two names that give the executor one variable. Rename one.",
    );
  }
  const placeholders = [
    ...compiler.placeholders,
    ...placeholdersIn([...env.map(([, value]) => value), ...reads, ...creates]),
    ...(isExecutor ? [...specs.keys()] : []).map((name): Placeholder => ({ kind: "argument", name })),
  ];
  const writesOutput =
    isExecutor ||
    placeholders.some(
      ({ kind, name }) => kind === "runtime" && (name === "_output_file" || name === "_evidence_dir"),
    );
  const styles = compileStyles(specs, parts, [...reads, ...creates], findings);
  const maxFileBytes = manifest.filesystem?.max_file_bytes;
  const files = { writesOutput, reads, creates, maxFileBytes };
  return {
    plan: { backend: "command", program, parts, env, styles, isExecutor, endOfOptions, ...files },
    placeholders,
  };
}

function compileStyles(
  specs: ReadonlyMap<string, ArgumentSpec>,
  parts: readonly CommandPart[],
  paths: readonly Template[],
  findings: Findings,
): Map<string, Style> {
  const structured = [...specs.values()].filter(({ type }) => isStructured(type));
  const styles = new Map(structured.map(({ name, style = "json" }) => [name, style]));
  const refuse = (name: string, key: string, rule: string): void =>
    findings.error(["args", name, key], "invalid_value", rule);
  for (const [name, style] of styles) {
    if (style === "brackets") refuse(name, "style", "is for a query or a form. Use another, or remove it.");
  }
  for (const { name } of placeholdersIn(paths).filter(({ name }) => styles.has(name))) {
    refuse(name, "type", "cannot name a file under [filesystem]. Use the type path.");
  }
  for (const word of parts.flatMap(possibleWords)) {
    const [, second] = new Set(
      placeholdersIn([word]).flatMap(({ name }) => (styles.get(name) === "repeated" ? name : [])),
    );
    if (second)
      refuse(second, "style", "repeats a word that another list repeats too. Give each its own word.");
  }
  return styles;
}

/** `executor` outranks `exec`, which outranks `template`. An executor keeps the words of a command that names it. */
function chooseWords(
  { exec, template, executor }: CommandTable,
  compiler: PartCompiler,
  findings: Findings,
): { words: string[]; path: KeyPath } {
  const path = ["command", exec ? "exec" : "template"];
  if (exec && template !== undefined) {
    findings.warn(["command", "template"], "ignored_key", "is outranked by exec. Remove one of them.");
  }
  const words = exec ?? compiler.split(template ?? "", path);
  if (executor === undefined || words[0] === executor) return { words, path };
  if (words.length > 0) findings.warn(path, "ignored_key", "is outranked by executor. Remove one of them.");
  return { words: [executor], path: ["command", "executor"] };
}

function checkProgram({ tool, command }: Manifest, program: string, path: KeyPath, findings: Findings): void {
  const name = basename(program);
  if (program === "") {
    if (!findings.failed)
      findings.error(["command"], "missing_key", "needs exec, template or executor. Add one.");
  } else if (/^-|[{}\0]/.test(program)) {
    findings.error(
      path,
      "invalid_template",
      "must start with a literal program, not a placeholder or option.",
    );
  } else if (INTERPRETER.test(name) && !tool.allow_interpreter) {
    const rule = `runs ${name}, which can run any code. Set allow_interpreter = true under [tool] to permit it.`;
    findings.error(path, "interpreter_not_allowed", rule);
  } else if (tool.binary !== undefined && basename(tool.binary) !== name && !command?.executor) {
    findings.warn(
      ["tool", "binary"],
      "binary_mismatch",
      `is not ${name}, the program that runs. Correct it.`,
    );
  }
  if (NETWORK_PROGRAMS.has(name) && tool.network_egress === undefined) {
    const rule = `runs ${name} with no network. Set network_egress = true under [tool] if it needs one.`;
    findings.warn(path, "no_network", rule);
  }
}

/** An argv entry stays one entry, but an interpreter would read the one after `-c` or `-e` as code. */
function warnOfCodeArguments(parts: readonly CommandPart[], path: KeyPath, findings: Findings): void {
  const words = parts.map((part) => (part.kind === "word" ? part.word : []));
  const code = words.find((_, index) => /^(-\w*[ce]|--eval)$/.test(words[index - 1]?.join("") ?? "")) ?? [];
  const name = placeholdersIn([code]).find(({ kind }) => kind === "argument")?.name;
  if (name === undefined) return;
  const rule = `puts {${name}} inside code, so a value can change what runs. Pass it as its own entry after the code.`;
  findings.warn(path, "argument_in_code", rule);
}

/** Finds the first entry that is one argument alone, and takes over a `--` that is already before it. */
function placeEndOfOptions(parts: CommandPart[], findings: Findings): number | undefined {
  const only = (part: CommandPart | undefined): Template[number] | undefined =>
    part?.kind === "word" && part.word.length === 1 ? part.word[0] : undefined;
  const written = parts.findIndex((part) => only(part) === "--");
  if (written >= 0) parts.splice(written, 1);
  const first = parts.map(only).findIndex((piece) => typeof piece === "object" && piece.kind === "argument");
  if (first >= 0 && written >= 0) return written;
  if (first >= 0) {
    warnOfLateOptions(parts.slice(first), findings);
    return first;
  }
  const rule = "has no argument that stands alone to go before. Remove it.";
  findings.error(["command", "end_of_options"], "invalid_template", rule);
  return undefined;
}

function warnOfLateOptions(after: readonly CommandPart[], findings: Findings): void {
  const option = after
    .flatMap(possibleWords)
    .map(([start]) => start)
    .find((start) => typeof start === "string" && /^-./.test(start));
  if (option === undefined) return;
  const rule = `goes before ${option}, which the program will then not take for an option. Place that before the first argument.`;
  findings.warn(["command", "end_of_options"], "option_after_end", rule);
}

function possibleWords(part: CommandPart): Template[] {
  if (part.kind === "word") return [part.word];
  return part.kind === "mapping" ? [...part.words.values()].flat() : part.words;
}

function compilePaths(manifest: Manifest, key: "read" | "create", findings: Findings): Template[] {
  return (manifest.filesystem?.[key] ?? []).map((text, index) => {
    const path = ["filesystem", key, index];
    if (text.split("/").includes("..")) findings.error(path, "invalid_value", 'must not hold "..".');
    return parseTemplate(text, (name) => {
      if (Object.hasOwn(manifest.args, name)) return { kind: "argument", name };
      findings.error(path, "unknown_placeholder", `uses {${name}}, which is not an argument. Declare it.`);
      return undefined;
    });
  });
}
