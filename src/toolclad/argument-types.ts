import type { RE2JS } from "re2js";
import type { ExactNumber } from "../protocol/json.ts";
import type { Scope } from "./scope.ts";
import type { ArgumentKind } from "./tool.ts";

interface TypeFacts {
  kind: ArgumentKind;
  /** How the model is told to write it. */
  shownAs: "string" | "integer" | "number" | "boolean";
  example: string | number | boolean;
  hint?: string;
}

const text = (example: string, hint?: string): TypeFacts => ({
  kind: "string",
  shownAs: "string",
  example,
  hint,
});

export const ARGUMENT_TYPES = {
  string: text("example"),
  literal_text: text("example"),
  agent_summary: text("A short summary."),
  regex_match: text("example"),
  enum: text("example"),
  path: text("reports/today.txt", "A relative path."),
  credential_file: text("lists/users.txt", "The relative path of an existing file."),
  msf_options: text("set RPORT 445", 'One or more "set KEY VALUE", separated by semicolons.'),
  url: text("https://example.com/"),
  scope_target: text("example.com", "An IP address, a CIDR range or a host name."),
  ip_address: text("93.184.215.14", "An IP address."),
  cidr: text("93.184.215.0/24", "A CIDR range."),
  integer: { kind: "integer", shownAs: "integer", example: 1 },
  port: { kind: "integer", shownAs: "integer", example: 443 },
  duration: {
    kind: "integer",
    shownAs: "string",
    example: 90,
    hint: "Seconds, or a duration such as 2m30s.",
  },
  // Cedar has no floats, so a number travels as its digits.
  number: { kind: "string", shownAs: "number", example: 1.5 },
  boolean: { kind: "boolean", shownAs: "boolean", example: true },
} satisfies Record<string, TypeFacts>;

export type ArgumentType = keyof typeof ARGUMENT_TYPES;
export type ArgumentValue = string | boolean | number | ExactNumber;

export function isBuiltInType(name: string): name is ArgumentType {
  return Object.hasOwn(ARGUMENT_TYPES, name);
}

export function factsOf(type: ArgumentType): TypeFacts {
  return ARGUMENT_TYPES[type];
}

/** One argument, with its custom type folded in. */
export interface ArgumentSpec {
  name: string;
  type: ArgumentType;
  description?: string;
  required: boolean;
  default?: ArgumentValue;
  allowed?: readonly string[];
  pattern?: RE2JS;
  min?: number | bigint;
  max?: number | bigint;
  clamp: boolean;
  schemes: readonly string[];
  /** Present where values are checked against the scope file. */
  scope?: Scope;
  blockInternal: boolean;
  allowWhitespace: boolean;
  allowLeadingDash: boolean;
  /** A command may be a wrapper script, so its arguments are held to ToolClad's stricter alphabet. */
  forCommand: boolean;
}

/** Why a value does not pass. `rule` continues the argument's name, and never quotes the value. */
export class Refusal {
  readonly code: string;
  readonly rule: string;

  constructor(code: string, rule: string) {
    this.code = code;
    this.rule = rule;
  }
}
