import { z } from "zod";
import type { Diagnostic, SourceText } from "../protocol/diagnostic.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { readToml } from "../system/toml.ts";
import { ARGUMENT_TYPES, type ArgumentType, isBuiltInType, isStructured } from "./argument-types.ts";
import { checkConstraints } from "./constraints.ts";
import { Findings } from "./findings.ts";
import { type Constraints, constraintsSchema } from "./manifest.ts";

export type CustomTypes = ReadonlyMap<string, { type: ArgumentType; constraints: Constraints }>;

const typesSchema = z.strictObject({
  types: z.record(z.string(), constraintsSchema.extend({ base: z.string() })).default({}),
});

/** Projects had their own `json`, `array` or `object` before those were built in, and keep them. */
function isReservedType(name: string): boolean {
  return isBuiltInType(name) && !isStructured(name);
}

/** Reads `toolclad.toml`, and folds each type down to a built-in one. */
export function readCustomTypes(source: SourceText): { types: CustomTypes; diagnostics: Diagnostic[] } {
  const file = readToml(source, typesSchema);
  const findings = new Findings(source.file, file);
  const declared = new Map(Object.entries(file.value?.types ?? {}));
  const types = new Map<string, { type: ArgumentType; constraints: Constraints }>();
  for (const name of declared.keys()) {
    const path = ["types", name];
    if (isReservedType(name)) {
      findings.error(path, "invalid_type", "has the name of a built-in type. Rename it.");
      continue;
    }
    const { at, isCircle, constraints } = followBases(name, declared);
    if (isBuiltInType(at) && !isCircle) {
      if (checkConstraints(at, constraints, path, findings)) types.set(name, { type: at, constraints });
    } else if (isCircle) {
      findings.error(
        [...path, "base"],
        "invalid_type",
        "leads round in a circle. End it at a built-in type.",
      );
    } else {
      const advice = didYouMean(at, [...Object.keys(ARGUMENT_TYPES), ...declared.keys()]) || " Define it.";
      findings.error([...path, "base"], "unknown_type", `leads to the unknown type "${at}".${advice}`);
    }
  }
  return { types, diagnostics: findings.diagnostics };
}

/** Walks from a type to the built-in, unknown or repeated name `at` which its bases end. Nearer keys win. */
function followBases(
  name: string,
  declared: ReadonlyMap<string, Constraints & { base: string }>,
): { at: string; isCircle: boolean; constraints: Constraints } {
  const passed = new Set<string>();
  let constraints: Constraints = {};
  for (let at = name; ; ) {
    const table = isReservedType(at) ? undefined : declared.get(at);
    if (!table || passed.has(at)) return { at, isCircle: passed.has(at), constraints };
    passed.add(at);
    const { base, ...own } = table;
    constraints = { ...own, ...constraints };
    at = base;
  }
}
