import type { Json } from "../protocol/json.ts";
import type { Findings } from "./findings.ts";
import type { Section } from "./parse-file.ts";
import type { Expression, Setting } from "./syntax.ts";

/** The JSON that a setting spells out, with a bare word as text; nothing where it needs computing. */
export function constantOf(value: Expression | undefined): Json | undefined {
  switch (value?.kind) {
    case "literal":
      return value.value;
    case "name":
      return value.name;
    case "array": {
      const items = value.items.map(constantOf);
      return items.includes(undefined) ? undefined : (items as Json[]);
    }
    case "record": {
      const members = value.fields.map((field) => [field.name, constantOf(field.value)] as const);
      const isWhole = members.every(([, member]) => member !== undefined);
      return isWhole ? (Object.fromEntries(members) as Json) : undefined;
    }
    default:
      return undefined;
  }
}

export function textOf(value: Expression | undefined): string | undefined {
  const constant = constantOf(value);
  return typeof constant === "string" ? constant : undefined;
}

/** The entries of `key { ... }` or of `key: { ... }`. */
export function entriesOf(setting: Setting): Setting[] | undefined {
  if (setting.value?.kind !== "record") return setting.entries;
  return setting.value.fields.map(({ name, value }) => ({
    key: name,
    value,
    line: value.line,
    column: value.column,
  }));
}

/** Reads the single-valued keys of a `webhook` or `schedule` block, reporting what is wrong with them. */
export class SectionReader {
  readonly #section: Section;
  readonly #findings: Findings;
  readonly #asked = new Set<string>();
  isValid = true;

  constructor(section: Section, findings: Findings) {
    this.#section = section;
    this.#findings = findings;
  }

  all(key: string): Setting[] {
    this.#asked.add(key);
    return this.#section.settings.filter((setting) => setting.key === key);
  }

  one(key: string): Setting | undefined {
    const [first, second] = this.all(key);
    if (second) this.refuse(`"${key}" is set twice. Keep one.`, key);
    return first;
  }

  text(key: string): string | undefined {
    const setting = this.one(key);
    const text = textOf(setting?.value);
    if (setting && !text)
      this.refuse(`"${key}" must be text. Write it in double quotes, and not empty.`, key);
    return text || undefined;
  }

  flag(key: string): boolean | undefined {
    const setting = this.one(key);
    const flag = constantOf(setting?.value);
    if (typeof flag === "boolean") return flag;
    if (setting) this.refuse(`"${key}" must be true or false.`, key);
    return undefined;
  }

  /** Reports at the last setting of this key, or else at the block. */
  refuse(message: string, key?: string): void {
    this.isValid = false;
    const place = this.#section.settings.findLast((setting) => setting.key === key) ?? this.#section;
    this.#findings.add("error", `invalid_${this.#section.keyword}`, place, message);
  }

  /** Call last: the keys that nothing asked for, and those that something did. */
  leftOver(): { unknown: Setting[]; known: string[] } {
    return {
      unknown: this.#section.settings.filter(({ key }) => !this.#asked.has(key)),
      known: [...this.#asked],
    };
  }
}
