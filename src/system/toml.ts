import { parse, TomlError } from "smol-toml";
import type { ZodType } from "zod";
import type { Diagnostic, SourceText } from "../protocol/diagnostic.ts";
import { checkShape, formatKeyPath, type ShapeFault } from "./shape.ts";
import { indexKeys, type KeyPath, type KeyPlace, lineIn } from "./toml-lines.ts";
import { codePointName } from "./visible.ts";

const MAX_DEPTH = 64;

export interface TomlFile<Value> {
  /** Absent where there are diagnostics. */
  value?: Value;
  diagnostics: Diagnostic[];
  /** The line of a key or, where the file lacks it, of the nearest table that should hold it. */
  lineOf(path: KeyPath): number;
}

/** Parses and validates a TOML file. An integer that a double cannot hold reaches the schema as a bigint. */
export function readToml<Value>(source: SourceText, schema: ZodType<Value>): TomlFile<Value> {
  let document: unknown;
  try {
    document = parse(source.text, { integersAsBigInt: "asNeeded", maxDepth: MAX_DEPTH });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    return { diagnostics: [syntaxError(source, error)], lineOf: () => error.line };
  }
  let index: KeyPlace | undefined;
  const lineOf = (path: KeyPath): number => {
    index ??= indexKeys(source.text);
    return lineIn(index, path);
  };
  const unusable = unusableKeys(document, []);
  const { value, faults } = unusable.length > 0 ? { faults: unusable } : checkShape(document, schema);
  const diagnostics = faults
    .map(
      ({ path, code, message }): Diagnostic => ({
        file: source.file,
        line: lineOf(path),
        severity: "error",
        code,
        message,
      }),
    )
    .sort((left, right) => left.line - right.line);
  return { value, diagnostics, lineOf };
}

function syntaxError({ file, text }: SourceText, error: TomlError): Diagnostic {
  // The rest of the library's message quotes the file, which may hold a secret.
  const cause = error.message.split("\n", 1)[0]?.replace(/^Invalid TOML document: |\.$/g, "");
  // Text pasted from a page brings no-break spaces and curly quotes, which look right.
  const code = text.split("\n")[error.line - 1]?.codePointAt(error.column - 1) ?? 0;
  const found = code > 0x7e ? ` (found ${codePointName(code)})` : "";
  return {
    file,
    line: error.line,
    column: error.column,
    severity: "error",
    code: "syntax_error",
    message: `This is not valid TOML: ${cause}${found}. Correct the text at this place.`,
  };
}

/** zod drops a `__proto__` key in silence, and would follow dotted keys to any depth. */
function unusableKeys(value: unknown, path: KeyPath): ShapeFault[] {
  if (typeof value !== "object" || value === null) return [];
  if (path.length > MAX_DEPTH) {
    return [
      { path, code: "invalid_value", message: `Keys nest deeper than ${MAX_DEPTH} levels. Flatten them.` },
    ];
  }
  return Object.entries(value).flatMap(([key, member]): ShapeFault[] => {
    const inner = [...path, Array.isArray(value) ? Number(key) : key];
    if (key !== "__proto__") return unusableKeys(member, inner);
    return [
      { path: inner, code: "unknown_key", message: `${formatKeyPath(inner)} cannot be a key. Rename it.` },
    ];
  });
}
