import type { Diagnostic } from "../../protocol/diagnostic.ts";
import { didYouMean } from "../../protocol/suggest.ts";
import { isRecordShape, isSetShape } from "../../toolclad/value-shape.ts";
import { lineOfWord } from "./check-names.ts";
import { type Access, mentionsOf } from "./expression.ts";
import type { Policy } from "./parse.ts";
import { type Shape, shapeAt } from "./shape.ts";
import type { Target } from "./target.ts";
import { usesOf } from "./uses.ts";

/** Finds the parts of structured arguments that a policy reads, though their schemas fix no type for them. */
export function checkUntypedReads(policy: Policy, targets: readonly Target[]): Diagnostic[] {
  const faults = new Map<string, Diagnostic>();
  for (const { target, remainder } of targets.flatMap((each) => usesOf([policy], each))) {
    for (const access of mentionsOf(remainder).accesses) {
      const part = untypedPart(access, target.variables);
      if (!part || faults.has(part.join("."))) continue;
      const name = part.at(-1) ?? "";
      const record = shapeAt(target.variables, part.slice(0, -1));
      const advice =
        (isRecordShape(record) && !record.has(name) && didYouMean(name, record.keys())) ||
        ` Give it one type, without null, in the argument's schema in ${target.tool?.file ?? "the tool's manifest"}, or take it out of the policy.`;
      faults.set(part.join("."), {
        file: policy.file,
        line: lineOfWord(policy, access.path.at(-1) ?? name),
        severity: "error",
        code: "policy_untyped_read",
        message: `This policy reads ${part.join(".")}, which has no fixed type for ${target.label}.${advice}`,
      });
    }
  }
  return [...faults.values()];
}

/** The path of the first untyped part that an access goes through, or that lies inside what it reads. */
function untypedPart({ path, presenceOnly }: Access, variables: Shape): string[] | undefined {
  const at = path.findIndex((_, index) => shapeAt(variables, path.slice(0, index + 1)) === "untyped");
  if (at < 0) return presenceOnly ? undefined : untypedInside(shapeAt(variables, path), path);
  const record = shapeAt(variables, path.slice(0, at));
  const isListed = isRecordShape(record) && record.has(path[at] ?? "");
  return presenceOnly && isListed && at === path.length - 1 ? undefined : path.slice(0, at + 1);
}

function untypedInside(shape: Shape | undefined, path: string[]): string[] | undefined {
  if (isSetShape(shape)) return untypedInside(shape.items, [...path, "*"]);
  if (!isRecordShape(shape)) return shape === "untyped" ? path : undefined;
  if (shape.open && shape.size === 0) return [...path, "*"];
  return [...shape].map(([name, member]) => untypedInside(member.shape, [...path, name])).find(Boolean);
}
