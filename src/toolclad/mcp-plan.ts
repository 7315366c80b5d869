import { type JsonObject, numberFromDigits } from "../protocol/json.ts";
import { didYouMean } from "../protocol/suggest.ts";
import type { ArgumentSpec } from "./argument-types.ts";
import type { Findings } from "./findings.ts";
import type { Manifest } from "./manifest.ts";
import type { McpServer } from "./mcp-config.ts";
import { IDEMPOTENCY_KEY } from "./template.ts";

export interface McpPlan {
  backend: "mcp";
  server: string;
  tool: string;
  /** The hash of the description and schema that the server must still give the tool. */
  pin?: string;
  /** Each argument by the name that the server knows it by. */
  fields: Map<string, ArgumentSpec>;
  /** The server's name for the argument that carries the call's idempotency key. */
  keyField?: string;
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
    if (specs.has(name) || name === IDEMPOTENCY_KEY.name) continue;
    const advice = didYouMean(name, specs.keys()) || " Declare it under [args].";
    findings.error(["mcp", "field_map", name], "unknown_argument", `is not an argument.${advice}`);
  }
  const fields = new Map([...specs].map(([name, spec]) => [renames.get(name) ?? name, spec]));
  const keyField = renames.get(IDEMPOTENCY_KEY.name);
  if (fields.size < specs.size || (keyField && fields.has(keyField))) {
    findings.error(["mcp", "field_map"], "invalid_value", "gives two arguments one name. Rename one.");
  }
  return { backend: "mcp", server, tool, pin, fields, keyField };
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

/** The argument that carries the key, where the manifest maps one. */
export function keyArgument({ keyField }: McpPlan, key: string): JsonObject {
  return keyField ? { [keyField]: key } : {};
}
