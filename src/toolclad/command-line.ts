import { type JsonObject, memberOf } from "../protocol/json.ts";
import { type ArgumentSpec, Refusal } from "./argument-types.ts";
import type { Condition } from "./command-syntax.ts";
import { joiningRefusal, plainText, type Style, styledText } from "./styles.ts";
import { argumentText, type Fill, placeholdersIn, render, type Template } from "./template.ts";

/** A part of a command, which yields zero or more argv entries. The manifest decides how many, or names the list that does. */
export type CommandPart =
  | { kind: "word"; word: Template }
  | { kind: "mapping"; argument: string; words: ReadonlyMap<string, Template[]> }
  | { kind: "conditional"; when: Condition; words: Template[] };

export interface CommandPlan {
  backend: "command";
  program: string;
  parts: CommandPart[];
  env: [string, Template][];
  /** How each structured argument is written. */
  styles: ReadonlyMap<string, Style>;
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

/** The arguments with each structured value as its text. A `repeated` list, which has no one text, is JSON. */
function asText({ styles }: CommandPlan, args: JsonObject): JsonObject {
  const texts = { ...args };
  for (const [name, style] of styles) {
    const value = memberOf(args, name);
    if (value !== undefined)
      texts[name] = styledText(value, style === "repeated" ? undefined : style, String);
  }
  return texts;
}

/** A part's argv entries, each with the texts to fill it with. A word with a `repeated` list gives one an item. */
function entriesOf(plan: CommandPlan, part: CommandPart, args: JsonObject): [Template, JsonObject][] {
  const texts = asText(plan, args);
  return wordsOf(part, texts).flatMap((word): [Template, JsonObject][] => {
    const list = placeholdersIn([word]).find(({ name }) => plan.styles.get(name) === "repeated");
    if (!list) return [[word, texts]];
    return [memberOf(args, list.name) ?? []]
      .flat()
      .map((item) => [word, { ...texts, [list.name]: plainText(item) }]);
  });
}

export function renderArgv(plan: CommandPlan, args: JsonObject, fill?: Fill): string[] {
  const entries = plan.parts.flatMap((part, index) => [
    ...(index === plan.endOfOptions ? ["--"] : []),
    ...entriesOf(plan, part, args).map(([word, texts]) => render(word, texts, fill)),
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
  const texts = asText(plan, args);
  return Object.fromEntries(variables.map(([name, value]) => [name, render(value, texts, fill)]));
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
    .flatMap((part) => entriesOf(plan, part, args))
    .flatMap(([word, texts]) => {
      const piece = word.find((each) => render([each], texts) !== "");
      return typeof piece === "object" && piece.kind === "argument" ? { name: piece.name, texts } : [];
    });
  const whole = asText(plan, args);
  // Nobody knows where an executor puts its values.
  const anywhere = plan.isExecutor ? [...specs.keys()].map((name) => ({ name, texts: whole })) : [];
  return [...leading, ...anywhere]
    .filter(({ name, texts }) => {
      const spec = specs.get(name);
      const text = argumentText(texts, name);
      const authored = spec?.allowed !== undefined || text === String(spec?.default);
      return /^[-+]/.test(text) && !spec?.allowLeadingDash && !authored;
    })
    .map(({ name }) => [name, LOOKS_LIKE_OPTION]);
}

/** The lists that the program would read back with other items. */
export function ambiguousLists({ styles }: CommandPlan, args: JsonObject): [string, Refusal][] {
  return [...styles].flatMap(([name, style]): [string, Refusal][] => {
    const refusal = style !== "repeated" && joiningRefusal(memberOf(args, name), style);
    return refusal ? [[name, refusal]] : [];
  });
}
