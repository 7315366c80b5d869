import { isJsonObject, type Json, type JsonObject, memberOf, numberFromDigits } from "../protocol/json.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { compileJsonPath, jsonPathFault, valueAt } from "../system/json-path.ts";
import type { KeyPath } from "../system/toml-lines.ts";
import { passes } from "../system/value-test.ts";
import type { Findings } from "./findings.ts";
import type { ConfirmTable } from "./manifest.ts";
import { IDEMPOTENCY_KEY, parseTemplate, placeholderText, render, type Template } from "./template.ts";
import type { Tool } from "./tool.ts";

/** `[confirm]`: how to look for the effect of a call in doubt. `args` and `key` are that call's. */
export interface ConfirmPlan {
  tool: string;
  argumentNames: string[];
  argumentsFor(args: JsonObject, key: string): JsonObject;
  foundWhen(args: JsonObject, key: string): FoundWhen;
}

export type FoundWhen = { json_path: string; equals?: string[]; contains?: string[] };

/** Gives nothing for a value that is only an argument that was left out. */
type Filler = (args: JsonObject, key: string) => Json | undefined;
type Parse = (text: string, path: KeyPath) => Template;

const KEY = placeholderText(IDEMPOTENCY_KEY);

export function compileConfirm(
  table: ConfirmTable,
  write: Pick<Tool, "effect" | "specs"> & { sendsKey: boolean },
  findings: Findings,
): ConfirmPlan | undefined {
  if (write.effect === "read") {
    findings.error(
      ["confirm"],
      "invalid_confirm",
      "is for a tool that has an effect, not a read. Remove it.",
    );
  } else if (!write.sendsKey) {
    const rule = `can find only a write that sends ${KEY}. Put it where the service stores it, such as in a reference or a comment. For MCP, map ${IDEMPOTENCY_KEY.name} in field_map.`;
    findings.error(["confirm"], "invalid_confirm", rule);
  }
  const parse = parserOf(write.specs, findings);
  const fillArguments = compileValue(table.arguments, ["confirm", "arguments"], parse);
  const foundWhen = compileFoundWhen(table.found_when, parse, findings);
  if (findings.failed) return undefined;
  return {
    tool: table.tool,
    argumentNames: Object.keys(table.arguments),
    argumentsFor: (args, key) => fillArguments(args, key) as JsonObject,
    foundWhen,
  };
}

/** The record in the other tool's results that holds the key. */
export function findRecord(results: Json, test: FoundWhen): Json | undefined {
  const match = compileJsonPath(test.json_path)(results).find(({ value }) => passes(value, test));
  if (!match) return undefined;
  const holders = match.location.map((_, depth) => valueAt(results, match.location.slice(0, depth)));
  return holders.findLast(isJsonObject) ?? match.value;
}

/** What can be checked only once every manifest is compiled. */
export function checkConfirmingTool(
  { tool: name, argumentNames }: ConfirmPlan,
  tools: ReadonlyMap<string, Tool>,
  findings: Findings,
): void {
  const reader = tools.get(name);
  const path = ["confirm", "tool"];
  if (!reader) {
    const advice = didYouMean(name, tools.keys()) || " Add its manifest, or correct it.";
    findings.error(path, "unknown_tool", `is not a tool that loads.${advice}`);
    return;
  }
  if (reader.effect !== "read")
    findings.error(path, "invalid_confirm", `must have effect = "read", and ${name} has "${reader.effect}".`);
  if (reader.requiresApproval)
    findings.warn(
      path,
      "invalid_confirm",
      "needs approval, so it can confirm nothing. Name one that does not.",
    );
  for (const unknown of argumentNames.filter((each) => !reader.specs.has(each))) {
    const rule = `is not an argument of ${name}.${didYouMean(unknown, reader.specs.keys()) || " Remove it."}`;
    findings.error(["confirm", "arguments", unknown], "unknown_argument", rule);
  }
}

function parserOf(specs: Tool["specs"], findings: Findings): Parse {
  return (text, path) =>
    parseTemplate(text, (name) => {
      if (name === IDEMPOTENCY_KEY.name) return IDEMPOTENCY_KEY;
      if (specs.has(name)) return { kind: "argument", name };
      const nearest = didYouMean(name, [...specs.keys(), IDEMPOTENCY_KEY.name]);
      const rule = `holds {${name}}, which is neither an argument of this tool nor ${KEY}.${nearest}`;
      findings.error(path, "unknown_placeholder", rule);
      return undefined;
    });
}

function compileValue(written: unknown, path: KeyPath, parse: Parse): Filler {
  if (typeof written === "string") {
    const template = parse(written, path);
    const [only] = template;
    if (template.length === 1 && typeof only === "object" && only.kind === "argument")
      return (args) => memberOf(args, only.name);
    return (args, key) => render(template, args, () => key);
  }
  if (Array.isArray(written)) {
    const items = written.map((item, index) => compileValue(item, [...path, index], parse));
    return (args, key) => items.map((fill) => fill(args, key)).filter((item) => item !== undefined);
  }
  if (written instanceof Date) return () => written.toISOString();
  if (typeof written === "bigint") return () => numberFromDigits(String(written));
  if (!isJsonObject(written as Json)) return () => written as Json;
  const members = Object.entries(written as JsonObject).map(
    ([name, member]) => [name, compileValue(member, [...path, name], parse)] as const,
  );
  return (args, key) =>
    Object.fromEntries(
      members.map(([name, fill]) => [name, fill(args, key)]).filter(([, value]) => value !== undefined),
    );
}

function compileFoundWhen(
  { json_path, ...comparisons }: ConfirmTable["found_when"],
  parse: Parse,
  findings: Findings,
): ConfirmPlan["foundWhen"] {
  const path = ["confirm", "found_when"];
  const fault = jsonPathFault(json_path);
  if (fault) {
    const rule = `is no valid JSONPath: ${fault}. Write one such as "$[*].reference".`;
    findings.error([...path, "json_path"], "invalid_value", rule);
  }
  const clauses = Object.entries(comparisons).map(([name, written]) => {
    const templates = [written].flat().map((text) => parse(text, [...path, name]));
    return { name, templates };
  });
  if (!clauses.some(({ templates }) => templates.every((each) => each.includes(IDEMPOTENCY_KEY)))) {
    const rule = `must look for ${KEY} with equals or contains, in each value given: anything else could match an older effect.`;
    findings.error(path, "invalid_confirm", rule);
  }
  return (args, key) => ({
    json_path,
    ...Object.fromEntries(
      clauses.map(({ name, templates }) => [name, templates.map((each) => render(each, args, () => key))]),
    ),
  });
}
