import { didYouMean } from "../protocol/suggest.ts";
import type { KeyPath } from "../system/toml-lines.ts";
import type { ArgumentSpec } from "./argument-types.ts";
import type { CommandPart } from "./command-line.ts";
import { type Condition, parseCondition, parseWord, splitWords } from "./command-syntax.ts";
import type { Findings } from "./findings.ts";
import type { CommandTable, Manifest } from "./manifest.ts";
import { type Placeholder, placeholdersIn, secretPlaceholder, type Template } from "./template.ts";

const RUNTIME_NAMES = ["_scan_id", "_output_file", "_evidence_dir", "_idempotency_key"] as const;
const SHELL_OPERATORS = new Set(["|", "||", "&&", ">", ">>", "<", "2>&1", "2>/dev/null"]);
/** What a word processor makes of a quote or of an option's dash. */
const TYPESET_START = /^([‘“]|[–—]\w)/;

/** Turns the words of a `[command]` into parts, and remembers which names they used. */
export class PartCompiler {
  readonly placeholders: Placeholder[] = [];
  readonly #command: CommandTable;
  readonly #manifest: Manifest;
  readonly #findings: Findings;
  readonly #defaults: Map<string, string>;
  readonly #namesUsed = new Set<string>();
  readonly #expansions = new Map<string, { part: CommandPart; path: KeyPath; used: boolean }>();

  constructor(
    manifest: Manifest,
    command: CommandTable,
    specs: ReadonlyMap<string, ArgumentSpec>,
    findings: Findings,
  ) {
    this.#manifest = manifest;
    this.#command = command;
    this.#findings = findings;
    this.#defaults = new Map(Object.entries(command.defaults).map(([name, value]) => [name, String(value)]));
    for (const name of RUNTIME_NAMES.filter((name) => this.#defaults.delete(name))) {
      findings.note(["command", "defaults", name], "ignored_key", "is made afresh for each call instead.");
    }
    for (const [argument, table] of Object.entries(command.mappings)) {
      this.#addMapping(argument, table, specs.get(argument));
    }
    for (const [name, conditional] of Object.entries(command.conditionals))
      this.#addConditional(name, conditional, specs);
  }

  split(text: string, path: KeyPath): string[] {
    const words = splitWords(text);
    if (!words)
      this.#findings.error(
        path,
        "invalid_template",
        "leaves a quote open, or ends in a backslash. Correct it.",
      );
    const operator = words?.find((word) => SHELL_OPERATORS.has(word));
    if (operator) {
      const rule = `passes ${operator} to the program as text, since there is no shell. Use a script for that.`;
      this.#findings.warn(path, "no_shell", rule);
    }
    if (words?.some((word) => TYPESET_START.test(word))) {
      const rule = `has a word that starts with a curly quote or a long dash, which is plain text. Write ', " or - instead.`;
      this.#findings.warn(path, "no_shell", rule);
    }
    return words ?? [];
  }

