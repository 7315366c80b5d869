import { type JsonObject, numberFromDigits } from "../protocol/json.ts";
import { didYouMean } from "../protocol/suggest.ts";
import type { ArgumentSpec } from "./argument-types.ts";
import type { Findings } from "./findings.ts";
import type { Manifest } from "./manifest.ts";
import type { McpServer } from "./mcp-config.ts";

export interface McpPlan {
  backend: "mcp";
  server: string;
  tool: string;
  /** The hash of the description and schema that the server must still give the tool. */
  pin?: string;
  /** Each argument by the name that the server knows it by. */
  fields: Map<string, ArgumentSpec>;
}

export function compileMcp(
  { server, tool, pin, field_map }: NonNullable<Manifest["mcp"]>,
  specs: ReadonlyMap<string, ArgumentSpec>,
  servers: ReadonlyMap<string, McpServer> | undefined,
  findings: Findings,
): McpPlan {
  if (servers && !servers.has(server)) {
    const advice = didYouMean(server, servers.keys()) || " Add it there.";
    findings.error(["mcp", "server"], "unknown_server", `is not a server of mcp-config.toml.${advice}`);
  }
  const renames = new Map(Object.entries(field_map));
  for (const name of renames.keys()) {
    if (specs.has(name)) continue;
    const advice = didYouMean(name, specs.keys()) || " Declare it under [args].";
    findings.error(["mcp", "field_map", name], "unknown_argument", `is not an argument.${advice}`);
  }
  const fields = new Map([...specs].map(([name, spec]) => [renames.get(name) ?? name, spec]));
  if (fields.size < specs.size) {
    findings.error(["mcp", "field_map"], "invalid_value", "gives two arguments one name. Rename one.");
  }
  return { backend: "mcp", server, tool, pin, fields };
}

/** With `typed`, a `number` regains its JSON type. Policy sees it as digits, since Cedar has no floats. */
export function upstreamArguments(plan: McpPlan, args: JsonObject, typed: boolean): JsonObject {
  const given = [...plan.fields].filter(([, spec]) => Object.hasOwn(args, spec.name));
  return Object.fromEntries(
    given.map(([remote, { name, type }]) => [
      remote,
      typed && type === "number" ? numberFromDigits(String(args[name])) : (args[name] ?? null),
    ]),
  );
}
