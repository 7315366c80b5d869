import type { RE2JS } from "re2js";
import type { FieldError } from "../problems/problem.ts";
import type { Json } from "../protocol/json.ts";
import type { JsonSchema } from "../system/json-schema/compile.ts";
import type { Scope } from "./scope.ts";
import type { Style } from "./styles.ts";
import type { ArgumentKind } from "./tool.ts";

interface TypeFacts {
  kind: ArgumentKind | "structured";
  /** How the model is told to write it. */
  shownAs: "string" | "integer" | "number" | "boolean" | "schema";
  example: Json;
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
  array: { kind: "structured", shownAs: "schema", example: [] },
  object: { kind: "structured", shownAs: "schema", example: {} },
  json: { kind: "structured", shownAs: "schema", example: {} },
} satisfies Record<string, TypeFacts>;

export type ArgumentType = keyof typeof ARGUMENT_TYPES;

export function isBuiltInType(name: string): name is ArgumentType {
  return Object.hasOwn(ARGUMENT_TYPES, name);
}

export function factsOf(type: ArgumentType): TypeFacts {
  return ARGUMENT_TYPES[type];
}

export function isStructured(type: ArgumentType): boolean {
  return factsOf(type).kind === "structured";
}

/** One argument, with its custom type folded in. */
export interface ArgumentSpec {
  name: string;
  type: ArgumentType;
  description?: string;
  required: boolean;
  default?: Json;
  schema?: JsonSchema;
  style?: Style;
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
  /** The faults inside a structured value, each with its own path. */
  readonly inner?: FieldError[];

  constructor(code: string, rule: string, inner?: FieldError[]) {
    this.inner = inner;
    this.code = code;
    this.rule = rule;
  }
}
