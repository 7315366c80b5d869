import type { JsonObject } from "../protocol/json.ts";
import { type ArgumentSpec, Refusal } from "./argument-types.ts";
import type { Condition } from "./command-syntax.ts";
import { argumentText, type Fill, render, type Template } from "./template.ts";

/** A part of a command, which yields zero or more argv entries. The manifest alone decides how many. */
export type CommandPart =
  | { kind: "word"; word: Template }
  | { kind: "mapping"; argument: string; words: ReadonlyMap<string, Template[]> }
  | { kind: "conditional"; when: Condition; words: Template[] };

export interface CommandPlan {
  backend: "command";
  program: string;
  parts: CommandPart[];
  env: [string, Template][];
  /** The program is an `executor`, which gets every argument in its environment. */
  isExecutor: boolean;
  /** The index of the part that `--` goes before. */
  endOfOptions?: number;
  /** Whether the command is given a folder to write in. */
  writesOutput: boolean;
  reads: Template[];
  creates: Template[];
  maxFileBytes?: number;
}

function wordsOf(part: CommandPart, args: JsonObject): Template[] {
  if (part.kind === "word") return [part.word];
  if (part.kind === "mapping") return part.words.get(argumentText(args, part.argument)) ?? [];
  const holds = part.when.some((all) =>
    all.every(({ subject, equal, value }) => (render(subject, args) === value) === equal),
  );
  return holds ? part.words : [];
}

export function renderArgv(plan: CommandPlan, args: JsonObject, fill?: Fill): string[] {
  const entries = plan.parts.flatMap((part, index) => [
    ...(index === plan.endOfOptions ? ["--"] : []),
    ...wordsOf(part, args).map((word) => render(word, args, fill)),
  ]);
  return [plan.program, ...entries];
}

export function executorVariable(argument: string): string {
  return `TOOLCLAD_ARG_${argument.toUpperCase().replaceAll("-", "_")}`;
}

const EXECUTOR_VARIABLES: [string, Template][] = [
  ["TOOLCLAD_SCAN_ID", [{ kind: "runtime", name: "_scan_id" }]],
  ["TOOLCLAD_OUTPUT_DIR", [{ kind: "runtime", name: "_evidence_dir" }]],
  ["TOOLCLAD_EVIDENCE_DIR", [{ kind: "runtime", name: "_evidence_dir" }]],
];

export function renderEnv(
  plan: CommandPlan,
  specs: ReadonlyMap<string, ArgumentSpec>,
  args: JsonObject,
  fill?: Fill,
): Record<string, string> {
  const variables = [...plan.env];
  if (plan.isExecutor) {
    for (const name of specs.keys()) variables.push([executorVariable(name), [{ kind: "argument", name }]]);
    variables.push(...EXECUTOR_VARIABLES);
  }
  return Object.fromEntries(variables.map(([name, value]) => [name, render(value, args, fill)]));
}

const LOOKS_LIKE_OPTION = new Refusal(
  "leading_dash",
  "must not start with - or +, which the program would take for an option",
);

/** The arguments whose values a program could take for options. */
export function optionLikeArguments(
  plan: CommandPlan,
  specs: ReadonlyMap<string, ArgumentSpec>,
  args: JsonObject,
): [string, Refusal][] {
  const leading = plan.parts
    .slice(0, plan.endOfOptions)
    .flatMap((part) => wordsOf(part, args))
    .map((word) => word.find((piece) => render([piece], args) !== ""))
    .flatMap((piece) => (typeof piece === "object" && piece.kind === "argument" ? piece.name : []));
  // Nobody knows where an executor puts its values.
  return (plan.isExecutor ? [...specs.keys()] : leading)
    .filter((name) => {
      const spec = specs.get(name);
      const text = argumentText(args, name);
      const authored = spec?.allowed !== undefined || text === String(spec?.default);
      return /^[-+]/.test(text) && !spec?.allowLeadingDash && !authored;
    })
    .map((name) => [name, LOOKS_LIKE_OPTION]);
}