  /** The parts for a command's words. A conditional that no word places comes last. */
  parts(words: readonly string[], path: KeyPath): CommandPart[] {
    const parts = words.map((word): CommandPart => {
      const expansion = this.#expansions.get(this.#expansionName(word));
      if (!expansion) return { kind: "word", word: this.#word(word, path) };
      expansion.used = true;
      return expansion.part;
    });
    for (const [name, { part, path: at, used }] of this.#expansions) {
      if (used) continue;
      if (part.kind === "conditional") parts.push(part);
      else this.#findings.warn(at, "ignored_key", `is never used. Put ${name} in the command.`);
    }
    for (const name of [...this.#defaults.keys()].filter((name) => !this.#namesUsed.has(name))) {
      this.#findings.warn(["command", "defaults", name], "ignored_key", "is never used. Remove it.");
    }
    return parts;
  }

  /** Older manifests call their one mapping `{_scan_flags}`, whatever its argument. */
  #expansionName(word: string): string {
    if (word !== "{_scan_flags}" || this.#expansions.has(word)) return word;
    const [only, ...others] = Object.keys(this.#command.mappings);
    return `{_${others.length === 0 ? only : "scan_type"}_flags}`;
  }

  #addMapping(argument: string, table: Record<string, string>, spec: ArgumentSpec | undefined): void {
    const path = ["command", "mappings", argument];
    const declared = Object.keys(this.#manifest.args);
    if (!declared.includes(argument)) {
      const advice = didYouMean(argument, declared) || " Declare it under [args].";
      this.#findings.error(path, "unknown_argument", `is not an argument.${advice}`);
    }
    const values = valuesOf(spec);
    const words = new Map<string, Template[]>();
    for (const [value, flags] of Object.entries(table)) {
      words.set(value, this.#fragment(flags, [...path, value]));
      if (!values || values.includes(value)) continue;
      const advice = didYouMean(value, values) || " Remove it.";
      this.#findings.warn([...path, value], "ignored_key", `is not a value of ${argument}.${advice}`);
    }
    const unmapped = spec?.allowed?.filter((value) => !words.has(value)) ?? [];
    if (unmapped.length > 0) {
      const rule = `adds nothing for ${unmapped.join(", ")}. Map each value, to "" if that is meant.`;
      this.#findings.warn(path, "unmapped_value", rule);
    }
    this.placeholders.push({ kind: "argument", name: argument });
    this.#expansions.set(`{_${argument}_flags}`, {
      part: { kind: "mapping", argument, words },
      path,
      used: false,
    });
  }

  #addConditional(
    name: string,
    conditional: { when: string; template: string },
    specs: ReadonlyMap<string, ArgumentSpec>,
  ): void {
    const path = ["command", "conditionals", name];
    const when = parseCondition(conditional.when, (subject) => this.#word(`{${subject}}`, [...path, "when"]));
    if (!when) {
      const rule = "must compare names with values by == or !=, joined by and or or, such as mode == 'deep'.";
      this.#findings.error([...path, "when"], "invalid_template", rule);
    }
    this.#warnOfImpossibleValues(when ?? [], specs, [...path, "when"]);
    if (this.#expansions.has(`{_${name}}`)) {
      this.#findings.error(path, "invalid_template", "has the placeholder of a mapping. Rename it.");
    }
    const words = this.#fragment(conditional.template, [...path, "template"]);
    const part: CommandPart = { kind: "conditional", when: when ?? [], words };
    this.#expansions.set(`{_${name}}`, { part, path, used: false });
  }

  /** A comparison with a value that its argument never has would drop, or always add, a flag such as --dry-run. */
  #warnOfImpossibleValues(when: Condition, specs: ReadonlyMap<string, ArgumentSpec>, path: KeyPath): void {
    for (const { subject, value } of when.flat()) {
      const [argument] = placeholdersIn([subject]);
      const values = valuesOf(argument && specs.get(argument.name));
      if (!values || value === "" || values.includes(value)) continue;
      const advice = didYouMean(value, values) || " Correct it.";
      this.#findings.warn(
        path,
        "ignored_key",
        `compares ${argument?.name} with "${value}", which it never is.${advice}`,
      );
    }
  }

  #fragment(text: string, path: KeyPath): Template[] {
    return this.split(text, path).map((word) => this.#word(word, path));
  }

  #word(word: string, path: KeyPath): Template {
    if (word.includes("\0")) this.#findings.error(path, "invalid_template", "holds a NUL. Remove it.");
    return parseWord(word, (name) => {
      const piece = this.#lookUp(name);
      if (typeof piece === "object") this.placeholders.push(piece);
      if (piece === undefined) this.#findings.error(path, "unknown_placeholder", this.#whyUnknown(name));
      return piece;
    });
  }

  #lookUp(name: string): string | Placeholder | undefined {
    this.#namesUsed.add(name);
    const runtime = RUNTIME_NAMES.find((known) => known === name);
    if (runtime) return { kind: "runtime", name: runtime };
    const fallback = this.#defaults.get(name);
    if (Object.hasOwn(this.#manifest.args, name)) return { kind: "argument", name, fallback };
    return fallback ?? (name === "_timeout" ? this.#manifest.tool.timeout_seconds?.toString() : undefined);
  }

  #whyUnknown(name: string): string {
    if (secretPlaceholder(name)) {
      return "puts a secret on a command line, where other users can read it. Pass it in [command.env].";
    }
    if (name === "_timeout") return "uses {_timeout}, but tool.timeout_seconds is not set. Set it.";
    if (this.#expansions.has(this.#expansionName(`{${name}}`))) {
      return `uses {${name}} inside something else. It must stand alone in the command.`;
    }
    const expansions = [...this.#expansions.keys()].map((placeholder) => placeholder.slice(1, -1));
    const known = [...Object.keys(this.#manifest.args), ...this.#defaults.keys(), ...expansions];
    const advice = didYouMean(name, known) || ` Declare it, or write {{${name}}} for literal braces.`;
    return `uses {${name}}, which is not declared.${advice}`;
  }
}

/** Every value of an argument that has only a few. */
function valuesOf(spec: ArgumentSpec | undefined): readonly string[] | undefined {
  return spec?.type === "boolean" ? ["true", "false"] : spec?.allowed;
}
