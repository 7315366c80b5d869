import { resolve } from "node:path";
import { looksLikeReference } from "../secrets/resolver.ts";
import { type McpServer, readMcpConfig } from "../toolclad/mcp-config.ts";
import type { Tool } from "../toolclad/tool.ts";
import type { Place } from "./findings.ts";
import type { Loading } from "./site.ts";

const PREFIX = "TOOLCLAD_SECRET_";
/** As in `Bearer env://TOKEN`. */
const SCHEME = /^\w+ +/;

const variableOf = (name: string): string => PREFIX + name.toUpperCase().replaceAll(/\W/g, "_");

/** Resolves every such variable, not only those of today's tools: a resumed run may have an older tool. */
export async function loadToolSecrets(
  { env, secrets, findings }: Loading,
  tools: readonly Tool[],
): Promise<(name: string) => string | undefined> {
  const values = new Map<string, string | undefined>();
  for (const [variable, written] of Object.entries(env)) {
    if (!variable.startsWith(PREFIX) || !written) continue;
    const user = tools.find((tool) => tool.secrets.some((name) => variableOf(name) === variable));
    values.set(variable, await secrets.resolve(written, () => ({ file: user?.file ?? ".env", line: 1 })));
  }
  for (const { file, secrets: names } of tools) {
    for (const name of names.filter((each) => !values.has(variableOf(each)))) {
      const message = `{_secret:${name}} needs ${variableOf(name)}. Set it in the environment or in .env, to the secret or to a reference.`;
      findings.error({ file, line: 1 }, "unresolved_secret", message);
    }
  }
  return (name) => values.get(variableOf(name));
}

/** The servers of `mcp-config.toml`, with their secret references resolved. */
export async function loadMcpServers({
  site,
  files,
  secrets,
  findings,
}: Loading): Promise<Map<string, McpServer>> {
  const source = files.read("mcp-config.toml");
  if (!source) return new Map();
  const { servers, diagnostics, lineOf } = readMcpConfig(source);
  findings.add(diagnostics);
  for (const [name, server] of servers) {
    const [key, table] = server.transport === "stdio" ? ["env", server.env] : ["headers", server.headers];
    for (const [member, written] of Object.entries(table)) {
      const scheme = SCHEME.exec(written)?.[0] ?? "";
      const rest = written.slice(scheme.length);
      const place = (): Place => ({ file: source.file, line: lineOf(["servers", name, key, member]) });
      if (looksLikeReference(rest)) table[member] = scheme + ((await secrets.resolve(rest, place)) ?? "");
      else if (member.toLowerCase() === "authorization") secrets.known.add(rest);
    }
    if (server.transport === "stdio")
      for (const mount of server.mounts) mount.source = resolve(site.dir, mount.source);
  }
  return servers;
}
